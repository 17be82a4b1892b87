#include "job/job_metadata.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>

#include "checkpoint/manifest.hpp"

namespace chunkrun {
namespace {

// Another convention's packing still holds for cells that are as they were stored.
bool keeps_stored_numbers(const Job& job, const std::string& field, const InputDataset& input) {
  return !changes_field(job, field) && !input.is_encoded();
}

bool is_exact_copy(const Job& job, const std::string& field) {
  return job.run.steps == 0 && !asked_type(job, field) && !asked_nodata(job, field) &&
         !job.precision;
}

// A raster that is read raw has these in place of attributes, if its bands are packed differently.
void erase_packing_by_band(Metadata& metadata) {
  std::vector<std::string> listed = words_in(metadata.attributes, "coordinates");
  std::erase_if(metadata.companions, [&](const Companion& companion) {
    return (companion.name == "band_scale_factor" || companion.name == "band_add_offset") &&
           std::erase(listed, companion.name) > 0;
  });
  set_words(metadata.attributes, "coordinates", listed);
}

Attributes own_attributes(const Job& job, const std::string& field, const InputDataset& input) {
  Attributes attributes = input.metadata().attributes;
  std::erase_if(attributes, gives_place);
  if (!keeps_stored_numbers(job, field, input)) erase_foreign_encoding(attributes);
  if (!is_exact_copy(job, field)) erase_stored_meaning(attributes);
  return attributes;
}

Attributes attributes_of(const Job& job, const JobInputs& inputs, const std::string& name) {
  const auto of_input = [&](const std::string& field) {
    const auto input = inputs.by_field().find(field);
    return input == inputs.by_field().end() ? Attributes{}
                                            : own_attributes(job, field, input->second);
  };
  Attributes attributes = of_input(name);
  if (!job.stencil) return attributes;
  for (const Stencil::Field& field : job.stencil->fields()) {
    if (field.name != name || (!field.units && !field.units_like)) continue;
    erase_attributes(attributes, {"units"});
    if (field.units) attributes.push_back({"units", *field.units});
    for (const Attribute& attribute :
         field.units_like ? of_input(*field.units_like) : Attributes{}) {
      if (attribute.name == "units") attributes.push_back(attribute);
    }
  }
  return attributes;
}

// A coordinate whose values follow from their index.
Companion counting(std::string name, Dimension dimension, std::string long_name,
                   std::function<std::int64_t(std::int64_t)> value_at) {
  return {.name = std::move(name),
          .dimensions = {std::move(dimension)},
          .type = ElementType::int64,
          .attributes = {{"long_name", std::move(long_name)}},
          .read = [value_at = std::move(value_at)](std::int64_t first, std::int64_t count,
                                                   void* cells) {
            for (std::int64_t i = 0; i < count; ++i)
              static_cast<std::int64_t*>(cells)[i] = value_at(first + i);
          }};
}

// An input may itself be snapshots, and so have a `step` already.
std::string unused_name(const Metadata& metadata, const std::string& wanted) {
  std::vector<std::string> used;
  for (const Dimension& dimension : metadata.dimensions) used.push_back(dimension.name);
  for (const Companion& companion : metadata.companions) used.push_back(companion.name);
  std::string name = wanted;
  for (int suffix = 2; contains(used, name); ++suffix) name = fmt::format("{}_{}", wanted, suffix);
  return name;
}

// Leaves the slices' axes, with their own coordinates.
void drop_grid(Metadata& field, bool is_volume) {
  field.dimensions.resize(field.dimensions.size() - (is_volume ? 3 : 2));
  std::erase_if(field.companions, [&](const Companion& companion) {
    return companion.dimensions.size() != 1 ||
           companion.dimensions.front().name != companion.name ||
           std::none_of(field.dimensions.begin(), field.dimensions.end(),
                        [&](const Dimension& kept) { return kept.name == companion.name; });
  });
  for (Companion& companion : field.companions)
    erase_attributes(companion.attributes, {"bounds", "climatology"});
  std::erase_if(field.attributes, gives_place);
}

}  // namespace

Metadata field_metadata(const Job& job, const JobInputs& inputs, const std::string& field) {
  if (inputs.is_empty()) {
    Metadata bare{.dimensions = {{"", inputs.shape().rows}, {"", inputs.shape().cols}},
                  .attributes = attributes_of(job, inputs, field)};
    if (job.planes) bare.dimensions.insert(bare.dimensions.begin(), {"", *job.planes});
    return bare;
  }
  const auto own = inputs.by_field().find(field);
  const bool has_own_place =
      own != inputs.by_field().end() && own->second.sides() == inputs.leader().sides();
  Metadata metadata = (has_own_place ? own->second : inputs.leader()).metadata();
  if (!has_grid_coordinates(metadata) && inputs.placed().has_coordinates())
    metadata = with_grid_of(std::move(metadata), inputs.placed().metadata());
  if (inputs.adds_planes())
    metadata.dimensions.insert(metadata.dimensions.end() - 2,
                               {unused_name(metadata, "plane"), job.planes.value()});
  if (!has_own_place || !keeps_stored_numbers(job, field, own->second))
    erase_foreign_encoding(metadata.file_attributes);
  if (!has_own_place || !is_exact_copy(job, field)) erase_packing_by_band(metadata);
  // If this attribute were kept, a copy of a checkpoint's field could pass for a checkpoint.
  erase_attributes(metadata.file_attributes, {manifest_attribute});
  std::erase_if(metadata.attributes, std::not_fn(gives_place));
  const Attributes attributes = attributes_of(job, inputs, field);
  metadata.attributes.insert(metadata.attributes.begin(), attributes.begin(), attributes.end());
  return metadata;
}

Metadata derived_metadata(const InputDataset& input) {
  Metadata metadata = input.metadata();
  erase_stored_meaning(metadata.attributes);
  erase_foreign_encoding(metadata.attributes);
  erase_foreign_encoding(metadata.file_attributes);
  erase_packing_by_band(metadata);
  erase_attributes(metadata.file_attributes, {manifest_attribute});
  return metadata;
}

void add_step_axis(Metadata& metadata, std::int64_t every, std::int64_t count) {
  const Dimension axis{unused_name(metadata, "step"), count};
  metadata.dimensions.insert(metadata.dimensions.begin(), axis);
  metadata.companions.push_back(counting(
      axis.name, axis, "steps taken", [every](std::int64_t index) { return (index + 1) * every; }));
}

Metadata trace_metadata(Metadata field, const std::string& name, const Receivers& receivers,
                        std::int64_t steps) {
  drop_grid(field, receivers.planes.has_value());

  const Dimension time{unused_name(field, fmt::format("{}_step", name)), steps};
  const Dimension place{unused_name(field, fmt::format("{}_receiver", name)), receivers.count()};
  field.dimensions.insert(field.dimensions.end(), {time, place});
  field.companions.push_back(
      counting(time.name, time, "steps taken", [](std::int64_t index) { return index + 1; }));
  field.companions.push_back(
      counting(place.name, place, "receiver", [](std::int64_t index) { return index; }));
  const Spacing rows = receivers.rows;
  const Spacing cols = receivers.cols;
  field.companions.push_back(
      counting(fmt::format("{}_row", name), place, "row of the receiver", [=](std::int64_t index) {
        return rows.first + index / cols.count % rows.count * rows.stride;
      }));
  field.companions.push_back(
      counting(fmt::format("{}_col", name), place, "column of the receiver",
               [=](std::int64_t index) { return cols.first + index % cols.count * cols.stride; }));
  std::string coordinates = fmt::format("{0}_row {0}_col", name);
  if (receivers.planes) {
    field.companions.push_back(
        counting(fmt::format("{}_plane", name), place, "plane of the receiver",
                 [=, planes = *receivers.planes](std::int64_t index) {
                   return planes.first + index / cols.count / rows.count * planes.stride;
                 }));
    coordinates = fmt::format("{}_plane {}", name, coordinates);
  }
  field.attributes.push_back({"coordinates", coordinates});
  return field;
}

Metadata record_metadata(const Job& job, const JobInputs& inputs, const std::string& name) {
  Metadata metadata = field_metadata(job, inputs, name);
  drop_grid(metadata, inputs.size().planes.has_value());
  metadata.left_out.clear();
  const Spacing steps = record_steps(job);
  const Dimension axis{unused_name(metadata, "step"), steps.count};
  metadata.dimensions.push_back(axis);
  metadata.companions.push_back(counting(axis.name, axis, "steps taken", [=](std::int64_t index) {
    return steps.first + index * steps.stride;
  }));
  return metadata;
}

}  // namespace chunkrun
