#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

namespace chunkrun {

/// One source's cells in a block, row by row without gaps.
struct BlockCells {
  const void* cells = nullptr;
  /// Whether the first cell stands for all, and is the only one there.
  bool is_uniform = false;
};

struct ScanOptions {
  /// The blocks of all sources on all threads take a quarter of it at most.
  std::optional<std::int64_t> host_memory;
  /// Blocks follow this shape where they can, so that a file's chunk is decoded once.
  Shape chunk{1, 1};
  std::stop_token stop;
};

using BlockVisitor = std::function<void(const Box&, const std::vector<BlockCells>&)>;

/// Reads sources of one shape side by side, on the host alone. Several threads may call `visit` at
/// once, in any order. Throws Cancelled on a request to stop.
void scan_blocks(const std::vector<std::shared_ptr<TileSource>>& sources,
                 const ScanOptions& options, const BlockVisitor& visit);

}  // namespace chunkrun
