#include "support/trial.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>
#include <cmath>

#include "support/reference.hpp"
#include "support/thread_ranks.hpp"

namespace chunkrun::test {
namespace {

// Everything that a run leaves, under names.
struct Remains {
  Arrays arrays;
  std::int64_t steps = 0;

  StencilOptions listening(const Trial& trial) {
    StencilOptions options = trial.options;
    for (std::size_t i = 0; i < options.receivers.size(); ++i) {
      Array& rows =
          arrays[fmt::format("receivers {}", i)] = {{0, options.receivers[i].count()}, {}};
      options.receivers[i].take = [&rows, type = options.type, first = trial.run.first_step](
                                      std::int64_t step, const void* samples) {
        if (step - first != rows.shape.rows++)
          throw std::logic_error("the samples are out of order");
        rows.cells.resize(static_cast<std::size_t>(rows.shape.cells()));
        convert_cells(samples, type, rows.shape.cols, &rows.at(step - first, 0));
      };
    }
    // The host's sums are rounded twice on their way to float64.
    for (Record& record : options.records) {
      record.take = [&series = arrays[record.name] = {{0, 2}, {}}](std::int64_t steps,
                                                                   double value) {
        ++series.shape.rows;
        series.cells.insert(series.cells.end(),
                            {static_cast<double>(steps), static_cast<float>(value)});
      };
    }
    return options;
  }

