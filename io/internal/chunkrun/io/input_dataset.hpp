#pragma once

#include <chunkrun/core/slice.hpp>
#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/core/warnings.hpp>
#include <chunkrun/io/caller_array.hpp>
#include <chunkrun/io/file_info.hpp>
#include <chunkrun/io/metadata.hpp>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace chunkrun {

class CellReader;
class InputFile;

struct InputOptions {
  Slice slice;
  /// Take stored numbers as they are, ignoring fill values and packing.
  bool raw = false;
  /// For decoding chunks and keeping them. A compressed chunk over this and 64 MiB is refused.
  std::int64_t most_cache_bytes = std::int64_t{256} << 20;
  /// Where to keep the chunks that do not fit in that and are wanted again.
  std::optional<std::filesystem::path> scratch;
  /// Told, on any thread, if they cannot be kept there.
  Warn on_warning;
  /// Whether an axis that the slice names is taken as given, when inputs are lined up.
  bool slice_fixes_order = true;
  /// Whether the slice may leave just one axis. Such a series reads as a grid of one row.
  bool may_be_series = false;
};

/// The signed metres from one column to the next, and from one row to the next, eastwards or
/// northwards. Each has one value, or else one for each place along y.
struct CellSizes {
  std::vector<double> dx;
  std::vector<double> dy;
};

/// How a grid lies on the ground.
struct Ground {
  /// Whether x runs down the rows, and y along them.
  bool is_transposed = false;
  /// Empty unless its coordinates are degrees or lengths.
  std::optional<CellSizes> cell_sizes;
  /// Empty unless they are lengths.
  std::optional<double> metres_in_coordinate;
  /// What the sizes, or the lack of them, assume. Each is a clause that follows the grid's name.
  std::vector<std::string> guesses;
};

/// Cells that are in no file, and what to call them.
struct NamedSource {
  std::shared_ptr<TileSource> source;
  /// Stands for the file's name in messages.
  std::string origin;
  std::string dataset;
  /// Its dimensions are none, or one for each axis.
  Metadata metadata;
  /// In place of `source`.
  std::shared_ptr<const CallerArray> array;
};

/// A dataset of numbers in a file of any format, open for reading. The last two axes that its
/// slice leaves are the grid. Thread-safe.
class InputDataset {
 public:
  /// With no `dataset`, opens the file's only grid. `file` may be a pattern. Throws UsageError.
  explicit InputDataset(const std::filesystem::path& file, const std::string& dataset = {},
                        const InputOptions& options = {});
  InputDataset(std::shared_ptr<const InputFile> file, const std::string& dataset,
               const InputOptions& options = {});
  InputDataset(const NamedSource& source, const InputOptions& options);

  /// The same without its reader and cache, for all calls but those about its cells.
  InputDataset description() const;

  /// The most that decoding and caching chunks will take, for all of its sources together.
  std::int64_t cache_bytes() const;
  /// How many times a chunk has been decoded so far.
  std::int64_t chunks_decoded() const;

  /// The dataset's path in the file, from the root.
  const std::string& dataset() const;
  /// Its file and dataset, quoted for a message.
  const std::string& label() const;

  /// The file that was named, and any others that hold its cells or coordinates.
  std::vector<std::filesystem::path> files() const;

  /// The axes that the slice leaves, which are two or more unless it is a series.
  std::vector<std::int64_t> sides() const;
  bool is_series() const { return sides().size() == 1; }
  /// The last two of those.
  Shape shape() const;
  /// The product of the others.
  std::int64_t slice_count() const;
  ElementType stored_type() const;

  /// Whether CF attributes for missing or packed values are applied, so that the stored numbers are
  /// not simply its values.
  bool is_encoded() const;

  /// Whether NetCDF's default fill value marks missing cells. Read in its stored type, an integer
  /// keeps that value.
  bool has_default_fill() const;

  /// The type of its values, if they are stored integers that no attribute unpacks.
  std::optional<ElementType> integer_type() const;
  /// The first of the numbers in that type that mark missing cells.
  std::optional<long double> nodata() const;

  /// The file's chunks along the grid's two axes, or one cell if it has none.
  Shape chunk_shape() const;

  /// What was assumed in choosing and decoding it. With `type`, also what that type loses.
  std::vector<std::string> warnings(std::optional<ElementType> type) const;

  /// One 2D slice's values, with NaN where they are missing, in `type`. That is float32, float64,
  /// or, if the dataset is not encoded, its stored type. Slices are counted in row-major order.
  std::shared_ptr<TileSource> source(ElementType type, std::int64_t slice_index = 0) const;

  /// The same for `count` slices from `first`, or for all of them, one below another.
  std::shared_ptr<TileSource> stacked_source(ElementType type, std::int64_t first,
                                             std::int64_t count) const;
  std::shared_ptr<TileSource> stacked_source(ElementType type) const {
    return stacked_source(type, 0, slice_count());
  }

  /// The same for one volume of the last three axes. If it is one slice, each of `planes` is alike.
  std::shared_ptr<TileSource> volume_source(ElementType type, std::int64_t planes,
                                            std::int64_t index) const;

  /// What describes the values that source() gives. Whatever cannot be read is left out.
  Metadata metadata() const;

  /// These five may load PROJ. Only the last is for a series too.
  Ground ground() const;
  /// The signed metres upwards from one plane to the next: one value, or one for each plane. Empty
  /// unless the axis before the grid's has a coordinate of lengths.
  std::vector<double> plane_steps() const;
  /// The metres in one unit of its values, if the file says.
  std::optional<double> metres_in_value() const;
  /// A warning for a stencil that reads neighbours, if the last two axes do not look like a grid's.
  std::optional<std::string> axis_order_warning() const;
  /// This input in the order of `first`, if its coordinates are that one's flipped, transposed or
  /// rolled. Tells `warn` of that, and of any other mismatch.
  InputDataset lined_up_with(const InputDataset& first, const Warn& warn) const;

  enum class Along { x, y };
  /// Each cell's coordinate in the file's own units, as float32 or float64. Null if it has none.
  std::shared_ptr<TileSource> coordinate_source(Along along, ElementType type) const;

  /// As Ground::is_transposed.
  bool is_transposed() const;
  /// Whether either of the grid's axes has a coordinate.
  bool has_coordinates() const;

 private:
  struct Dataset;
  struct Turned;
  class Source;

  std::shared_ptr<const Dataset> dataset_;
  std::shared_ptr<CellReader> reader_;
  /// Null unless it has been turned to line up with another.
  std::shared_ptr<const Turned> turned_;
};

struct Provenance {
  /// A description().
  InputDataset input;
  /// Whether the grid began as that dataset's cells, and does not merely lie where those do.
  bool has_its_values = true;
};

/// Lists grids whether or not their cells can be read. `file` may be a pattern. Throws UsageError.
FileInfo describe_file(const std::filesystem::path& file);

}  // namespace chunkrun
