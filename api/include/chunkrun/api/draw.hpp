#pragma once

#include <chunkrun/api/datasets.hpp>
#include <chunkrun/io/if_exists.hpp>
#include <chunkrun/io/picture.hpp>

namespace chunkrun {

/// What is left out follows from the dataset: its `long_name`, units and range, and gray for a
/// `hillshade` or cyclic for an `aspect`.
struct DrawOptions {
  std::optional<std::string> title;
  std::optional<std::string> units;
  std::optional<Colormap> colormap;
  std::optional<std::pair<ColourLimit, ColourLimit>> range;
  /// The picture's pixels. By default its shape follows the grid's, within `longest_side`.
  std::optional<Shape> size;
  std::optional<std::int64_t> longest_side;
  IfExists if_exists = IfExists::refuse;
};

struct Drawing {
  DatasetInfo info;
  PictureFacts picture;
};

/// What `chunkrun plot` does, on the host alone: a PNG of one 2D slice of any size, with a title,
/// labelled axes and a colour bar. A series of any length is drawn as a line over its coordinate,
/// with no colormap, and a `range` of values. Throws UsageError or IoError.
Drawing draw(const DatasetSpec& spec, const std::filesystem::path& file,
             const DrawOptions& options = {}, const ReadOptions& reading = {});

}  // namespace chunkrun
