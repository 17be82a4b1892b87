#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <stdexcept>

namespace chunkrun {

/// Stands in for a sink on the ranks that have none.
inline std::shared_ptr<TileSink> no_sink() {
  class NoSink final : public TileSink {
   public:
    Shape begin(Shape /*grid*/, ElementType /*type*/, Shape tile) override { return tile; }
    void write(const Box& /*block*/, const void* /*cells*/) override {
      throw std::logic_error("a block was written on a rank that has no sink");
    }
  };

  return std::make_shared<NoSink>();
}

}  // namespace chunkrun
