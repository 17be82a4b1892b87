#pragma once

#include <atomic>

#include "support/grids.hpp"

namespace chunkrun::test {

/// Takes that many blocks, and then fails as a full disk does.
class FillingSink final : public TileSink {
 public:
  explicit FillingSink(std::int64_t room = 1) : room_(room) {}

  Shape begin(Shape /*grid*/, ElementType /*type*/, Shape tile) override { return tile; }
  void write(const Box& /*block*/, const void* /*cells*/) override {
    if (room_-- == 0) throw IoError("the disk is full");
  }

 private:
  std::int64_t room_;
};

/// Fails in its lower half for as long as it `is_broken`.
class FlakySource final : public TileSource {
 public:
  explicit FlakySource(Array array, bool is_sparse = false)
      : source_(source_of(std::move(array), ElementType::float32, is_sparse)) {}

  Shape shape() const override { return source_->shape(); }
  ElementType type() const override { return source_->type(); }
  bool is_uniform(const Box& region) const override { return source_->is_uniform(region); }
  void read(const Box& region, void* cells) override {
    if (is_broken && region.top >= shape().rows / 2) throw IoError("a bad sector");
    source_->read(region, cells);
  }

  std::atomic<bool> is_broken = true;

 private:
  std::shared_ptr<TileSource> source_;
};

/// A grid of those cells that has no source, so that the manager has their only copy.
inline Grid written_grid(ChunkManager& manager, const Array& array) {
  const std::vector<float> cells(array.cells.begin(), array.cells.end());
  Grid grid = manager.create(array.shape);
  grid.write(Box::of(array.shape), cells).get();
  return grid;
}

}  // namespace chunkrun::test
