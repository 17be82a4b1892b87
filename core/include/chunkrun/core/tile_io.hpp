#pragma once

#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/grid_size.hpp>
#include <memory>
#include <string>
#include <vector>

namespace chunkrun {

/// What the library knows of the dataset behind a source, such as where it lies. Opaque to users.
struct Provenance;

/// Supplies a grid's first contents. Its cells must not change while a grid is attached to it.
class TileSource {
 public:
  virtual ~TileSource() = default;

  virtual Shape shape() const = 0;
  virtual ElementType type() const = 0;

  /// Fills `cells` with `region`, row by row without gaps. Called on a manager's thread.
  virtual void read(const Box& region, void* cells) = 0;

  /// Whether all the cells of `region` are known to be equal without reading them. Such a tile is
  /// kept as one value. It may be called while another thread reads.
  virtual bool is_uniform(const Box& /*region*/) const { return false; }

  /// Whether several threads may call read() at once.
  virtual bool reads_in_parallel() const { return false; }

  /// What it has assumed that could make its cells wrong. A manager passes these to `on_warning`.
  virtual std::vector<std::string> warnings() const { return {}; }

  /// A grid that is attached to it keeps this. A source that wraps another may pass it on.
  virtual std::shared_ptr<const Provenance> provenance() const { return nullptr; }
  /// A volume's has planes, and its GridSize::lines() are shape(). It reads whole lines.
  virtual GridSize size() const { return {shape(), std::nullopt}; }
};

/// Receives a grid's contents in blocks of its own choosing, whatever the grid's tiles are.
class TileSink {
 public:
  virtual ~TileSink() = default;

  /// Called once, first. Returns the shape of the blocks that write() should be given. Blocks
  /// that line up with the grid's tiles take the least memory.
  virtual Shape begin(Shape grid, ElementType type, Shape tile) = 0;

  /// Takes one block, row by row without gaps. Blocks arrive one at a time, in any order, and are
  /// clipped at the grid's last row and column. All NaNs have the same bits.
  virtual void write(const Box& block, const void* cells) = 0;

  /// Whether, once the first block is written, several threads may call write() at once. It is
  /// asked after begin().
  virtual bool writes_in_parallel() const { return false; }

  /// Whether every rank has a sink for this output, so that blocks need not go to rank 0. It is
  /// asked before begin(), and must be alike on all.
  virtual bool is_on_every_rank() const { return false; }
  /// For such a sink, the rows in each strip of the grid whose blocks must all go to one rank. It
  /// is a multiple of a block's rows, or 0 for just those. It is asked after begin().
  virtual std::int64_t rows_for_one_rank() const { return 0; }
  /// Takes the place of begin() if each cell is a line of several numbers, as GridSize describes.
  /// By default it throws UsageError.
  virtual Shape begin_volume(Shape grid, std::int64_t depth, ElementType type, Shape tile);
};

}  // namespace chunkrun
