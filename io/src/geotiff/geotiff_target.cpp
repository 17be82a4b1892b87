#include "geotiff/geotiff_target.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>
#include <list>

#include "files/drafts.hpp"
#include "geotiff/side_files.hpp"
#include "geotiff/tiff_assembly.hpp"

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

// Stored in each file as the metadata item `chunkrun_format`.
constexpr const char* geotiff_format = "1";
constexpr std::int64_t most_tiff_bands = 65535;
constexpr std::int64_t longest_tiff_side = std::numeric_limits<int>::max();

// A dataset that has been checked, whose slices will be some of the bands.
struct BandRun {
  std::string path;
  OutputOptions options;
  /// Null until it is created.
  std::shared_ptr<HeapedArray> array;
};

// A copy that is read raw keeps `_Unsigned`, which a TIFF says by its type.
ElementType meant_type(ElementType type, const Attributes& attributes) {
  if (lower_case(trimmed(text_in(attributes, "_Unsigned"))) != "true") return type;
  switch (type) {
    case ElementType::int8: return ElementType::uint8;
    case ElementType::int16: return ElementType::uint16;
    case ElementType::int32: return ElementType::uint32;
    case ElementType::int64: return ElementType::uint64;
    default: return type;
  }
}

// As a cell of that type would have it, so that the two compare equal.
std::optional<long double> nodata_in(const Attributes& attributes, ElementType type) {
  std::optional<long double> nodata = number_in(attributes, "_FillValue");
  if (!nodata) nodata = number_in(attributes, "missing_value");
  if (!nodata) return std::nullopt;
  if (type == ElementType::float32) return static_cast<float>(*nodata);
  const bool is_unsigned = is_integer(type) && name_of(type).starts_with('u');
  return is_unsigned && *nodata < 0
             ? *nodata + std::ldexp(1.0L, static_cast<int>(8 * size_of(type)))
             : *nodata;
}

// Empty for an integer whose nodata is chosen after its last cell.
std::optional<long double> nodata_in_advance(const OutputOptions& options) {
  const ElementType type = options.type.value_or(ElementType::float32);
  if (options.nodata) return options.nodata;
  if (const auto declared = nodata_in(options.metadata.attributes, type)) return declared;
  return is_integer(type) ? std::nullopt : std::optional<long double>(NAN);
}

// A bound near float32's extremes does not count: it only masks a nodata there, as GDAL does
// anyway.
bool has_valid_range(const Attributes& attributes) {
  return std::ranges::any_of(
      std::array{"valid_range", "valid_min", "valid_max"}, [&](const char* name) {
        return std::ranges::any_of(numbers_in(attributes, name),
                                   [](long double end) { return std::abs(end) < 3e38; });
      });
}

bool are_same_nodata(std::optional<long double> a, std::optional<long double> b) {
  return a == b || (a && b && std::isnan(*a) && std::isnan(*b));
}

std::optional<Shape> grid_in(const Metadata& metadata) {
  const std::vector<Dimension>& all = metadata.dimensions;
  return all.size() < 2 ? std::nullopt
                        : std::optional(Shape{all[all.size() - 2].size, all.back().size});
}

class GeotiffTarget final : public OutputTarget {
 public:
  GeotiffTarget(const fs::path& path, const TargetOptions& options)
      : name_(path),
        options_(options),
        file_(path, options.if_exists),
        heap_(file_, options.is_one_of_many) {
    const std::vector<fs::path> stale = side_files();
    if (stale.empty() || options.if_exists == IfExists::replace) return;
    throw UsageError(
        fmt::format("{} already exists, and GDAL would take it to describe the new {}. Remove it, "
                    "or ask to replace it.",
                    quote(stale.front().string()), quote(path.string())));
  }

  const fs::path& path() const override { return file_.target(); }
  const fs::path& draft_path() const override { return file_.draft_path(); }

