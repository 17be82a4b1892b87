#include "job/job_fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/api/asked_for.hpp>
#include <chunkrun/api/choices.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>

#include "datasets/output_spec.hpp"

namespace chunkrun {
namespace {

using Names = std::vector<std::string>;
using Field = Stencil::Field;

constexpr const char* default_field = "u";

template <class Test>
Names names_where(const std::vector<Field>& fields, Test test) {
  Names names;
  for (const Field& field : fields) {
    if (test(field)) names.push_back(field.name);
  }
  return names;
}

Names all_names(const std::vector<Field>& fields) {
  return names_where(fields, [](const Field& /*field*/) { return true; });
}

// Those that only an input can give cells to.
Names needed_inputs(const std::vector<Field>& fields, const Names& named) {
  return names_where(fields, [&](const Field& field) {
    return field.read && !field.assigned && !field.has_init && !contains(named, field.name);
  });
}

std::string field_of_input(const Stencil& stencil, const Names& named, const DatasetSpec& spec) {
  if (const std::optional<std::string> field = default_input(stencil, named)) return *field;
  const Names all = all_names(stencil.fields());
  const Names needed = needed_inputs(stencil.fields(), named);
  throw UsageError(
      fmt::format("it is not clear which of the fields {} the input {} is. Name it, as in {}.",
                  quote_all(all), quote(spec.file.string()),
                  quote((needed.empty() ? all : needed).front() + "=" + spec.file.string())));
}

std::string default_output(const std::vector<Field>& fields) {
  const Names assigned = names_where(fields, [](const Field& field) { return field.assigned; });
  if (contains(assigned, default_field)) return default_field;
  if (assigned.size() == 1) return assigned.front();
  throw UsageError(fmt::format(
      "it is not clear which of the fields {} to write. Name it, as in the output {}=FILE.",
      quote_all(assigned), assigned.front()));
}

// With no stencil, each input is a field that passes through.
std::vector<Field> fields_of(const Job& job) {
  if (job.stencil) return job.stencil->fields();
  if (job.run.steps != 0)
    throw UsageError("there is no stencil to run. Give one, or take no steps to copy.");
  std::vector<Field> fields;
  for (const DatasetSpec& input : job.inputs) {
    fields.push_back({.name = input.field.empty() ? default_field : input.field,
                      .read = true,
                      .assigned = true});
  }
  return fields;
}

void check_run(const Job& job) {
  if (!job.run.outputs.empty() || !job.run.snapshots.empty())
    throw UsageError("a job has grids of its own, so give its sinks with output_to().");
  if (job.run.steps == 0 && !job.receivers.empty())
    throw UsageError("receivers need at least 1 step.");
  require_interval(job.record_every, "records");
  if (const auto every = job.run.every; every && (*every < 1 || *every > job.run.steps)) {
    throw UsageError(
        fmt::format("a snapshot every {} steps would keep nothing of a run of {}. Give more steps, "
                    "or a shorter interval.",
                    *every, job.run.steps));
  }
}

template <class Value>
void require_among(const std::map<std::string, Value>& by_name,
                   const std::vector<DatasetSpec>& outputs, std::string_view what) {
  Names saved;
  for (const DatasetSpec& output : outputs) saved.push_back(output.field);
  for (const auto& entry : by_name) {
    if (contains(saved, entry.first)) continue;
    throw UsageError(fmt::format("{} is given {}, but is not an output. Those are {}.{}",
                                 quote(entry.first), what, quote_all(saved),
                                 suggestion(entry.first, saved)));
  }
}

// Returns `names` with the receivers' added.
Names with_receivers(Names names, const Job& job) {
  for (const ReceiverSpec& receivers : job.receivers) {
    if (contains(names, receivers.name))
      throw UsageError(fmt::format("the name {} is taken, so give the receivers another.",
                                   quote(receivers.name)));
    names.push_back(receivers.name);
    const bool is_saved =
        std::any_of(job.outputs.begin(), job.outputs.end(),
                    [&](const DatasetSpec& output) { return output.field == receivers.name; });
    if (!is_saved && !job.run.only_plans)
      throw UsageError(fmt::format(
          "the receivers '{0}' would be lost. Save them as the output {0}=FILE.", receivers.name));
  }
  return names;
}

}  // namespace

// `u` if the stencil reads it, else the only field that it reads or that nothing else starts.
std::optional<std::string> default_input(const Stencil& stencil, const Names& named) {
  const std::vector<Field> fields = stencil.fields();
  const Names read = names_where(fields, [](const Field& field) { return field.read; });
  if (contains(read, default_field) && !contains(named, default_field)) return default_field;
  const Names needed = needed_inputs(fields, named);
  const Names evolving = names_where(fields, [&](const Field& field) {
    return field.read && field.assigned && !field.has_init && !contains(named, field.name);
  });
  // Taking a forgotten param or a misspelt name as the input would quietly start these from 0.
  if (evolving.size() == 1) return evolving.front();
  if (needed.size() == 1 && evolving.empty()) return needed.front();
  if (read.size() == 1) return read.front();
  // The input then gives only the shape.
  if (read.empty() && fields.size() == 1) return fields.front().name;
  if (contains(all_names(fields), default_field) && needed.empty()) return default_field;
  return std::nullopt;
}

JobFields::JobFields(const Job& job) : inputs(job.inputs), outputs(job.outputs) {
  if (inputs.empty() && !job.size) {
    throw UsageError(
        "there is no input. Give one as [NAME=]FILE[:/DATASET], or give the grid's size.");
  }
  if (inputs.empty() && !job.stencil)
    throw UsageError("with no input, the fields must come from a stencil. Give a stencil too.");
  const bool reports_records = job.stencil && !job.stencil->added_records().empty();
  if (outputs.empty() && !job.preview && !job.run.only_plans && !reports_records)
    throw UsageError("there is no output, so the result would be lost. Give a file for it.");
  const std::vector<Field> fields = fields_of(job);
  check_run(job);
  const Names named = input_names();
  for (DatasetSpec& input : inputs) {
    if (input.field.empty())
      input.field = job.stencil ? field_of_input(*job.stencil, named, input) : default_field;
  }
  for (auto input = inputs.begin(); input != inputs.end(); ++input) {
    const auto earlier = std::find_if(inputs.begin(), input, [&](const DatasetSpec& other) {
      return other.field == input->field;
    });
    if (earlier == input) continue;
    throw UsageError(fmt::format(
        "two inputs are both the field {}: {} and {}. Give each its own, as NAME=FILE.",
        quote(input->field), quote(earlier->file.string()), quote(input->file.string())));
  }
  if (job.stencil) job.stencil->check(given_names(job));

  const Names all_fields = all_names(fields);
  const Names all_records = job.stencil ? job.stencil->record_names() : Names{};
  Names savable = all_fields;
  savable.insert(savable.end(), all_records.begin(), all_records.end());
  savable = with_receivers(std::move(savable), job);
  for (DatasetSpec& output : outputs) {
    check_as_output(output);
    if (output.field.empty()) output.field = default_output(fields);
    if (contains(all_fields, output.field) && previewed.empty()) previewed = output.field;
    if (contains(savable, output.field)) continue;
    throw UsageError(fmt::format("unknown field {} among the outputs. The fields{} are {}.{}",
                                 quote(output.field), all_records.empty() ? "" : " and records",
                                 quote_all(savable), suggestion(output.field, savable)));
  }
  require_among_outputs(job.output_types, job.output_nodata, outputs);
  if (job.preview && previewed.empty()) previewed = default_output(fields);
  if (job.stencil) choose_records(job);
}

void JobFields::choose_records(const Job& job) {
  const std::map<std::string, std::string> added = added_records_of(*job.stencil);
  for (const std::string& name : job.stencil->record_names()) {
    const bool is_kept =
        added.contains(name) || std::ranges::count(outputs, name, &DatasetSpec::field) > 0;
    if (is_kept) kept_records.push_back(name);
    if (is_kept || job.share) records.push_back(name);
  }
  if (kept_records.empty()) return;
  if (job.run.steps == 0) throw UsageError("records need at least 1 step.");
  if (record_steps(job).count > 0) return;
  throw UsageError(
      fmt::format("a record every {} steps would keep nothing of a run of {}. Give more steps, or "
                  "a shorter interval.",
                  job.record_every, job.run.steps));
}

void require_among_outputs(const std::map<std::string, ElementType>& types,
                           const std::map<std::string, long double>& nodata,
                           const std::vector<DatasetSpec>& outputs) {
  require_among(types, outputs, "a type");
  require_among(nodata, outputs, "a nodata value");
}

Spacing record_steps(const Job& job, std::optional<std::int64_t> last_step) {
  const std::int64_t every = job.record_every;
  const std::int64_t earlier = job.run.first_step / every;
  return {(earlier + 1) * every, last_step.value_or(job.run.steps) / every - earlier, every};
}

std::map<std::string, std::string> added_records_of(const Stencil& stencil) {
  const Names names = stencil.record_names();
  std::map<std::string, std::string> added;
  auto name = names.end() - std::ssize(stencil.added_records());
  for (const std::string& definition : stencil.added_records()) added[*name++] = definition;
  return added;
}

std::vector<std::string> JobFields::input_names() const {
  Names names;
  for (const DatasetSpec& input : inputs) names.push_back(input.field);
  return names;
}

std::set<std::string> JobFields::unwanted(const Job& job) const {
  std::set<std::string> names;
  if (job.checkpoints || job.share || (job.run.only_plans && outputs.empty())) return names;
  for (const Field& field : fields_of(job)) names.insert(field.name);
  for (const DatasetSpec& output : outputs) names.erase(output.field);
  names.erase(previewed);
  return names;
}

std::vector<std::string> JobFields::given_names(const Job& job) const {
  if (!job.run.only_plans || !inputs.empty()) return input_names();
  return names_where(fields_of(job), [](const Field& field) { return !field.has_init; });
}

std::optional<ElementType> declared_type(const Job& job, const std::string& field) {
  for (const Field& each : fields_of(job)) {
    if (each.name == field) return each.stored;
  }
  return std::nullopt;
}

std::optional<ElementType> asked_type(const Job& job, const std::string& name) {
  return asked_for(name, job.output_types, job.output_type);
}

std::optional<long double> asked_nodata(const Job& job, const std::string& name) {
  return asked_for(name, job.output_nodata, job.nodata);
}

bool changes_field(const Job& job, const std::string& field) {
  const std::vector<Field> fields = fields_of(job);
  return job.run.steps > 0 && std::any_of(fields.begin(), fields.end(), [&](const Field& each) {
           return each.name == field && each.assigned;
         });
}

}  // namespace chunkrun
