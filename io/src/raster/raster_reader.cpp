#include "raster/raster_reader.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>
#include <cstring>

#include "cf/cf_decoding.hpp"
#include "chunks/chunk_readers.hpp"
#include "raster/block_table.hpp"
#include "raster/handle_pool.hpp"

namespace chunkrun {
namespace {

// The others are decoded from the top, or whole, so each further handle would repeat the work.
constexpr std::array random_access_drivers{"GTiff", "VRT",  "HFA",     "ENVI",        "EHdr",
                                           "GPKG",  "SAGA", "SRTMHGT", "JP2OpenJPEG", "RRASTER"};

// The cells of a raster in chunks of ours, which are whole numbers of its blocks.
class RasterChunks : public ChunkStore {
 public:
  RasterChunks(const BandStack& stack, std::optional<BlockTable> table, std::int64_t bands_in_chunk,
               Shape grid_chunk)
      : stack_(stack),
        table_(std::move(table)),
        bands_in_chunk_(bands_in_chunk),
        grid_chunk_(grid_chunk) {
    type = stack.type;
    sides = stack.with_bands(std::ssize(stack.bands), stack.raster->shape);
    chunk = stack.with_bands(bands_in_chunk, grid_chunk);
    // A block that a TIFF leaves out holds its nodata, or else zeros.
    for (const Attribute& attribute : stack.encoding) {
      const std::vector<std::byte>& bytes = std::get<Numbers>(attribute.value).bytes;
      if (attribute.name == "_FillValue") std::memcpy(&fill, bytes.data(), bytes.size());
    }
  }

  bool is_written(const Sides& origin) const override {
    return !table_ || stack_.is_decoded || table_->has_any(band_of(origin), box_of(origin));
  }

 protected:
  static std::int64_t band_of(const Sides& origin) { return origin.size() == 3 ? origin[0] : 0; }

  Box box_of(const Sides& origin) const {
    return Box::of(grid_chunk_)
        .moved({origin[origin.size() - 2], origin.back()})
        .clipped(Box::of(stack_.raster->shape));
  }

  const BandStack& stack() const { return stack_; }
  const BlockTable& table() const { return table_.value(); }
  std::int64_t bands_in_chunk() const { return bands_in_chunk_; }
  Shape grid_chunk() const { return grid_chunk_; }

 private:
  BandStack stack_;
  std::optional<BlockTable> table_;
  std::int64_t bands_in_chunk_;
  Shape grid_chunk_;
};

// An uncompressed TIFF, whose cells go from the file straight to their tiles.
class BareTiffBlocks final : public RasterChunks {
 public:
  BareTiffBlocks(const BandStack& stack, BlockTable blocks)
      : RasterChunks(stack, std::move(blocks), 1, stack.raster->block) {
    Descriptor file(open(stack.raster->path.c_str(), O_RDONLY | O_CLOEXEC));
    char order = 0;
    if (const int code = file.get() < 0 ? errno : move_all(pread, file, &order, 1, 0); code != 0)
      throw gdal::Failure(describe_errno(code));
    is_swapped = (order == 'M') != (std::endian::native == std::endian::big);
    file_ = std::make_shared<CellFile>(std::move(file), size_of(type));
  }

  std::optional<Address> address_of(const Sides& origin) const override {
    const std::int64_t offset =
        table().offset_of(band_of(origin), origin[origin.size() - 2], origin.back());
    return offset == 0 ? std::nullopt : std::optional(Address{file_, offset});
  }

  void load(const Sides& origin, ByteBuffer& /*spare*/, DecodedChunk& result) const override {
    const std::int64_t row_bytes = grid_chunk().cols * size_of(type);
    result.bytes.resize(static_cast<std::size_t>(grid_chunk().rows * row_bytes));
    file_->read_bytes(address_of(origin).value().offset, box_of(origin).rows() * row_bytes,
                      result.bytes.data());
  }

 private:
  std::shared_ptr<const CellFile> file_;
};

class GdalChunks final : public RasterChunks {
 public:
  GdalChunks(const BandStack& stack, std::optional<BlockTable> blocks, std::int64_t bands_in_chunk,
             Shape grid_chunk, std::unique_ptr<HandlePool> handles)
      : RasterChunks(stack, std::move(blocks), bands_in_chunk, grid_chunk),
        handles_(std::move(handles)) {}

