#pragma once

#include <chunkrun/chunkrun.hpp>
#include <map>

namespace chunkrun::tool {

/// The files that `generate` writes.
class GeneratedFiles {
 public:
  struct Dataset {
    DatasetSpec spec;
    std::shared_ptr<OutputDataset> output;
  };

  /// Each spec names its field. Throws UsageError.
  GeneratedFiles(const std::vector<DatasetSpec>& specs, const OutputOptions& options,
                 IfExists if_exists, const std::string& history);

  const std::vector<Dataset>& datasets() const { return datasets_; }

  /// Warns of cells that the outputs' type could not hold.
  void commit();

 private:
  std::map<std::filesystem::path, Hdf5Output> files_;
  std::vector<Dataset> datasets_;
};

}  // namespace chunkrun::tool
