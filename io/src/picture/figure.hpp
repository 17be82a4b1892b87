#pragma once

#include "picture/colour_scale.hpp"

namespace chunkrun {

struct Layout {
  Shape size;
  /// The pixels that show the grid.
  Box area;
  /// Text, lines and margins are enlarged by this in a large picture.
  std::int64_t zoom = 1;
};

Layout lay_out(Shape grid, const PreviewOptions& options);

/// Draws the grid with its title, axes and colour bar.
Canvas draw_figure(const Layout& layout, const PixelMeans& means, const ColourScale& scale,
                   const PreviewOptions& options);

}  // namespace chunkrun
