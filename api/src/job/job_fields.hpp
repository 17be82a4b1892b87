#pragma once

#include <chunkrun/api/job.hpp>

namespace chunkrun {

/// The job's inputs and outputs, each with the name of its field.
struct JobFields {
  /// Fills in the default names, and checks all of them against the stencil. Throws UsageError.
  explicit JobFields(const Job& job);

  std::vector<std::string> input_names() const;
  /// The same, except that a plan for a bare size supposes whichever inputs the run would need.
  std::vector<std::string> given_names(const Job& job) const;
  /// The fields that are in no output, picture, checkpoint or live view.
  std::set<std::string> unwanted(const Job& job) const;

  std::vector<DatasetSpec> inputs;
  std::vector<DatasetSpec> outputs;
  std::string previewed;
  /// The records that are saved or were added, which checkpoints keep.
  std::vector<std::string> kept_records;
  /// All that are computed, in the stencil's order.
  std::vector<std::string> records;

 private:
  void choose_records(const Job& job);
};

/// Throws UsageError if a type or a nodata value is for a name that no output has.
void require_among_outputs(const std::map<std::string, ElementType>& types,
                           const std::map<std::string, long double>& nodata,
                           const std::vector<DatasetSpec>& outputs);

/// The steps after which a run has a value of each record. By default it takes all its steps.
Spacing record_steps(const Job& job, std::optional<std::int64_t> last_step = std::nullopt);

/// The definitions that were added to the stencil, by their records' names.
std::map<std::string, std::string> added_records_of(const Stencil& stencil);

/// The type that the job's stencil declares for that field, if any.
std::optional<ElementType> declared_type(const Job& job, const std::string& field);

/// What the job asks of the outputs of that field or those receivers, if anything.
std::optional<ElementType> asked_type(const Job& job, const std::string& name);
std::optional<long double> asked_nodata(const Job& job, const std::string& name);

/// Whether the job takes steps that assign the field.
bool changes_field(const Job& job, const std::string& field);

}  // namespace chunkrun
