#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <memory>

namespace chunkrun {

/// Another source without its warnings, for callers that give those themselves. It is the base of
/// those that do more with the cells.
class ForwardingSource : public TileSource {
 public:
  explicit ForwardingSource(std::shared_ptr<TileSource> source) : source_(std::move(source)) {}

  Shape shape() const override { return source_->shape(); }
  GridSize size() const override { return source_->size(); }
  ElementType type() const override { return source_->type(); }
  bool is_uniform(const Box& region) const override { return source_->is_uniform(region); }
  bool reads_in_parallel() const override { return source_->reads_in_parallel(); }
  void read(const Box& region, void* cells) override { source_->read(region, cells); }

 private:
  std::shared_ptr<TileSource> source_;
};

}  // namespace chunkrun
