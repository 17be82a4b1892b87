#include "bench/bench_measure.hpp"

#include <algorithm>

#include "reporting/clock.hpp"

namespace chunkrun::tool {
namespace {

// Checksums stand in for a result, so that two of them need not fit in memory together.
class ChecksumSink final : public TileSink {
 public:
  explicit ChecksumSink(Checksums& checksums) : checksums_(checksums) {}

  Shape begin(Shape /*grid*/, ElementType type, Shape /*tile*/) override {
    cell_bytes_ = static_cast<std::size_t>(size_of(type));
    return {512, 512};
  }

  Shape begin_volume(Shape /*grid*/, std::int64_t depth, ElementType type,
                     Shape /*tile*/) override {
    cell_bytes_ = static_cast<std::size_t>(depth * size_of(type));
    return {1, ceil_div(std::int64_t{512} * 512, depth)};
  }
  void write(const Box& block, const void* cells) override {
    const std::size_t size = static_cast<std::size_t>(block.cells()) * cell_bytes_;
    checksums_[{block.top, block.left}] =
        std::hash<std::string_view>()({static_cast<const char*>(cells), size});
  }

 private:
  Checksums& checksums_;
  std::size_t cell_bytes_ = 0;
};

// Random values for the fields that the stencil reads and does not start itself, or else its first.
Fields random_fields(ChunkManager& manager, const Trial& trial) {
  Fields fields;
  const auto add = [&](const std::string& name) {
    fields.emplace(name, manager.attach(sized_noise_source(trial.size, trial.options.type,
                                                           {.seed = std::ssize(fields)})));
  };
  for (const Stencil::Field& field : trial.stencil.fields()) {
    if (field.read && !field.has_init) add(field.name);
  }
  if (fields.empty()) add(trial.stencil.fields().front().name);
  add_missing_fields(manager, trial.stencil, fields, trial.options);
  return fields;
}

DeviceStatistics since(const DeviceStatistics& start, DeviceStatistics now) {
  for (const auto counter :
       {&DeviceStatistics::bytes_up, &DeviceStatistics::bytes_down, &DeviceStatistics::cache_hits,
        &DeviceStatistics::cache_misses, &DeviceStatistics::evictions, &DeviceStatistics::launches,
        &DeviceStatistics::cells_computed}) {
    now.*counter -= start.*counter;
  }
  return now;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Returns the seconds that one run takes, and fills in the rest of `result`.
double time_run(ChunkManager& manager, const Trial& trial, const Fields& fields,
                Measurement& result) {
  for (const auto& field : fields)
    (trial.from_host ? field.second.move_to_host() : field.second.prefetch()).get();
  // simulate() might first check a field's range, and so bring it to the device before the clock.
  const BoundOperator bound = trial.stencil.step_operator(trial.options);
  std::vector<Grid> grids;
  grids.reserve(bound.fields.size());
  for (const std::string& name : bound.fields) grids.push_back(fields.at(name));
  const Statistics start = manager.statistics().get();
  result.summary = manager.run(bound.rule, grids, trial.run).get();
  const auto return_trip = Clock::now();
  if (trial.from_host) {
    for (const auto& field : fields) field.second.move_to_host().get();
  }
  const double seconds =
      result.summary.seconds + (trial.from_host ? seconds_since(return_trip) : 0);
  const Statistics end = manager.statistics().get();
  result.device = since(start.devices.front(), end.devices.front());
  result.bytes_spilled = end.bytes_spilled - start.bytes_spilled;
  return seconds;
}

}  // namespace

Measurement measure(const Trial& trial) {
  ChunkManager manager(trial.manager);
  Measurement result;
  // Drivers finish compiling at a kernel's first launch, and host memory is pinned at its first
  // use.
  Trial warm_up = trial;
  warm_up.run.steps = std::min<std::int64_t>(trial.run.steps, 16);
  time_run(manager, warm_up, random_fields(manager, trial), result);

  std::vector<double> seconds;
  Fields fields;
  for (std::int64_t i = 0; i < trial.repeats; ++i) {
    fields.clear();
    fields = random_fields(manager, trial);
    seconds.push_back(time_run(manager, trial, fields, result));
  }
  result.updates_per_second = static_cast<double>(trial.size.cells()) *
                              static_cast<double>(result.summary.steps) / median(seconds);
  for (const Stencil::Field& field : trial.stencil.fields()) {
    if (field.assigned)
      fields.at(field.name)
          .write_to(std::make_shared<ChecksumSink>(result.checksums[field.name]), trial.run.stop)
          .get();
  }
  return result;
}

ReductionRates measure_reductions(const Trial& trial) {
  ChunkManager manager(trial.manager);
  const Grid grid = manager.attach(sized_noise_source(trial.size, trial.options.type, {}));
  const auto rate_of = [&](auto reduce) {
    std::vector<double> seconds;
    // The first pass compiles, and does not count.
    for (std::int64_t i = 0; i <= trial.repeats && !trial.run.stop.stop_requested(); ++i) {
      grid.move_to_host().get();
      const auto start = Clock::now();
      reduce(grid).get();
      if (i > 0) seconds.push_back(seconds_since(start));
    }
    if (trial.run.stop.stop_requested()) throw Cancelled();
    return static_cast<double>(trial.size.cells() * size_of(grid.type())) / median(seconds);
  };
  return {rate_of(maximum), rate_of(nrm2), rate_of([](const Grid& x) { return summarize(x); })};
}

}  // namespace chunkrun::tool