  void check(const std::string& dataset, const OutputOptions& options) override {
    if (options.is_series)
      refuse(fmt::format("{} is a series, and a GeoTIFF holds only grids. Write NetCDF or Zarr",
                         quote(dataset)));
    check_cells(options);
    if (has_valid_range(options.metadata.attributes)) {
      options_.warn(
          fmt::format("{} is written without the valid range of {}, since a GeoTIFF has only a "
                      "nodata. Cells outside it will pass for valid, "
                      "unless the input is decoded and not read raw.",
                      quote(name_.string()), quote(dataset)));
    }
    Placement placement = placement_of(options.metadata, name_, options_.warn);
    const std::lock_guard lock(mutex_);
    if (runs_.empty()) {
      placement_ = std::move(placement);
    } else {
      check_beside_first(dataset, options, placement);
    }
    std::int64_t bands = std::min(product_of(options.leading_sides), max_grid_side);
    if (bands == 0)
      refuse(fmt::format("{} has no 2D slice, and a GeoTIFF needs a band. Write NetCDF or Zarr",
                         quote(dataset)));
    for (const BandRun& run : runs_) bands += product_of(run.options.leading_sides);
    if (bands > most_tiff_bands)
      refuse(
          fmt::format("it may come to {} bands, and a GeoTIFF has {} at most. Save fewer slices, "
                      "or write NetCDF or Zarr",
                      bands, most_tiff_bands));
    runs_.push_back({dataset, options});
  }

  // It depends on the grid alone, since the bands of a file share it. TIFF wants multiples of 16.
  Shape chunk_for(Shape grid, Shape /*tile*/, Shape /*usual*/) const override {
    check_grid(grid);
    const std::int64_t side = grid.cells() >= 1 << 24 ? 512 : 256;
    const auto along = [&](std::int64_t length) {
      return std::clamp<std::int64_t>(round_up(length, 16), 16, side);
    };
    return {along(grid.rows), along(grid.cols)};
  }

  // GDAL compresses the tiles at the end. Until then they are kept small in the quickest way.
  ChunkFilters filters_for(ElementType type, Compression compression) const override {
    return shuffled_filters(type, compression.codec == Compression::Codec::none
                                      ? compression
                                      : Compression{Compression::Codec::zstd, 1});
  }

  std::unique_ptr<ArrayTarget> create(const ArrayLayout& given) override {
    const std::lock_guard lock(mutex_);
    BandRun& run = *std::ranges::find(runs_, given.path, &BandRun::path);
    ArrayLayout layout = given;
    layout.type = meant_type(layout.type, run.options.metadata.attributes);
    ChunkFilters filters = filters_for(layout.type, layout.compression);
    // With nothing left to settle, the chunks go straight to their places in the TIFF.
    std::vector<std::int64_t> offsets;
    if (runs_.size() == 1 && !run.array && !layout.growing_axis && filters.empty())
      through_gdal(
          [&] { offsets = lay_out_tiff(gdal::name_for(file_.draft()), tiff_layout_of(layout)); });
    run.array = std::make_shared<HeapedArray>(heap_, std::move(layout), std::move(filters),
                                              std::move(offsets));
    return std::make_unique<Array>(*this, run.array);
  }

  void finish(const OutputNames& names, const Attributes& file_attributes) override {
    const std::lock_guard lock(mutex_);
    if (runs_.empty())
      throw IoError(cannot_write(name_, "it has no dataset, and a GeoTIFF needs a band"));
    TiffDescription description{placement_, {{"chunkrun_format", geotiff_format}}};
    add_tags(description.tags, file_attributes);
    std::vector<HeapedArray*> arrays;
    for (const BandRun& run : runs_) {
      const ArrayLayout& layout = arrays.emplace_back(run.array.get())->layout();
      if (product_of(layout.sides) == 0)
        throw IoError(cannot_write(
            name_,
            fmt::format("the run ended before {} had any cells, and a GeoTIFF cannot be empty",
                        quote(run.path))));
      const auto named = std::ranges::find(names.datasets, run.path, &OutputNames::OfDataset::path);
      const std::optional<long double> nodata = nodata_in(named->attributes, layout.type);
      if (arrays.size() == 1) description.nodata = nodata;
      const TiffLayout first = tiff_layout_of(arrays.front()->layout());
      if (tiff_layout_of(layout).grid != first.grid || layout.type != first.type ||
          !are_same_nodata(nodata, description.nodata))
        throw IoError(cannot_write(
            name_,
            "its datasets differ in shape, type or nodata, and the bands of a GeoTIFF cannot"));
      for (BandLabel& label :
           band_labels_of(run.path, run.options.metadata,
                          {layout.sides.begin(), layout.sides.end() - 2}, runs_.size() > 1))
        description.bands.push_back(std::move(label));
    }
    through_gdal([&] {
      assemble_tiff(file_, heap_, arrays, std::move(description), options_.format == Format::cog);
    });
  }

