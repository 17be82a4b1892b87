#pragma once

#include <chunkrun/api/simulate.hpp>
#include <chunkrun/io/hdf5_input.hpp>
#include <chunkrun/io/hdf5_output.hpp>
#include <chunkrun/io/preview.hpp>

#include "job_fields.hpp"

namespace chunkrun {

using Inputs = std::map<std::string, Hdf5Input>;

/// A job's output files, from the checks before the first step to the commit after the last.
class JobOutputs {
 public:
  /// Throws UsageError if any of them could not be written.
  JobOutputs(const Job& job, const JobFields& names, const Inputs& inputs);

  std::vector<RunOutput> sinks_for(const Fields& fields) const;

  /// Finishes every file before it commits any.
  void commit();

 private:
  std::map<std::filesystem::path, Hdf5Output> files_;
  std::shared_ptr<Preview> preview_;
  std::vector<std::pair<std::string, std::shared_ptr<TileSink>>> sinks_;
};

}  // namespace chunkrun
