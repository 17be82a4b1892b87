#pragma once

#include <atomic>
#include <chunkrun/core/tile_io.hpp>
#include <memory>
#include <optional>

/// Notes whether infinities or NaNs pass into a job and out of it.
namespace chunkrun {

struct Oddities {
  std::atomic<bool> has_infinity = false;
  std::atomic<bool> has_nan = false;

  void look_at(const void* cells, ElementType type, std::int64_t count);
};

/// With `stored`, the source's reals are then rounded to what that type holds.
std::shared_ptr<TileSource> watched(std::shared_ptr<TileSource> source,
                                    std::shared_ptr<Oddities> oddities,
                                    std::optional<ElementType> stored);
std::shared_ptr<TileSink> watched(std::shared_ptr<TileSink> sink,
                                  std::shared_ptr<Oddities> oddities);

}  // namespace chunkrun