  void load(const Sides& origin, ByteBuffer& spare, DecodedChunk& result) const override {
    const Box box = box_of(origin);
    const std::int64_t plane_bytes = grid_chunk().cells() * size_of(type);
    result.bytes.resize(static_cast<std::size_t>(bands_in_chunk() * plane_bytes));
    const auto later = std::span(stack().bands).subspan(static_cast<std::size_t>(band_of(origin)));
    const auto bands =
        later.first(std::min(later.size(), static_cast<std::size_t>(bands_in_chunk())));
    try {
      handles_->use(
          band_of(origin) * stack().raster->shape.rows + box.top,
          [&](const gdal::Session& gdal, gdal::Handle dataset) {
            std::byte* plane = result.bytes.data();
            if (!stack().is_decoded) read_bands(gdal, dataset, bands, box, plane);
            for (std::size_t index = 0; stack().is_decoded && index < bands.size();
                 ++index, plane += plane_bytes) {
              if (type == ElementType::float32) {
                decode(gdal, dataset, bands[index], box, spare, reinterpret_cast<float*>(plane));
              } else {
                decode(gdal, dataset, bands[index], box, spare, reinterpret_cast<double*>(plane));
              }
            }
            // GDAL's copies are of no more use, unless they are blocks of a mosaic's sources.
            if (stack().raster->sources.driver == "VRT") return;
            for (const RasterBand& band : bands)
              gdal->drop_blocks(gdal->band(dataset, band.number));
          });
    } catch (const gdal::Failure& failure) {
      if (stack().raster->sources.files.empty() || failure.file().empty())
        throw ReadFailure(failure.what());
      throw ReadFailure(fmt::format("in {}, {}", quote(failure.file()), failure.what()));
    }
  }

 private:
  void read_bands(const gdal::Session& gdal, gdal::Handle dataset,
                  std::span<const RasterBand> bands, const Box& box, std::byte* cells) const {
    std::vector<int> numbers;
    for (const RasterBand& band : bands) numbers.push_back(band.number);
    const ElementType stored = bands.front().type;
    const auto rows = static_cast<int>(box.rows());
    const auto cols = static_cast<int>(box.cols());
    const std::int64_t cell = size_of(stored);
    gdal.check(gdal->move_bands(
        dataset, gdal::for_reading, static_cast<int>(box.left), static_cast<int>(box.top), cols,
        rows, cells, cols, rows, gdal->code_of(stored), static_cast<int>(numbers.size()),
        numbers.data(), cell, grid_chunk().cols * cell, grid_chunk().cells() * cell, nullptr));
  }

  template <class Real>
  void decode(const gdal::Session& gdal, gdal::Handle dataset, const RasterBand& band,
              const Box& box, ByteBuffer& spare, Real* values) const {
    const std::int64_t pitch = grid_chunk().cols;
    const std::int64_t count = box.rows() * pitch;
    spare.resize(static_cast<std::size_t>(count * size_of(band.type)));
    if (box.cols() < pitch) std::ranges::fill(spare.bytes(), std::byte{});
    read_bands(gdal, dataset, {&band, 1}, box, spare.data());
    CfDecoding(band.encoding, band.type).decode(spare.data(), count, values);
    if (!band.has_mask) return;
    const gdal::Handle mask = gdal->mask(gdal->band(dataset, band.number));
    const auto rows = static_cast<int>(box.rows());
    const auto cols = static_cast<int>(box.cols());
    gdal.check(gdal->move_band(mask, gdal::for_reading, static_cast<int>(box.left),
                               static_cast<int>(box.top), cols, rows, spare.data(), cols, rows,
                               gdal->code_of(ElementType::uint8), 1, pitch, nullptr));
    const std::byte* const is_valid = spare.data();
    for (std::int64_t i = 0; i < count; ++i)
      values[i] = is_valid[i] == std::byte{} ? std::numeric_limits<Real>::quiet_NaN() : values[i];
  }

  std::unique_ptr<HandlePool> handles_;
};

// Adds what GDAL and the table take to what the cache does.
class RasterReader final : public CellReader {
 public:
  RasterReader(std::unique_ptr<CellReader> chunks, std::int64_t other_bytes)
      : chunks_(std::move(chunks)), other_bytes_(other_bytes) {}

  void read(const Selection& selection, std::byte* cells) override {
    chunks_->read(selection, cells);
  }
  bool is_unwritten(const Selection& selection) const override {
    return chunks_->is_unwritten(selection);
  }
  void use_scratch(const std::filesystem::path& folder, const Warn& warn) override {
    chunks_->use_scratch(folder, warn);
  }
  std::int64_t cache_bytes() const override { return chunks_->cache_bytes() + other_bytes_; }
  std::int64_t chunks_decoded() const override { return chunks_->chunks_decoded(); }

 private:
  std::unique_ptr<CellReader> chunks_;
  std::int64_t other_bytes_;
};

// Whole blocks, up to about that many cells.
Shape whole_blocks(const Raster& raster, std::int64_t cells) {
  const auto grown = [](std::int64_t block, std::int64_t wanted, std::int64_t side) {
    return std::min(side, block * std::max<std::int64_t>(wanted / block, 1));
  };
  const auto square = static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::sqrt(static_cast<double>(cells)))));
  const std::int64_t cols = grown(raster.block.cols, square, raster.shape.cols);
  return {grown(raster.block.rows, cells / cols, raster.shape.rows), cols};
}

