#pragma once

#include "picture/colour_scale.hpp"
#include "picture/line_columns.hpp"

namespace chunkrun {

struct Layout {
  Shape size;
  /// The pixels that show the grid.
  Box area;
  /// Text, lines and margins are enlarged by this in a large picture.
  std::int64_t zoom = 1;
};

Layout lay_out(Shape grid, const PreviewOptions& options);
/// The same for a line chart, which has no colour bar.
Layout lay_out_chart(const PreviewOptions& options);

/// Draws the grid with its title, axes and colour bar.
Canvas draw_figure(const Layout& layout, const PixelMeans& means, const ColourScale& scale,
                   const PreviewOptions& options);

/// Draws the line with its title and axes. If `is_counted`, x has only whole numbers.
Canvas draw_chart(const Layout& layout, const LineColumns& line, Extent y, bool is_counted,
                  const PreviewOptions& options);

}  // namespace chunkrun
