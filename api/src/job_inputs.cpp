#include "job_inputs.hpp"

#include <fmt/format.h>

#include <chunkrun/api/host_shares.hpp>
#include <chunkrun/core/computed_source.hpp>
#include <chunkrun/core/error.hpp>

namespace chunkrun {

JobInputs::JobInputs(const Job& job, const JobFields& names)
    : opener_(names.inputs, job.run.stop), leader_(names.inputs.front().field) {
  const std::int64_t cache_bytes = input_cache_budget(job.manager, std::ssize(names.inputs));
  const bool wants_cell_sizes =
      job.preview || (job.stencil && (job.stencil->needs_cell_size("cell_dx") ||
                                      job.stencil->needs_cell_size("cell_dy")));
  for (const DatasetSpec& spec : names.inputs) {
    const Hdf5Input& input =
        inputs_
            .emplace(spec.field,
                     opener_.open(spec, {.raw = job.raw, .most_cache_bytes = cache_bytes}))
            .first->second;
    if (const SharedStep* held = opener_.shared_step(spec))
      shared_steps_[spec.field] = held->step();
    if (std::pair(input.slice_count(), input.sides().size()) >
        std::pair(slice_count(), leader().sides().size()))
      leader_ = spec.field;
    if (wants_cell_sizes && !cell_sizes_) cell_sizes_ = input.cell_sizes();
  }
  for (const DatasetSpec& spec : names.inputs) require_alike(spec.field);
}

void JobInputs::require_alike(const std::string& field) const {
  const Hdf5Input& input = inputs_.at(field);
  if (input.shape() == shape() && (input.slice_count() == 1 || input.sides() == leader().sides()))
    return;
  throw UsageError(fmt::format("the inputs must have one shape{}, but '{}' is {} and '{}' is {}.",
                               input.shape() == shape() ? ", or just two axes" : "", leader_,
                               fmt::join(leader().sides(), "x"), field,
                               fmt::join(input.sides(), "x")));
}

std::vector<std::int64_t> JobInputs::leading_sides() const {
  std::vector<std::int64_t> sides = leader().sides();
  sides.resize(sides.size() - 2);
  return sides;
}

ElementType JobInputs::compute_type() const {
  const bool needs_float64 = std::any_of(inputs_.begin(), inputs_.end(), [](const auto& input) {
    return compute_type_for(input.second.stored_type()) == ElementType::float64;
  });
  return needs_float64 ? ElementType::float64 : ElementType::float32;
}

std::int64_t JobInputs::cache_bytes() const {
  std::int64_t bytes = 0;
  for (const auto& input : inputs_) bytes += input.second.cache_bytes();
  return bytes;
}

std::map<std::string, std::shared_ptr<TileSource>> JobInputs::bind_cell_sizes(
    Stencil& stencil, ElementType type) const {
  std::map<std::string, std::shared_ptr<TileSource>> sources;
  if (!cell_sizes_) return sources;
  for (const auto& [name, values] :
       {std::pair{"cell_dx", &cell_sizes_->dx}, {"cell_dy", &cell_sizes_->dy}}) {
    if (!stencil.needs_cell_size(name)) continue;
    if (values->size() == 1) {
      stencil.set(name, values->front());
    } else {
      stencil.vary_cell_size(name);
      sources[name] = computed_source(
          shape(), type,
          [sizes = *values](std::int64_t row, std::int64_t /*first_col*/, std::span<double> cells) {
            std::fill(cells.begin(), cells.end(), sizes[static_cast<std::size_t>(row)]);
          });
    }
  }
  return sources;
}

}  // namespace chunkrun
