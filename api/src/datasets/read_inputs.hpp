#pragma once

#include <chunkrun/api/datasets.hpp>

#include "datasets/input_opener.hpp"

namespace chunkrun {

/// Inputs that are read outside a job: open, lined up with the first, and with their type settled.
struct ReadInputs {
  enum class Takes { grids, series_too };

  /// The budget for decoded chunks is cut in `cache_parts`, one for each. Warns of what their files
  /// or their type leave in doubt. Throws UsageError.
  ReadInputs(std::vector<DatasetSpec> given, const ReadOptions& options, std::int64_t cache_parts,
             Takes takes = Takes::series_too);

  /// Throws UsageError if that input has more than one 2D slice. `reason` is a clause.
  void require_one_slice(std::size_t index, std::string_view reason) const;

  std::vector<DatasetSpec> specs;
  std::vector<InputDataset> inputs;
  std::vector<DatasetInfo> infos;
  ElementType type = ElementType::float32;
};

/// All of an input as one grid. Throws UsageError if it `is_volume` and has other axes than three.
std::shared_ptr<TileSource> grid_source(const InputDataset& input, ElementType type,
                                        bool is_volume);

}  // namespace chunkrun
