#include "geotiff/tiff_assembly.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>

#include "files/drafts.hpp"

namespace chunkrun {
namespace {

// Whether tiles that a TIFF leaves out would read as the array's background.
bool reads_as_background(const ArrayLayout& layout, std::optional<long double> nodata) {
  if (nodata.value_or(0) == 0) return layout.background == 0;
  // GDAL before 3.7 would give zeros for a negative byte.
  if (layout.type == ElementType::int8) return false;
  const long double background =
      number_at(reinterpret_cast<const std::byte*>(&layout.background), layout.type);
  return background == *nodata || (std::isnan(background) && std::isnan(*nodata));
}

// Few programs but GDAL read a TIFF that leaves tiles out, so it must save much.
bool is_mostly_background(const std::vector<HeapedArray*>& arrays) {
  std::int64_t absent = 0;
  std::int64_t all = 0;
  for (HeapedArray* array : arrays) {
    all += array->chunk_count();
    array->for_each_chunk([&](const Sides& origin) { absent += array->has(origin) ? 0 : 1; });
  }
  const ArrayLayout& layout = arrays.front()->layout();
  return absent > all / 2 &&
         absent > 64 * mebibyte / (product_of(layout.chunk) * size_of(layout.type));
}

bool has_nans(HeapedArray& array) {
  const ArrayLayout& layout = array.layout();
  const TiffLayout tiff = tiff_layout_of(layout);
  std::vector<std::byte> cells;
  std::vector<float> row(static_cast<std::size_t>(tiff.tile.cols));
  bool is_found = false;
  array.for_each_chunk([&](const Sides& origin) {
    if (is_found || !array.get_cells(origin, cells)) return;
    // The rest is padding.
    const Box box = Box::of(tiff.tile)
                        .moved({origin[origin.size() - 2], origin.back()})
                        .clipped(Box::of(tiff.grid));
    for (std::int64_t line = 0; line < box.rows() && !is_found; ++line) {
      convert_cells(cells.data() + line * tiff.tile.cols * size_of(layout.type), layout.type,
                    box.cols(), row.data());
      is_found = std::any_of(row.begin(), row.begin() + box.cols(),
                             [](float cell) { return std::isnan(cell); });
    }
  });
  return is_found;
}

// Zeros can be left out only of a file that declares no nodata, and one with no NaN needs none.
bool choose_sparse(const std::vector<HeapedArray*>& arrays, std::optional<long double>& nodata) {
  if (!is_mostly_background(arrays)) return false;
  if (nodata && std::isnan(*nodata) && std::ranges::all_of(arrays, [](HeapedArray* array) {
        return array->layout().background == 0 && !has_nans(*array);
      }))
    nodata.reset();
  return std::ranges::all_of(arrays, [&](const HeapedArray* array) {
    return reads_as_background(array->layout(), nodata);
  });
}

void fill_holes(HeapedArray& array) {
  if (array.layout().background == 0) return;
  const std::vector<std::byte> background = array.background_cells();
  array.for_each_chunk([&](const Sides& origin) {
    if (!array.has(origin)) array.put(origin, background);
  });
}

TileSupply tiles_of(const std::vector<HeapedArray*>& arrays, bool is_sparse) {
  std::vector<std::pair<HeapedArray*, Sides>> slices;
  for (HeapedArray* array : arrays) {
    const Sides leading(array->layout().sides.begin(), array->layout().sides.end() - 2);
    Sides slice(leading.size());
    do {
      slices.emplace_back(array, slice);
    } while (advance(slice, leading));
  }
  return [slices = std::move(slices), is_sparse](std::int64_t band, std::int64_t row,
                                                 std::int64_t col, std::vector<std::byte>& cells) {
    auto [array, origin] = slices[static_cast<std::size_t>(band)];
    origin.insert(origin.end(), {row, col});
    if (array->get_cells(origin, cells)) return true;
    if (!is_sparse) cells = array->background_cells();
    return !is_sparse;
  };
}

}  // namespace

TiffLayout tiff_layout_of(const ArrayLayout& array) {
  const std::size_t rows = array.sides.size() - 2;
  return {.grid = {array.sides[rows], array.sides.back()},
          .tile = {array.chunk[rows], array.chunk.back()},
          .band_count = product_of({array.sides.begin(), array.sides.end() - 2}),
          .type = array.type,
          .compression = array.compression};
}

void assemble_tiff(AtomicFile& file, ChunkHeap& heap, const std::vector<HeapedArray*>& arrays,
                   TiffDescription description, bool is_cog) {
  TiffLayout layout = tiff_layout_of(arrays.front()->layout());
  layout.band_count = std::ssize(description.bands);
  const bool is_sparse = choose_sparse(arrays, description.nodata);
  const std::string draft = gdal::name_for(file.draft());

  if (arrays.size() == 1 && arrays.front()->is_laid_out() && !is_sparse) {
    fill_holes(*arrays.front());
    heap.settle();
    describe_tiff(draft, description);
    if (is_cog) copy_as_cog(heap.leave_draft(), draft, layout, false);
  } else if (!is_cog) {
    heap.leave_draft();
    write_tiff(draft, layout, description, tiles_of(arrays, is_sparse));
  } else {
    // GDAL makes a COG only as a copy of another file.
    heap.leave_draft();
    const Descriptor stage = open_nameless(std::filesystem::path(draft).parent_path());
    require_written(stage.get() < 0 ? errno : 0, file.target());
    const std::string name = fmt::format("/proc/self/fd/{}", stage.get());
    TiffLayout quick = layout;
    quick.compression.level = 1;
    if (quick.compression.codec != Compression::Codec::none &&
        tiff_can_use(Compression::Codec::zstd))
      quick.compression.codec = Compression::Codec::zstd;
    write_tiff(name, quick, description, tiles_of(arrays, is_sparse));
    heap.release();
    copy_as_cog(name, draft, layout, is_sparse);
  }
  heap.release();
}

}  // namespace chunkrun
