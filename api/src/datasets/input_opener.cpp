#include "datasets/input_opener.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

#include "datasets/caller_cells.hpp"
#include "share/segment.hpp"

namespace chunkrun {
namespace {

std::string default_field_of(const std::string& name) {
  const std::vector<std::string> fields = status_of(name).fields;
  if (fields.size() == 1) return fields.front();
  if (contains(fields, "u")) return "u";
  throw UsageError(fmt::format("{} has the fields {}. Name one, as in shm://{}/{}.",
                               share::label_of(name), quote_all(fields), name, fields.front()));
}

std::string field_of(const DatasetSpec& spec, const std::string& default_field) {
  return spec.dataset.empty() ? default_field : spec.dataset.substr(spec.dataset.find('/') + 1);
}

Attribute integer_attribute(std::string name, std::int64_t value) {
  const auto* bytes = reinterpret_cast<const std::byte*>(&value);
  return {std::move(name), Numbers{ElementType::int64, {bytes, bytes + sizeof value}}};
}

}  // namespace

InputOpener::InputOpener(const std::vector<DatasetSpec>& specs, const std::stop_token& stop) {
  std::map<std::string, std::vector<const DatasetSpec*>> by_job;
  for (const DatasetSpec& spec : specs) {
    if (spec.shared_job) by_job[*spec.shared_job].push_back(&spec);
  }
  for (const auto& [name, own] : by_job) {
    std::string default_field;
    std::vector<std::string> fields;
    for (const DatasetSpec* spec : own) {
      if (spec->dataset.empty()) default_field = default_field_of(name);
      fields.push_back(field_of(*spec, default_field));
    }
    jobs_.emplace(name, Held{SharedStep(name, fields, stop), default_field});
  }
}

InputDataset InputOpener::open(const DatasetSpec& spec, InputOptions options) const {
  options.slice = spec.slice;
  if (spec.cells) {
    if (!spec.cells->source && !spec.cells->caller_array)
      throw UsageError("what output_to() gives cannot be an input.");
    return {
        NamedSource{spec.cells->source, "memory:", "/" + (spec.field.empty() ? "u" : spec.field),
                    spec.cells->metadata, spec.cells->caller_array},
        options};
  }
  if (!spec.shared_job) return InputDataset(spec.file, spec.dataset, options);
  const Held& held = jobs_.at(*spec.shared_job);
  const std::string field = field_of(spec, held.default_field);
  return InputDataset(
      NamedSource{
          .source = held.step.source(field),
          .origin = fmt::format("shm://{}", *spec.shared_job),
          .dataset = fmt::format("/{}", field),
          .metadata = {.file_attributes = {integer_attribute("shared_step", held.step.step())}}},
      options);
}

const SharedStep* InputOpener::shared_step(const DatasetSpec& spec) const {
  return spec.shared_job ? &jobs_.at(*spec.shared_job).step : nullptr;
}

void InputOpener::release() const {
  for (const auto& job : jobs_) job.second.step.release();
}

}  // namespace chunkrun
