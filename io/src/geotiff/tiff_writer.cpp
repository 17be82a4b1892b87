#include "geotiff/tiff_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>

#include "files/bulk_writer.hpp"
#include "gdal/tiff_blocks.hpp"

namespace chunkrun {
namespace {

using CreationOptions = std::vector<std::string>;

// All must be in the file itself, or fail. GDAL would otherwise put the rest in a side file.
void keep_to_one_file(const gdal::Session& gdal) {
  gdal->set_thread_option("GDAL_PAM_ENABLED", "NO");
  gdal->set_thread_option("GDAL_DISABLE_READDIR_ON_OPEN", "EMPTY_DIR");
  // GDAL's check of free space would count a sparse file's holes.
  gdal->set_thread_option("CHECK_DISK_FREE_SPACE", "NO");
  // Tiles are filled in the host's byte order, whatever the environment asks for.
  gdal->set_thread_option("GDAL_TIFF_ENDIANNESS", "NATIVE");
}

gdal::Dataset open_tiff(const gdal::Session& gdal, const std::string& file, unsigned flags = 0) {
  return gdal::adopt(
      gdal, gdal->open(file.c_str(), flags | gdal::as_raster | gdal::with_reasons | gdal::hashed,
                       gdal::list_of({"GTiff"}).data(), nullptr, nullptr));
}

// The COG driver has names of its own for two of them.
void add_compression(CreationOptions& options, const TiffLayout& layout, bool is_cog) {
  if (layout.compression.codec == Compression::Codec::none) {
    options.emplace_back("COMPRESS=NONE");
    // Overviews add a third, which GDAL leaves out of its exact test.
    options.emplace_back(is_cog ? "BIGTIFF=IF_SAFER" : "BIGTIFF=IF_NEEDED");
    return;
  }
  const bool is_gzip = layout.compression.codec == Compression::Codec::gzip;
  options.insert(options.end(), {is_gzip ? "COMPRESS=DEFLATE" : "COMPRESS=ZSTD", "BIGTIFF=IF_SAFER",
                                 fmt::format("{}={}",
                                             is_cog    ? "LEVEL"
                                             : is_gzip ? "ZLEVEL"
                                                       : "ZSTD_LEVEL",
                                             std::max(layout.compression.level, 1)),
                                 fmt::format("NUM_THREADS={}", std::min(host_core_count(), 16))});
  // Before 4.4, libtiff has no predictor for integers of 64 bits.
  if (is_integer(layout.type) && size_of(layout.type) == 8) return;
  options.emplace_back(is_cog                    ? "PREDICTOR=YES"
                       : is_integer(layout.type) ? "PREDICTOR=2"
                                                 : "PREDICTOR=3");
}

gdal::Dataset create_tiff(const gdal::Session& gdal, const std::string& file,
                          const TiffLayout& layout, CreationOptions options = {}) {
  // GDAL would take three bands of bytes for colours, and a fourth for their mask.
  options.insert(options.end(), {"TILED=YES", "INTERLEAVE=BAND", "PHOTOMETRIC=MINISBLACK",
                                 fmt::format("BLOCKXSIZE={}", layout.tile.cols),
                                 fmt::format("BLOCKYSIZE={}", layout.tile.rows)});
  add_compression(options, layout, false);
  const int code = gdal->code_of(layout.type);
  if (layout.type == ElementType::float16) options.emplace_back("NBITS=16");
  if (layout.type == ElementType::int8 && code == gdal->code_of(ElementType::uint8))
    options.emplace_back("PIXELTYPE=SIGNEDBYTE");
  return gdal::adopt(
      gdal, gdal->create(gdal->driver_named("GTiff"), file.c_str(),
                         static_cast<int>(layout.grid.cols), static_cast<int>(layout.grid.rows),
                         static_cast<int>(layout.band_count), code, gdal::list_of(options).data()));
}

constexpr const char* padding_tag = "chunkrun_padding";

// The tiles follow the metadata, so a tag of that length moves them. Returns where they start.
std::int64_t lay_out_padded(const gdal::Session& gdal, const std::string& file,
                            const TiffLayout& layout, std::int64_t padding) {
  // GDAL would remove an earlier TIFF, and its permissions with it.
  if (truncate(file.c_str(), 0) != 0) throw gdal::Failure(describe_errno(errno));
  gdal::Dataset dataset = create_tiff(gdal, file, layout);
  gdal.check(gdal->set_item(dataset.get(), padding_tag,
                            std::string(static_cast<std::size_t>(padding), '-').c_str(), nullptr));
  // Closing a file that has no nodata gives each unwritten tile a place, by lengthening the file.
  gdal::close(gdal, std::move(dataset));
  dataset = open_tiff(gdal, file);
  return gdal::place_of_block(gdal, gdal->band(dataset.get(), 1), 0, 0).offset;
}

void set_tags(const gdal::Session& gdal, gdal::Handle object, const TiffTags& tags) {
  for (const auto& [name, value] : tags)
    gdal.check(gdal->set_item(object, name.c_str(), value.c_str(), nullptr));
}

void set_nodata(const gdal::Session& gdal, gdal::Handle band, long double nodata) {
  const std::optional<ElementType> type = gdal->type_of(band);
  gdal.check(type == ElementType::int64
                 ? gdal->set_int64_nodata(band, static_cast<std::int64_t>(nodata))
             : type == ElementType::uint64
                 ? gdal->set_uint64_nodata(band, static_cast<std::uint64_t>(nodata))
                 : gdal->set_nodata(band, static_cast<double>(nodata)));
}

void set_palette(const gdal::Session& gdal, gdal::Handle band,
                 std::span<const std::uint8_t> parts) {
  const std::unique_ptr<void, void (*)(gdal::Handle)> palette(gdal->new_palette(gdal::rgb_palette),
                                                              gdal->free_palette);
  for (std::size_t index = 0; index < std::min<std::size_t>(parts.size() / 4, 256); ++index) {
    gdal::Colour colour{};
    std::ranges::copy(parts.subspan(4 * index, 4), colour.parts);
    gdal->set_colour(palette.get(), static_cast<int>(index), &colour);
  }
  gdal.check(gdal->set_palette(band, palette.get()));
}

// So that a picture is shown in its colours again.
void set_colours(const gdal::Session& gdal, gdal::Handle dataset,
                 const std::vector<BandLabel>& bands) {
  const gdal::Handle first = gdal->band(dataset, 1);
  const std::optional<ElementType> type = gdal->type_of(first);
  if (type != ElementType::uint8 && type != ElementType::uint16) return;
  if (bands.size() == 1 && !bands[0].palette.empty()) set_palette(gdal, first, bands[0].palette);
  constexpr std::array colours{"red", "green", "blue"};
  if (bands.size() < 3 ||
      !std::ranges::equal(colours, std::span(bands).first(3), {}, {}, &BandLabel::description))
    return;
  for (const int role : {gdal::red, gdal::green, gdal::blue})
    gdal.check(gdal->set_colour_role(gdal->band(dataset, 1 + role - gdal::red), role));
}

void describe(const gdal::Session& gdal, gdal::Handle dataset, const TiffDescription& description) {
  set_tags(gdal, dataset, description.tags);
  if (const std::optional<GeoTransform>& transform = description.placement.transform) {
    std::array terms{transform->x, transform->x_by_col, transform->x_by_row,
                     transform->y, transform->y_by_col, transform->y_by_row};
    gdal.check(gdal->set_transform(dataset, terms.data()));
  }
  if (const std::string& wkt = description.placement.wkt; !wkt.empty())
    gdal.check(gdal->set_system(dataset, wkt.c_str()));
  int number = 0;
  for (const BandLabel& label : description.bands) {
    const gdal::Handle band = gdal->band(dataset, ++number);
    if (description.nodata) set_nodata(gdal, band, *description.nodata);
    if (!label.description.empty()) gdal->set_description(band, label.description.c_str());
    if (!label.units.empty()) gdal.check(gdal->set_units(band, label.units.c_str()));
    if (label.scale != 1 || label.offset != 0) {
      gdal.check(gdal->set_scale(band, label.scale));
      gdal.check(gdal->set_offset(band, label.offset));
    }
    set_tags(gdal, band, label.tags);
  }
  set_colours(gdal, dataset, description.bands);
}

}  // namespace

// Only a trial tells, since each GDAL knows more ways to store one than the last.
std::optional<std::string> why_tiff_loses_system(const std::string& wkt) {
  const gdal::Session gdal;
  keep_to_one_file(gdal);
  const std::string file = fmt::format("/vsimem/chunkrun-{}.tif", fmt::ptr(&gdal));
  const std::unique_ptr<const char, int (*)(const char*)> removal(file.c_str(), gdal->unlink);
  try {
    gdal::Dataset trial = create_tiff(gdal, file, {.grid = {1, 1}, .tile = {16, 16}});
    gdal.check(gdal->set_system(trial.get(), wkt.c_str()));
    gdal::close(gdal, std::move(trial));
    if (gdal->system(open_tiff(gdal, file).get()) != nullptr) return std::nullopt;
  } catch (const gdal::Failure& failure) {
    return fmt::format("a GeoTIFF cannot hold one of that kind ({})", failure.what());
  }
  return gdal.proj_error() ? fmt::format("GDAL fails on it ({})", printable(*gdal.proj_error()))
                           : "a GeoTIFF cannot hold one of that kind";
}

bool tiff_can_use(Compression::Codec codec) {
  const gdal::Session gdal;
  const std::string options =
      gdal::text_of(gdal->item(gdal->driver_named("GTiff"), "DMD_CREATIONOPTIONLIST", nullptr));
  return codec != Compression::Codec::zstd || options.find(">ZSTD<") != std::string::npos;
}

std::vector<std::int64_t> lay_out_tiff(const std::string& file, const TiffLayout& layout) {
  const gdal::Session gdal;
  keep_to_one_file(gdal);
  const std::int64_t bytes = product_of({round_up(layout.grid.rows, layout.tile.rows),
                                         round_up(layout.grid.cols, layout.tile.cols),
                                         layout.band_count, size_of(layout.type)});
  const std::int64_t start = lay_out_padded(gdal, file, layout, 1);
  // Tiles that start on pages can bypass the page cache.
  constexpr std::int64_t worth_aligning = 64 * mebibyte;
  if (bytes >= worth_aligning)
    lay_out_padded(gdal, file, layout, 1 + round_up(start, BulkWriter::page) - start);
  const gdal::Dataset dataset = open_tiff(gdal, file);
  std::vector<std::int64_t> offsets;
  for (int number = 1; number <= layout.band_count; ++number) {
    const gdal::Handle band = gdal->band(dataset.get(), number);
    for (std::int64_t row = 0; row < ceil_div(layout.grid.rows, layout.tile.rows); ++row) {
      for (std::int64_t col = 0; col < ceil_div(layout.grid.cols, layout.tile.cols); ++col) {
        const gdal::BlockPlace place = gdal::place_of_block(gdal, band, row, col);
        gdal.check();
        if (place.size != layout.tile.cells() * size_of(layout.type))
          throw gdal::Failure("GDAL left no room for a tile");
        offsets.push_back(place.offset);
      }
    }
  }
  return offsets;
}

void describe_tiff(const std::string& file, const TiffDescription& description) {
  const gdal::Session gdal;
  keep_to_one_file(gdal);
  gdal::Dataset dataset = open_tiff(gdal, file, gdal::for_update);
  gdal.check(gdal->set_item(dataset.get(), padding_tag, nullptr, nullptr));
  describe(gdal, dataset.get(), description);
  gdal::close(gdal, std::move(dataset));
}

void write_tiff(const std::string& file, const TiffLayout& layout,
                const TiffDescription& description, const TileSupply& supply) {
  const gdal::Session gdal;
  keep_to_one_file(gdal);
  // With both options, the file has just the tiles that are written.
  gdal::Dataset dataset =
      create_tiff(gdal, file, layout, {"SPARSE_OK=YES", "@WRITE_EMPTY_TILES_SYNCHRONOUSLY=YES"});
  describe(gdal, dataset.get(), description);
  std::vector<std::byte> cells;
  // Before 3.11, GDAL takes float16 as float32.
  const bool widens =
      gdal->type_bytes(gdal->band_type(gdal->band(dataset.get(), 1))) > size_of(layout.type);
  std::vector<float> widened(widens ? static_cast<std::size_t>(layout.tile.cells()) : 0);
  for (int number = 1; number <= layout.band_count; ++number) {
    const gdal::Handle band = gdal->band(dataset.get(), number);
    for (std::int64_t row = 0; row < layout.grid.rows; row += layout.tile.rows) {
      for (std::int64_t col = 0; col < layout.grid.cols; col += layout.tile.cols) {
        if (!supply(number - 1, row, col, cells)) continue;
        if (widens) convert_cells(cells.data(), layout.type, std::ssize(widened), widened.data());
        gdal.check(gdal->write_block(band, static_cast<int>(col / layout.tile.cols),
                                     static_cast<int>(row / layout.tile.rows),
                                     !widens ? static_cast<void*>(cells.data()) : widened.data()));
      }
    }
  }
  gdal::close(gdal, std::move(dataset));
}

void copy_as_cog(const std::string& from, const std::string& to, const TiffLayout& layout,
                 bool is_sparse) {
  const gdal::Session gdal;
  keep_to_one_file(gdal);
  // Each of its tiles holds all the bands.
  std::int64_t side = 512;
  const auto tile_bytes = [&] {
    return side * side * layout.band_count * std::max<std::int64_t>(size_of(layout.type), 4);
  };
  while (side > 128 && tile_bytes() > 4 * mebibyte) side /= 2;
  gdal->allow_cache(std::max(32 * mebibyte, 8 * tile_bytes()));
  // The overviews wait in a file of their own, which GDAL would compress with much effort.
  if (layout.compression.codec == Compression::Codec::none)
    gdal->set_thread_option("COG_TMP_COMPRESSION", "NONE");
  gdal->set_thread_option("ZSTD_LEVEL_OVERVIEW", "1");
  // The mean of integers could be the nodata, or a class that is not there.
  CreationOptions options{fmt::format("BLOCKSIZE={}", side),
                          is_integer(layout.type) ? "RESAMPLING=NEAREST" : "RESAMPLING=AVERAGE",
                          is_sparse ? "SPARSE_OK=YES" : "SPARSE_OK=NO"};
  add_compression(options, layout, true);
  const gdal::Dataset source = open_tiff(gdal, from);
  gdal::close(gdal, gdal::adopt(gdal, gdal->create_copy(
                                          gdal->driver_named("COG"), to.c_str(), source.get(), 0,
                                          gdal::list_of(options).data(), nullptr, nullptr)));
}

}  // namespace chunkrun