  // The old side files go first, so that they never describe the new cells.
  void commit() override {
    if (const std::vector<fs::path> stale = side_files();
        !stale.empty() && options_.if_exists == IfExists::replace) {
      require_written(sync_path(file_.draft()), name_);
      for (const fs::path& side_file : stale) {
        if (unlink(side_file.c_str()) != 0 && errno != ENOENT)
          throw IoError(
              cannot_write(name_, fmt::format("the old {} cannot be removed: {}",
                                              quote(side_file.string()), describe_errno(errno))));
      }
    }
    file_.commit();
  }

 private:
  class Array final : public ArrayTarget {
   public:
    Array(GeotiffTarget& target, std::shared_ptr<HeapedArray> chunks)
        : target_(target), chunks_(std::move(chunks)) {}

    void resize(const Sides& sides) override { chunks_->resize(sides); }
    void put_chunk(const Sides& origin, std::span<const std::byte> bytes) override {
      chunks_->put(origin, bytes);
    }
    void get_chunk(const Sides& origin, std::vector<std::byte>& bytes) override {
      chunks_->get(origin, bytes);
    }
    std::unique_ptr<ArrayTarget> replace(const ArrayLayout& layout) override {
      return target_.create(layout);
    }
    void close() override {}

   private:
    GeotiffTarget& target_;
    std::shared_ptr<HeapedArray> chunks_;
  };

  // GDAL looks beside the name that it is given, which may be a link.
  std::vector<fs::path> side_files() const {
    std::vector<fs::path> files = side_files_of(name_);
    for (fs::path& other : name_ == path() ? std::vector<fs::path>{} : side_files_of(path()))
      files.push_back(std::move(other));
    return files;
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    throw UsageError(cannot_write(name_, reason));
  }

  void through_gdal(const std::function<void()>& work) const {
    try {
      work();
    } catch (const gdal::Failure& failure) {
      throw IoError(cannot_write(name_, failure.what()));
    }
  }

  void check_grid(Shape grid) const {
    if (std::max(grid.rows, grid.cols) <= longest_tiff_side) return;
    refuse(fmt::format(
        "it may come to {}x{} cells, and a GeoTIFF's sides are under 2^31. Write NetCDF or Zarr",
        grid.rows, grid.cols));
  }

  void check_cells(const OutputOptions& options) const {
    check_grid(grid_in(options.metadata).value_or(Shape{}));
    const gdal::Session gdal;
    const std::string version = gdal->version_info("RELEASE_NAME");
    if (options.type && gdal->code_of(*options.type) == 0)
      refuse(fmt::format("GDAL {} has no {}, which came with 3.5. Choose another type", version,
                         name_of(*options.type)));
    if (!tiff_can_use(options.compression.codec))
      refuse(fmt::format("this GDAL {} was built without zstd. Compress with gzip", version));
    if (options_.format == Format::cog && gdal->driver_named("COG") == nullptr)
      refuse(fmt::format("this GDAL {} has no COG driver", version));
  }

  void check_beside_first(const std::string& dataset, const OutputOptions& options,
                          const Placement& placement) const {
    const OutputOptions& first = runs_.front().options;
    const auto refuse_both = [&](std::string_view difference, std::string_view remedy) {
      refuse(fmt::format("{} and {} {}, and the bands of a GeoTIFF cannot. {}",
                         quote(runs_.front().path), quote(dataset), difference, remedy));
    };
    const std::optional<Shape> grid = grid_in(options.metadata);
    const std::optional<Shape> first_grid = grid_in(first.metadata);
    if (grid && first_grid && grid != first_grid)
      refuse_both("differ in shape", "Give each a file");
    if (options.type != first.type)
      refuse_both("differ in type", "Give them one type, or each a file");
    if (options.compression != first.compression)
      refuse_both("differ in compression", "Give each a file");
    if (!nodata_in_advance(options) ||
        !are_same_nodata(nodata_in_advance(options), nodata_in_advance(first)))
      refuse_both("may differ in nodata", "Give them one nodata value, or each a file");
    const Shape size = grid.value_or(Shape{1, 1});
    if (placement.transform && placement_.transform &&
        !placement_.transform->agrees_with(*placement.transform, size.rows, size.cols))
      refuse_both("lie in different places", "Give each a file");
  }

  fs::path name_;
  TargetOptions options_;
  AtomicFile file_;
  ChunkHeap heap_;
  std::mutex mutex_;
  std::list<BandRun> runs_;
  Placement placement_;
};

}  // namespace

std::unique_ptr<OutputTarget> create_geotiff_target(const fs::path& path,
                                                    const TargetOptions& options) {
  gdal::Library::require(fmt::format("{} is to be a GeoTIFF", quote(path.string())));
  return std::make_unique<GeotiffTarget>(path, options);
}

}  // namespace chunkrun
