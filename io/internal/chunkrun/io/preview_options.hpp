#pragma once

#include <chunkrun/core/geometry.hpp>
#include <chunkrun/io/input_dataset.hpp>
#include <chunkrun/io/metadata.hpp>
#include <chunkrun/io/picture.hpp>
#include <optional>
#include <string>
#include <vector>

namespace chunkrun {

struct PreviewAxis {
  struct Mark {
    std::int64_t index = 0;
    double coordinate = 0;
  };

  std::string label;
  /// In order of index. Unless there are two or more, and their coordinates keep rising or keep
  /// falling, the axis shows indices.
  std::vector<Mark> marks;
};

struct PreviewOptions {
  std::string title;
  std::string units;
  PreviewAxis x{"column"};
  PreviewAxis y{"row"};
  /// Whether row 0 is at the bottom, which puts north up if y rises with the row.
  bool rows_rise = false;
  /// A cell's height over its width.
  double cell_aspect = 1;

  Colormap colormap = Colormap::sequential;
  /// By default the range of the pixels.
  std::optional<std::pair<ColourLimit, ColourLimit>> range;
  /// The picture's pixels. By default its shape follows the grid's, within `longest_side`.
  std::optional<Shape> size;
  std::int64_t longest_side = 1100;
};

/// Throws UsageError for a size or range that is not valid.
void check_picture(const PreviewOptions& options);

/// Takes the title, units, axes and orientation from what a file says of the dataset or field
/// `name`. One called `hillshade` is gray, and one called `aspect` is cyclic.
PreviewOptions preview_options_for(const std::string& name, const Metadata& metadata = {},
                                   const std::optional<CellSizes>& cell_sizes = {});

}  // namespace chunkrun
