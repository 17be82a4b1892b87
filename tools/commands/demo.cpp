#include <fmt/format.h>

#include <chunkrun/core/host.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "arguments/options.hpp"
#include "commands/commands.hpp"
#include "reporting/clock.hpp"
#include "reporting/narrator.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

struct DemoCommand {
  DeviceArguments device;
  std::optional<std::string> size;
  std::optional<std::string> steps;
  std::optional<std::string> preview;
  bool force = false;
  bool json = false;
  bool quiet = false;

  void describe(Usage& usage);
  int operator()(const std::stop_token& stop) const;
};

void DemoCommand::describe(Usage& usage) {
  usage.text("--size", "RxC", size, "The grid (default: 16384 a side on a GPU, 4096 on a CPU)");
  usage.text("--steps", "N", steps, "Steps to take (default: 8000 on a GPU, 1000 on a CPU)");
  device.describe_choice(usage);
  usage.text("--preview", "FILE.png", preview,
             "The picture (default: chunkrun-demo.png, which each demo replaces)");
  usage.flag("--force", force, "Replaces the --preview file if it exists");
  describe_report_flags(usage, json, quiet);
  usage.examples = {"chunkrun demo", "chunkrun demo --size 2048 --steps 500 --preview plate.png"};
}

// A plate at 20 degrees, strewn with hot and cold rings of many sizes.
class Plate final : public TileSource {
 public:
  explicit Plate(Shape shape) : shape_(shape) {
    constexpr std::int64_t ring_count = 90;
    // Each of three seeds gives a number for each ring.
    std::array<std::array<double, ring_count>, 3> noise{};
    for (std::size_t seed = 0; seed < noise.size(); ++seed)
      noise_source({1, ring_count}, ElementType::float64, {.seed = static_cast<std::int64_t>(seed)})
          ->read({0, 0, 1, ring_count}, noise[seed].data());
    const auto side = static_cast<double>(std::min(shape.rows, shape.cols));
    for (std::size_t i = 0; i < ring_count; ++i) {
      const double radius = side * (0.01 + 0.13 * std::pow(noise[0][i], 3));
      rings_.push_back({noise[1][i] * static_cast<double>(shape.rows),
                        noise[2][i] * static_cast<double>(shape.cols), radius,
                        radius - side * 0.014, i % 4 == 0 ? -20.0F : 60.0F});
    }
  }

  Shape shape() const override { return shape_; }
  ElementType type() const override { return ElementType::float32; }
  bool reads_in_parallel() const override { return true; }

  void read(const Box& region, void* cells) override {
    auto* row_cells = static_cast<float*>(cells);
    std::fill_n(row_cells, region.cells(), 20.0F);
    for (std::int64_t row = region.top; row < region.bottom; ++row, row_cells += region.cols()) {
      for (const Ring& ring : rings_) {
        add_disc(ring, ring.outer, ring.warmth, row, region, row_cells);
        add_disc(ring, ring.inner, -ring.warmth, row, region, row_cells);
      }
    }
  }

 private:
  struct Ring {
    double row;
    double col;
    double outer;
    double inner;
    float warmth;
  };

  static void add_disc(const Ring& ring, double radius, float warmth, std::int64_t row,
                       const Box& region, float* row_cells) {
    const double dy = static_cast<double>(row) - ring.row;
    if (std::abs(dy) >= radius) return;
    const double half_chord = std::sqrt(radius * radius - dy * dy);
    const std::int64_t end =
        std::min<std::int64_t>(region.right, std::llround(ring.col + half_chord));
    for (std::int64_t col =
             std::max<std::int64_t>(region.left, std::llround(ring.col - half_chord));
         col < end; ++col) {
      row_cells[col - region.left] += warmth;
    }
  }

  Shape shape_;
  std::vector<Ring> rings_;
};

Shape default_shape(const DeviceInfo& device) {
  const bool is_large = device.kind == DeviceKind::gpu && host_memory_limit() >= 4 * gibibyte;
  return is_large ? Shape{16384, 16384} : Shape{4096, 4096};
}

int DemoCommand::operator()(const std::stop_token& stop) const {
  const auto start = Clock::now();
  ManagerOptions options = device.manager_options();
  const DeviceInfo& first = options.devices.front();
  JobReport report{.shape = size ? for_option("--size", [&] { return parse_shape(*size); })
                                 : default_shape(first)};
  const std::int64_t default_steps = first.kind == DeviceKind::gpu ? 8000 : 1000;
  RunOptions run{.steps = steps ? parse_count("--steps", *steps, 1, max_steps) : default_steps,
                 .stop = stop};
  report.updates = static_cast<double>(report.shape.cells()) * static_cast<double>(run.steps);
  const std::int64_t grid_bytes = report.shape.cells() * size_of(report.type);
  options.device_memory = grid_bytes / 8;
  const std::string picture = preview.value_or("chunkrun-demo.png");
  const DrawOptions drawing{.title = fmt::format("The plate after {} steps", run.steps),
                            .units = "°C",
                            .if_exists = force || !preview ? IfExists::replace : IfExists::refuse};
  // A picture that could not be written is refused before the run.
  const AtomicFile writable(picture, drawing.if_exists);

  Narrator narrator(options.devices, run, quiet);
  if (!quiet) {
    std::cerr << fmt::format(
        "Heat spreads through a {} plate of {}, within a device budget of {}.\n",
        format_shape(report.shape), format_size(grid_bytes), format_size(*options.device_memory));
  }
  ChunkManager manager(options);
  const Grid plate = manager.attach(std::make_shared<Plate>(report.shape));
  report.run = for_option("--size", [&] {
    return simulate(manager, Stencil::load("heat"), {{"u", plate}}, run).get();
  });
  narrator.finish();
  draw(input_from("u", plate), picture, drawing, {.stop = stop});
  report.statistics = manager.statistics().get();
  report.seconds = seconds_since(start);
  if (json) {
    print(to_json({}, report));
  } else {
    std::cout << tool::describe(report) << "wrote:  " << printable(picture) << '\n';
  }
  return 0;
}

}  // namespace

Subcommand demo_subcommand() {
  return make_subcommand<DemoCommand>("demo",
                                      "Simulates a grid eight times its budget, and draws it");
}

}  // namespace chunkrun::tool
