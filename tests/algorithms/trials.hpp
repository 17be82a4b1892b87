#pragma once

#include <chunkrun/api/grid_job.hpp>
#include <cmath>

#include "support/errors.hpp"
#include "support/grids.hpp"
#include "support/property.hpp"

namespace chunkrun::test {

/// A job from an array to those that `results` has names for.
inline GridJob job_between(const Array& input, Arrays& results,
                           ElementType type = ElementType::float32, const Boundary& sides = {}) {
  GridJob job{.input = input_from("", source_of(input, type)),
              .boundary = sides,
              .manager = on_test_device()};
  for (auto& [name, array] : results) {
    array = Array::filled(input.shape, -1);
    job.outputs.push_back(output_to(name, std::span(array.cells)));
  }
  return job;
}

/// The host budget that `run` names when it is given too little.
template <class Run>
std::int64_t named_budget(GridJob job, Run run) {
  job.manager.host_memory = 1;
  const std::string refusal = message_of([&] { run(job); });
  const std::string_view lead = "works is ";
  return std::stoll(refusal.substr(refusal.find(lead) + lead.size()));
}

/// Runs the job with random tiles, devices and budget. Returns a fault, or "".
template <class Run>
std::string fault_under_any_schedule(GridJob job, Run run) {
  job.manager = on_test_device({}, once_in(8) ? 2 : 1);
  if (!once_in(6)) job.manager.tile = Shape{between(1, 24), between(1, 24)};
  if (once_in(2)) job.manager.host_memory = named_budget(job, run) * between(1, 2);
  const Statistics statistics = run(job).statistics;
  return statistics.host_peak_bytes > job.manager.host_memory.value_or(INT64_MAX)
             ? "the budget did not hold"
             : "";
}

/// Replaces about one cell in `rarity` with NaN.
inline void punch_holes(Array& array, int rarity) {
  const Array dice = Array::whole(array.shape, static_cast<unsigned>(between(0, 999)), 1, rarity);
  for (std::size_t i = 0; i < array.cells.size(); ++i) {
    if (dice.cells[i] == 1) array.cells[i] = NAN;
  }
}

}  // namespace chunkrun::test