std::unique_ptr<CellReader> read_through_gdal(const BandStack& stack,
                                              std::optional<BlockTable> table,
                                              std::unique_ptr<HandlePool> handles,
                                              const Selection& wanted,
                                              std::int64_t most_cache_bytes) {
  const Raster& raster = *stack.raster;
  const std::int64_t cell_bytes = size_of(stack.type);
  const std::int64_t block_bytes = stack.block_bytes();
  constexpr std::int64_t under_any_budget = 64 * mebibyte;
  if (block_bytes > std::max(most_cache_bytes, under_any_budget)) {
    throw UsageError(fmt::format(
        "{} is stored in blocks of {}x{} cells, which are too large to decode in {} MiB. The "
        "inputs "
        "share a quarter of the host's budget for that, up to 2 GiB. Give it smaller ones with "
        "'gdal_translate -co TILED=YES IN OUT.tif'.",
        quote(raster.path.string()), raster.block.rows, raster.block.cols,
        std::max(most_cache_bytes, under_any_budget) / mebibyte));
  }
  const bool is_mosaic = raster.sources.driver == "VRT";
  const bool is_random_access =
      contains(random_access_drivers, raster.sources.driver) &&
      (raster.sources.driver != "GTiff" || table || raster.block.rows > 1);
  // Bands that are decoded together are kept together, unless they are as few as a picture's.
  const std::int64_t bands_in_chunk =
      raster.is_interleaved && wanted.size() == 3 && wanted[0].count > 4 ? std::ssize(stack.bands)
                                                                         : 1;
  const std::int64_t chunk_bytes = !is_random_access ? std::min(most_cache_bytes / 8, 64 * mebibyte)
                                   : is_mosaic       ? std::min(most_cache_bytes / 32, 4 * mebibyte)
                                                     : 256 * kibibyte;
  const Shape chunk =
      whole_blocks(raster, std::max<std::int64_t>(chunk_bytes / (bands_in_chunk * cell_bytes), 1));

  // A handle holds a block as it is stored, as it is decoded, and in GDAL's cache.
  const std::int64_t table_bytes = table ? table->bytes() : 0;
  const std::int64_t handle_bytes = 3 * block_bytes + 2 * table_bytes + 256 * kibibyte;
  const std::int64_t most_handles =
      is_random_access && !raster.sources.needs_lock ? std::min(host_core_count(), 16) : 1;
  const std::int64_t handle_count =
      std::clamp<std::int64_t>(most_cache_bytes / 4 / handle_bytes, 1, most_handles);
  handles->allow(handle_count);
  const std::int64_t source_bytes =
      is_mosaic ? std::min(most_cache_bytes / 3, handle_count * 32 * mebibyte) : 0;
  gdal::Session()->allow_cache(source_bytes);

  const std::int64_t other_bytes =
      std::min(table_bytes + handle_count * handle_bytes + source_bytes, most_cache_bytes * 2 / 3);
  auto chunks = std::make_unique<GdalChunks>(stack, std::move(table), bands_in_chunk, chunk,
                                             std::move(handles));
  return std::make_unique<RasterReader>(
      cached_chunk_reader(std::move(chunks), wanted, most_cache_bytes - other_bytes), other_bytes);
}

std::unique_ptr<CellReader> unguarded_reader(const BandStack& stack, const Selection& wanted,
                                             std::int64_t most_cache_bytes) {
  const AxisRange& rows = wanted[wanted.size() - 2];
  const AxisRange& cols = wanted.back();
  auto handles = std::make_unique<HandlePool>(stack.raster);
  std::optional<BlockTable> table;
  handles->use(0, [&](const gdal::Session& /*gdal*/, gdal::Handle dataset) {
    table = BlockTable::of(
        stack, dataset, wanted.size() == 3 ? wanted[0] : AxisRange{0, 1},
        {rows.start, cols.start, rows.at(rows.count - 1) + 1, cols.at(cols.count - 1) + 1});
  });
  if (!table || !table->is_plain())
    return read_through_gdal(stack, std::move(table), std::move(handles), wanted, most_cache_bytes);

  const std::int64_t table_bytes = table->bytes();
  auto blocks = std::make_unique<BareTiffBlocks>(stack, std::move(*table));
  const bool reads_parts =
      is_better_read_in_parts(blocks->chunk, stack.block_bytes(), most_cache_bytes);
  return std::make_unique<RasterReader>(
      reads_parts ? plain_chunk_reader(std::move(blocks))
                  : cached_chunk_reader(std::move(blocks), wanted, most_cache_bytes),
      table_bytes);
}

}  // namespace

std::unique_ptr<CellReader> open_raster_reader(const BandStack& stack, const Selection& wanted,
                                               std::int64_t most_cache_bytes) {
  // Each file is looked at after each read. In a larger mosaic, GDAL's own errors must serve.
  constexpr std::size_t most_watched = 64;
  const std::vector<std::filesystem::path>& sources = stack.raster->sources.files;
  std::vector<std::filesystem::path> watched{stack.raster->path};
  if (sources.size() <= most_watched) watched.insert(watched.end(), sources.begin(), sources.end());
  return guarded(unguarded_reader(stack, wanted, most_cache_bytes), watched);
}

}  // namespace chunkrun
