#pragma once

#include <chunkrun/api/grid_job.hpp>

namespace chunkrun {

/// What a block of cells is reduced to.
enum class BlockFold { mean, min, max, sum };

/// Reads `mean`, `min`, `max` or `sum`. Throws UsageError, which lists them.
BlockFold parse_block_fold(std::string_view name);

struct CoarsenOptions {
  /// The block. A side that is longer than the grid's is cut to that.
  Shape by;
  BlockFold with = BlockFold::mean;

  /// Means and sums are made in float64.
  DeviceNeeds needs() const;
};

/// What `chunkrun coarsen` does. The one product has a cell for each block, ragged last ones too,
/// which skips missing cells and is missing if all are. It has the name of the input's field, or
/// else `u`. docs/coarsen.md gives its type and coordinates.
///
/// The report counts the `block_rows` and `block_columns`. Failures are as for run_job().
GridJobReport coarsen(const GridJob& job, const CoarsenOptions& options);

}  // namespace chunkrun
