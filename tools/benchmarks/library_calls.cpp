// Times the library's short calls, its reductions and its thin grids, each beside a baseline.
//
//   library_calls [queued|waited|reductions|thin]...
#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/chunkrun.hpp>
#include <chunkrun/paging/device_probe.hpp>
#include <numeric>

#include "reporting/clock.hpp"

namespace chunkrun::tool {
namespace {

// The first call compiles, and does not count. `prepare` comes before each, off the clock.
double median_seconds(
    int repeats, const std::function<void()>& work, const std::function<void()>& prepare = [] {}) {
  std::vector<double> seconds;
  for (int i = 0; i <= repeats; ++i) {
    prepare();
    const auto start = Clock::now();
    work();
    if (i > 0) seconds.push_back(seconds_since(start));
  }
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() / 2];
}

void report(const std::string& work, double seconds, const std::string& baseline, double theirs) {
  fmt::print("| {} | {:.4g} | {} | {:.4g} | {:.2f} |\n", work, seconds * 1e3, baseline,
             theirs * 1e3, seconds / theirs);
  std::fflush(stdout);
}

Grid random_grid(ChunkManager& manager, Shape shape, std::int64_t seed = 0) {
  Grid grid = manager.attach(noise_source(shape, ElementType::float32, {.seed = seed}));
  grid.move_to_host().get();
  return grid;
}

class Benchmarks {
 public:
  std::string device_name() const { return context_->device().name; }

  void queued() const {
    const std::int64_t side = is_gpu() ? 16384 : 4096;
    for (const bool is_paged : {false, true}) {
      ChunkManager manager(is_paged ? options(side * side) : options());
      const Fields fields{{"u", random_grid(manager, {side, side})}};
      std::int64_t mebibytes = 0;
      const auto time_calls = [&](std::int64_t calls) {
        const auto bytes_moved = [&] {
          const DeviceStatistics device = manager.statistics().get().devices.front();
          return device.bytes_up + device.bytes_down;
        };
        return median_seconds(3, [&] {
          const std::int64_t before = bytes_moved();
          for (std::int64_t i = 0; i < calls; ++i)
            simulate(manager, heat_, fields, {.steps = 256 / calls});
          mebibytes = (bytes_moved() - before) / mebibyte;
        });
      };
      const double one = time_calls(1);
      const std::string baseline = fmt::format("one call, {} MiB moved", mebibytes);
      const double many = time_calls(256);
      report(fmt::format("256 one-step calls on {0}x{0}, {1}, {2} MiB moved", side,
                         is_paged ? "paged" : "resident", mebibytes),
             many, baseline, one);
    }
  }

  void waited() const {
    ChunkManager manager(options());
    for (const std::int64_t side : {64, 256}) {
      const Fields fields{{"u", random_grid(manager, {side, side})}};
      const double both = median_seconds(2000, [&] {
        simulate(manager, heat_, fields, {});
        maximum(fields.at("u")).get();
      });
      report(fmt::format("one step and a maximum on {0}x{0}", side), both, "the step alone",
             median_seconds(2000, [&] { simulate(manager, heat_, fields, {}).get(); }));
    }
  }

  void reductions() const {
    if (!is_gpu()) {
      constexpr Shape shape{8192, 8192};
      return time_reductions(options(), shape, "a plain loop", plain_dot_seconds(shape) / 2);
    }
    const double link = measure_rates(context_->device()).upload;
    for (const auto& [budget, side] : {std::pair{2 * gibibyte, 49152}, {256 * mebibyte, 16384}}) {
      const Shape shape{side, side};
      time_reductions(options(budget), shape, fmt::format("the link, under {} MiB", budget >> 20),
                      4 * static_cast<double>(shape.cells()) / link);
    }
  }

  void thin() const {
    ChunkManager manager(options());
    for (const std::int64_t steps : {1, 1000}) {
      const auto time_shape = [&](Shape shape) {
        const Fields fields{{"u", random_grid(manager, shape)}};
        return median_seconds(5, [&] { simulate(manager, heat_, fields, {.steps = steps}).get(); });
      };
      const double square = time_shape({1000, 1000});
      for (const Shape shape : {Shape{1000000, 1}, Shape{1, 1000000}}) {
        report(fmt::format("{} steps on {}x{}", steps, shape.rows, shape.cols), time_shape(shape),
               "1000x1000", square);
      }
    }
  }

 private:
  bool is_gpu() const { return context_->device().kind == DeviceKind::gpu; }
  ManagerOptions options(std::optional<std::int64_t> budget = {}) const {
    return {.contexts = {context_}, .device_memory = budget};
  }

  // One thread that adds in float32, in whichever order is fastest.
  static double plain_dot_seconds(Shape shape) {
    const std::vector<float> x(static_cast<std::size_t>(shape.cells()), 0.5F);
    const std::vector<float> y(x.size(), 0.25F);
    [[maybe_unused]] volatile float kept = 0;
    return median_seconds(
        5, [&] { kept = std::transform_reduce(x.begin(), x.end(), y.begin(), 0.0F); });
  }

  // The baseline takes `seconds` for each grid that is read.
  static void time_reductions(const ManagerOptions& options, Shape shape,
                              const std::string& baseline, double seconds) {
    ChunkManager manager(options);
    const Grid x = random_grid(manager, shape);
    const Grid y = random_grid(manager, shape, 1);
    const auto time_call = [&](const char* name, int grids, const std::function<void()>& call) {
      const double taken = median_seconds(3, call, [&] {
        x.move_to_host();
        y.move_to_host().get();
      });
      report(fmt::format("{} of {}x{}", name, shape.rows, shape.cols), taken, baseline,
             grids * seconds);
    };
    time_call("dot", 2, [&] { dot(x, y).get(); });
    time_call("nrm2", 1, [&] { nrm2(x).get(); });
    time_call("summarize", 1, [&] { summarize(x).get(); });
  }

  std::shared_ptr<Context> context_ =
      std::make_shared<Context>(select_devices(find_devices(), "auto").front());
  Stencil heat_ = Stencil::load("heat");
};

}  // namespace
}  // namespace chunkrun::tool

int main(int argc, char** argv) try {
  using chunkrun::tool::Benchmarks;
  const std::vector<std::string_view> chosen(argv + 1, argv + argc);
  const Benchmarks benchmarks;
  fmt::print("{}\n\n| work | ms | beside | ms | ratio |\n|---|---|---|---|---|\n",
             benchmarks.device_name());
  for (const auto& [name, run] : {std::pair{"queued", &Benchmarks::queued},
                                  {"waited", &Benchmarks::waited},
                                  {"reductions", &Benchmarks::reductions},
                                  {"thin", &Benchmarks::thin}}) {
    if (chosen.empty() || std::ranges::count(chosen, name) > 0) (benchmarks.*run)();
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
