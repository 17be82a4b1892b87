#include "inspection/block_scan.hpp"

#include <atomic>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <future>

#include "datasets/host_shares.hpp"

namespace chunkrun {
namespace {

constexpr std::int64_t most_block_cells = std::int64_t{1} << 20;
// More threads are not worth blocks smaller than this.
constexpr std::int64_t ample_block_cells = std::int64_t{1} << 16;

// As many whole chunks as fit, along the rows first, or else part of one.
Shape block_shape(Shape grid, Shape chunk, std::int64_t cells) {
  const auto fitted = [](std::int64_t room, std::int64_t unit, std::int64_t side) {
    return std::min(side, room >= unit ? round_down(room, unit) : room);
  };
  chunk = {std::min(chunk.rows, grid.rows), std::min(chunk.cols, grid.cols)};
  const std::int64_t cols =
      fitted(std::min(std::max(cells / chunk.rows, chunk.cols), cells), chunk.cols, grid.cols);
  return {fitted(cells / cols, chunk.rows, grid.rows), cols};
}

BlockCells read_block(TileSource& source, const Box& block, std::vector<std::byte>& buffer) {
  const bool is_uniform = source.is_uniform(block);
  const Box region = is_uniform ? Box{block.top, block.left, block.top + 1, block.left + 1} : block;
  buffer.resize(
      std::max(buffer.size(), static_cast<std::size_t>(region.cells() * size_of(source.type()))));
  source.read(region, buffer.data());
  return {buffer.data(), is_uniform};
}

}  // namespace

void scan_blocks(const std::vector<std::shared_ptr<TileSource>>& sources,
                 const ScanOptions& options, const BlockVisitor& visit) {
  // A source and the visitor may each convert a block in a buffer of their own.
  std::int64_t cell_bytes = 2 * size_of(ElementType::float64);
  std::int64_t threads = host_core_count();
  for (const auto& source : sources) {
    cell_bytes += size_of(source->type());
    if (!source->reads_in_parallel()) threads = 1;
  }
  const std::int64_t budget = host_budget_of({.host_memory = options.host_memory});
  const std::int64_t cells = std::clamp(budget / 4, 64 * kibibyte, ample_for_one_pass) / cell_bytes;
  threads = std::clamp<std::int64_t>(cells / ample_block_cells, 1, threads);
  const Shape grid = sources.front()->shape();
  const Shape shape = block_shape(grid, options.chunk, std::min(cells / threads, most_block_cells));
  const Shape counts{ceil_div(grid.rows, shape.rows), ceil_div(grid.cols, shape.cols)};
  // The parts of one tall chunk are read one after another, while it is cached.
  const std::int64_t band_rows = ceil_div(std::min(options.chunk.rows, grid.rows), shape.rows);
  const std::int64_t count = round_up(counts.rows, band_rows) * counts.cols;

  std::atomic<std::int64_t> next = 0;
  const auto work = [&] {
    std::vector<std::vector<std::byte>> buffers(sources.size());
    std::vector<BlockCells> blocks(sources.size());
    for (std::int64_t index = next++; index < count; index = next++) {
      if (options.stop.stop_requested()) throw Cancelled();
      const std::int64_t column = index / band_rows;
      const std::int64_t top = (column / counts.cols * band_rows + index % band_rows) * shape.rows;
      const std::int64_t left = column % counts.cols * shape.cols;
      const Box block = Box{top, left, top + shape.rows, left + shape.cols}.clipped(Box::of(grid));
      if (block.empty()) continue;
      for (std::size_t i = 0; i < sources.size(); ++i)
        blocks[i] = read_block(*sources[i], block, buffers[i]);
      visit(block, blocks);
    }
  };
  std::vector<std::future<void>> workers;
  for (std::int64_t i = 0; i < std::min(threads, count); ++i) {
    workers.push_back(std::async(std::launch::async, [&] {
      try {
        work();
      } catch (...) {
        next = count;
        throw;
      }
    }));
  }
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace chunkrun
