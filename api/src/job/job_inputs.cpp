#include "job/job_inputs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/tiling.hpp>
#include <chunkrun/io/stacks.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>

#include "datasets/host_shares.hpp"

namespace chunkrun {

std::int64_t cache_share_of(const Job& job) {
  return input_cache_budget(
      job.manager,
      std::max<std::int64_t>(1, std::ssize(job.inputs) + (job.sources.empty() ? 0 : 1)));
}

JobInputs::JobInputs(const Job& job, const JobFields& names)
    : job_(job), has_records_(!names.records.empty()), opener_(names.inputs, job.run.stop) {
  if (job.planes && !job.size) throw UsageError("a volume's planes need its rows and columns too.");
  const GridSize asked{job.size.value_or(Shape{}), job.planes};
  if (job.size) check_grid(asked.lines(), asked.depth());
  if (names.inputs.empty()) {
    find_planes();
    return;
  }
  leader_ = placed_ = names.inputs.front().field;
  for (const DatasetSpec& spec : names.inputs) {
    const InputDataset& input =
        inputs_
            .emplace(spec.field, opener_.open(spec, {.raw = job.raw,
                                                     .most_cache_bytes = cache_share_of(job),
                                                     .scratch = scratch_folder_of(job.manager),
                                                     .on_warning = job.manager.on_warning}))
            .first->second;
    if (const SharedStep* held = opener_.shared_step(spec))
      shared_steps_[spec.field] = held->step();
    if (std::pair(input.slice_count(), input.sides().size()) >
        std::pair(slice_count(), leader().sides().size()))
      leader_ = spec.field;
    if (!placed().has_coordinates() && input.has_coordinates()) placed_ = spec.field;
  }
  if (job.align == Align::automatic) line_up(names);
  find_planes();
  for (const DatasetSpec& spec : names.inputs) {
    require_alike(spec.field);
    // A user who gives a precision is not warned that it is too low.
    for (const std::string& warning :
         inputs_.at(spec.field)
             .warnings(job.precision ? std::nullopt : std::optional(compute_type())))
      job.manager.on_warning(warning);
  }
  if (job.size && asked != size()) {
    throw UsageError(fmt::format("the size is {}, but the grid of {} is {}. Leave the size out.",
                                 asked.text(), leader().label(), size().text()));
  }
}

void JobInputs::line_up(const JobFields& names) {
  for (const DatasetSpec& spec : names.inputs) {
    InputDataset& input = inputs_.at(spec.field);
    if (spec.field != placed_) input = input.lined_up_with(placed(), job_.manager.on_warning);
  }
}

void JobInputs::find_planes() {
  if (!job_.planes && !(job_.stencil && job_.stencil->is_volume())) return;
  if (is_empty()) {
    planes_ = job_.planes;
    if (planes_) return;
    throw UsageError(
        fmt::format("{} is a volume stencil, so the size must have planes, rows and columns.",
                    job_.stencil->origin()));
  }
  const std::vector<std::int64_t> sides = leader().sides();
  adds_planes_ =
      job_.planes && leader().slice_count() == 1 && (sides.size() < 3 || job_.planes > 1);
  if (adds_planes_) {
    planes_ = job_.planes;
    return;
  }
  if (sides.size() < 3) {
    throw UsageError(
        fmt::format("a volume has three axes, but {} is {}. A 2D stencil has two offsets, as in "
                    "u[-1,0]. To repeat a 2D input in every plane, give a size with planes.",
                    leader().label(), fmt::join(sides, "x")));
  }
  planes_ = sides[sides.size() - 3];
}

std::shared_ptr<TileSource> JobInputs::source_of(const std::string& field, ElementType type,
                                                 std::int64_t first, std::int64_t count) const {
  const InputDataset& input = inputs_.at(field);
  const bool is_common = slices_in(input) == 1;
  if (planes_) return input.volume_source(type, *planes_, is_common ? 0 : first);
  return is_common ? repeated(input.source(type), count) : input.stacked_source(type, first, count);
}

void JobInputs::require_alike(const std::string& field) const {
  const InputDataset& input = inputs_.at(field);
  const std::vector<std::int64_t> sides = input.sides();
  const bool is_one_volume =
      input.slice_count() == planes_ && sides.size() >= 3 && sides[sides.size() - 3] == planes_;
  if (input.shape() == shape() &&
      (input.slice_count() == 1 || is_one_volume || sides == leader().sides()))
    return;
  throw UsageError(fmt::format("the inputs must have one shape{}, but '{}' is {} and '{}' is {}.",
                               input.shape() != shape() ? ""
                               : planes_                ? ", or just its last two or three axes"
                                                        : ", or just two axes",
                               leader_, fmt::join(leader().sides(), "x"), field,
                               fmt::join(input.sides(), "x")));
}

std::vector<std::int64_t> JobInputs::leading_sides() const {
  if (is_empty()) return {};
  std::vector<std::int64_t> sides = leader().sides();
  sides.resize(sides.size() - (planes_ && !adds_planes_ ? 3 : 2));
  return sides;
}

ElementType JobInputs::compute_type() const {
  const bool needs_float64 = std::any_of(inputs_.begin(), inputs_.end(), [](const auto& input) {
    return compute_type_for(input.second.stored_type()) == ElementType::float64;
  });
  return job_.precision.value_or(needs_float64 ? ElementType::float64 : ElementType::float32);
}

DeviceNeeds JobInputs::needs() const {
  if (!job_.stencil) return {};
  return {compute_type(), has_records_ || takes_totals(*job_.stencil)};
}

std::int64_t JobInputs::cache_bytes() const {
  std::int64_t bytes = 0;
  for (const auto& input : inputs_) bytes += input.second.cache_bytes();
  return bytes;
}

bool JobInputs::is_plain_copy(const std::string& field) const {
  return job_.run.steps == 0 && !job_.precision && inputs_.contains(field) &&
         !inputs_.at(field).is_encoded() && !shared_steps_.contains(field);
}

ElementType JobInputs::natural_type(const std::string& field) const {
  return declared_type(job_, field)
      .value_or(is_plain_copy(field) ? inputs_.at(field).stored_type() : compute_type());
}

// NetCDF's default fill value means nothing in another type, or beside another fill value.
bool JobInputs::copies_stored_numbers(const std::string& field) const {
  if (!is_plain_copy(field)) return false;
  const InputDataset& input = inputs_.at(field);
  return !input.has_default_fill() ||
         (asked_type(job_, field).value_or(natural_type(field)) == input.stored_type() &&
          !asked_nodata(job_, field));
}

}  // namespace chunkrun
