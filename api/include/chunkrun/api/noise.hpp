#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <memory>

namespace chunkrun {

enum class NoiseKind {
  uniform,  ///< From 0 up to 1.
  normal,   ///< With mean 0 and deviation 1.
  fractal,  ///< Smooth hills and hollows of many sizes, from -1 to 1.
};

struct NoiseOptions {
  NoiseKind kind = NoiseKind::uniform;
  std::int64_t seed = 0;
  /// The cells between a fractal's largest hills.
  std::int64_t wavelength = 1;
  /// Whether a fractal's last column runs on into its first.
  bool wraps = false;
};

/// A cell depends only on its place, the shape and the options. `type` is float32 or float64.
std::shared_ptr<TileSource> noise_source(Shape shape, ElementType type,
                                         const NoiseOptions& options);
/// The same for a size that may be a volume's.
std::shared_ptr<TileSource> sized_noise_source(const GridSize& size, ElementType type,
                                               const NoiseOptions& options);

}  // namespace chunkrun
