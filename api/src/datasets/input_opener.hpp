#pragma once

#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/api/shared_job.hpp>
#include <chunkrun/io/input_dataset.hpp>
#include <map>

namespace chunkrun {

/// Opens inputs, whether they are in files, running jobs or memory. All of one job's are of one
/// step.
class InputOpener {
 public:
  /// Has each job among `specs` hold a step. Throws as SharedStep does.
  InputOpener(const std::vector<DatasetSpec>& specs, const std::stop_token& stop);

  /// `spec` is one of those, and its slice replaces the one in `options`. Throws UsageError.
  InputDataset open(const DatasetSpec& spec, InputOptions options = {}) const;
  /// Null for an input in a file.
  const SharedStep* shared_step(const DatasetSpec& spec) const;
  /// Gives every job its step back.
  void release() const;

 private:
  struct Held {
    SharedStep step;
    std::string default_field;
  };

  std::map<std::string, Held> jobs_;
};

}  // namespace chunkrun