  Array& snapshot(std::int64_t index) { return arrays[fmt::format("snapshot {}", index)]; }
};

std::int64_t changed_cells(const Array& before, const Array& now) {
  std::int64_t count = 0;
  for (std::size_t i = 0; i < now.cells.size(); ++i) {
    const bool is_same = std::bit_cast<std::uint64_t>(before.cells[i]) ==
                             std::bit_cast<std::uint64_t>(now.cells[i]) ||
                         (std::isnan(before.cells[i]) && std::isnan(now.cells[i]));
    count += is_same ? 0 : 1;
  }
  return count;
}

Remains on_host(const Trial& trial) {
  Remains remains;
  Array before = interpret(trial.stencil, trial.inputs, 0, trial.options).at("u");
  const auto after_step = [&](std::int64_t done, const Arrays& fields) {
    remains.steps = done;
    if (trial.run.every && done % *trial.run.every == 0)
      remains.snapshot(done / *trial.run.every - 1) = fields.at("u");
    const std::int64_t changed =
        changed_cells(std::exchange(before, fields.at("u")), fields.at("u"));
    return trial.settled_at && done % trial.check_every == 0 && changed <= *trial.settled_at;
  };
  Arrays fields = interpret(trial.stencil, trial.inputs, trial.run.steps, remains.listening(trial),
                            after_step, trial.run.first_step);
  remains.arrays.merge(fields);
  return remains;
}

Remains on_rank(const Trial& trial, const std::shared_ptr<Ranks>& ranks, Outcome& outcome) {
  ManagerOptions options = on_test_device(trial.manager, trial.devices);
  options.ranks = ranks;
  ChunkManager manager(options);
  Fields fields;
  for (const auto& [name, array] : trial.inputs) {
    const ElementType type = trial.input_type.value_or(trial.options.type);
    fields.emplace(name, manager.create_sized(array.size(), trial.options.type))
        .first->second.copy_from(manager.attach(source_of(array, type, trial.is_sparse)));
  }
  add_missing_fields(manager, trial.stencil, fields, trial.options);
  Remains remains;
  RunOptions run = trial.run;
  if (run.every)
    run.snapshots.push_back(
        {fields.at("u"), [&](std::int64_t index) { return sink_into(remains.snapshot(index)); }});
  for (const auto& [name, grid] : fields) {
    if (run.discards_grids) run.outputs.push_back({grid, sink_into(remains.arrays[name])});
  }
  for (std::int64_t left = trial.calls; left > 1; --left) {
    const std::int64_t end = run.first_step + (run.steps - run.first_step) / left;
    simulate(manager, trial.stencil, fields,
             {.steps = end, .first_step = std::exchange(run.first_step, end), .epoch = run.epoch},
             trial.options);
  }
  outcome = {.summary =
                 simulate(manager, trial.stencil, fields, run, remains.listening(trial)).get()};
  outcome.statistics = manager.statistics().get();
  outcome.device = outcome.statistics.devices.front();
  for (const auto& [name, grid] : fields) {
    if (!run.discards_grids) remains.arrays[name] = read_all(grid);
  }
  remains.steps = outcome.summary.steps;
  outcome.fields = remains.arrays;
  return remains;
}

Remains on_device(Trial& trial) {
  if (trial.ranks == 1) return on_rank(trial, nullptr, trial.outcome);
  Remains first;
  const auto failures = on_ranks(trial.ranks, [&](const std::shared_ptr<Ranks>& ranks) {
    Outcome unused;
    Remains remains = on_rank(trial, ranks, ranks->rank() == 0 ? trial.outcome : unused);
    if (ranks->rank() == 0) first = std::move(remains);
  });
  for (const std::string& failure : failures) {
    if (!failure.empty()) throw std::runtime_error(failure);
  }
  return first;
}

// Starts from nothing, and takes each refusal's advice.
std::int64_t least_budget(const Trial& trial) {
  ManagerOptions options = on_test_device(trial.manager);
  options.device_memory = 256;
  std::vector<std::string> inputs;
  for (const auto& input : trial.inputs) inputs.push_back(input.first);
  std::vector<std::pair<std::shared_ptr<const TileOperator>, RunOptions>> runs{
      {trial.stencil.step_operator(trial.options).rule, trial.run}};
  for (const Init& init : inits_of(trial.stencil, inputs, trial.options)) {
    if (const auto* bound = std::get_if<BoundOperator>(&init.start))
      runs.emplace_back(bound->rule, RunOptions{});
  }
  for (;;) {
    try {
      ChunkManager(options).check_budget(trial.inputs.begin()->second.shape, runs).get();
      return *options.device_memory;
    } catch (const BudgetError& error) {
      if (error.smallest_budget() <= *options.device_memory) throw;
      options.device_memory = error.smallest_budget();
    }
  }
}

std::string describe(const Trial& trial) {
  const Plan& plan = trial.outcome.summary.plan;
  std::string text = fmt::format(
      "{}\nboundaries {}; {} {} {}; tile {}; {} ranks of {} devices of {} bytes by {}; host "
      "{}\nsteps {} to {}; "
      "epoch {}; every {}; settled at {} every {}; "
      "discards {}; overlaps over {} s\nplan: {} windows of {}, skewed {}, epoch {}, {} of depth "
      "{}\n",
      trial.stencil.text(), fmt::join(trial.boundaries, " "), trial.is_sparse ? "sparse" : "dense",
      trial.inputs.begin()->second.size().text(), name_of(trial.options.type),
      format_shape(trial.manager.tile.value_or(Shape{})), trial.ranks, trial.devices,
      trial.manager.device_memory.value_or(0), name_of(trial.manager.transfer),
      trial.manager.host_memory.value_or(0), trial.run.first_step, trial.run.steps,
      trial.run.epoch.value_or(0), trial.run.every.value_or(0), trial.settled_at.value_or(-1),
      trial.check_every, trial.run.discards_grids, trial.manager.seconds_worth_overlapping,
      plan.window_count, format_shape(plan.window),
      plan.bands.empty() ? 0 : plan.bands.front().skewed_steps, plan.epoch,
      trial.outcome.summary.kernel, plan.fused);
  text += fmt::format("{} calls on {}; {} records every {}; seed {}\n", trial.calls,
                      name_of(trial.input_type.value_or(trial.options.type)),
                      trial.options.records.size(), trial.options.record_every, trial.options.seed);
  for (const Source& source : trial.options.sources)
    text += fmt::format("source {}@{},{} in plane {}\n", source.field, source.row, source.col,
                        source.plane.value_or(0));
  for (const auto& [field, rows, cols, take, planes] : trial.options.receivers) {
    text += fmt::format("receivers {} rows {},{},{} cols {},{},{}\n", field, rows.first, rows.count,
                        rows.stride, cols.first, cols.count, cols.stride);
    if (planes)
      text += fmt::format("in planes {},{},{}\n", planes->first, planes->count, planes->stride);
  }
  return text;
}

std::string compare(Trial& trial) {
  if (trial.budget_over_least)
    trial.manager.device_memory =
        std::llround(static_cast<double>(least_budget(trial)) * *trial.budget_over_least);
  const Remains actual = on_device(trial);
  const Remains expected = on_host(trial);
  if (actual.steps != expected.steps)
    return fmt::format("it took {} steps, not {}", actual.steps, expected.steps);
  const Statistics& statistics = trial.outcome.statistics;
  if (statistics.host_peak_bytes > (trial.manager.host_memory
                                        ? trial.ranks * *trial.manager.host_memory
                                        : statistics.host_budget_bytes))
    return "the host's budget was exceeded";
  for (const DeviceStatistics& device : statistics.devices) {
    if (device.peak_bytes > trial.manager.device_memory.value_or(device.budget_bytes))
      return "a device's budget was exceeded";
  }
  return difference(actual.arrays, expected.arrays);
}

}  // namespace

std::string Trial::fault() {
  options.boundary = {};
  const GridSize size = inputs.begin()->second.size();
  options.depth = size.depth();
  if (size.planes) stencil.make_volume();
  for (const std::string& boundary : boundaries) options.boundary.add(boundary);
  std::string found;
  try {
    if (settled_at) stencil.stop_when(fmt::format("changed(u) <= {}", *settled_at), check_every);
    found = compare(*this);
  } catch (const std::exception& error) {
    found = error.what();
  }
  return found.empty() ? found : fmt::format("{}\n{}", found, describe(*this));
}

}  // namespace chunkrun::test
