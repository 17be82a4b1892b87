#pragma once

#include <chunkrun/chunkrun.hpp>
#include <chunkrun/io/output_files.hpp>

#include "arguments/options.hpp"

namespace chunkrun::tool {

/// The files that `generate` writes.
class GeneratedFiles {
 public:
  struct Dataset {
    DatasetSpec spec;
    std::shared_ptr<OutputDataset> output;
  };

  /// Each spec names its field. `storage` overrides the type in `options`. Throws UsageError.
  GeneratedFiles(const std::vector<DatasetSpec>& specs, const OutputOptions& options,
                 const StorageArguments& storage, IfExists if_exists, const std::string& history);

  const std::vector<Dataset>& datasets() const { return datasets_; }

  /// Warns of cells that the outputs' type could not hold.
  void commit();

 private:
  OutputFiles files_;
  std::vector<Dataset> datasets_;
};

}  // namespace chunkrun::tool
