#include "output/output_cells.hpp"

#include <fmt/format.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/tiling.hpp>
#include <cmath>
#include <cstring>

#include "chunks/chunk_decoder.hpp"
#include "output/chosen_fill.hpp"

namespace chunkrun {
namespace {

using hdf5::check;
using hdf5::Id;
using Codec = Compression::Codec;

constexpr std::int64_t most_chunk_cells = 1 << 16;

// Default tiles are powers of two as well, so a chunk is whole as soon as its tile is.
Shape chunk_for(Shape grid, Shape tile, bool grows_by_rows) {
  const std::int64_t cells = std::clamp<std::int64_t>(
      std::min(tile.rows, most_chunk_cells) * tile.cols, most_chunk_cells / 4, most_chunk_cells);
  if (!grows_by_rows) {
    const Shape square = tile_of_area(grid, cells);
    if (tile.cols < grid.cols || tile.rows >= square.rows) return square;
  }
  // Cells that arrive a few whole rows at a time would wait long for a square to fill.
  const std::int64_t cols = std::min(grid.cols, most_chunk_cells);
  return {std::clamp<std::int64_t>(cells / cols, 1, std::max<std::int64_t>(grid.rows, 1)), cols};
}

// The bits of the cells, if they are all the same.
std::optional<std::uint64_t> uniform_bits(const void* cells, ElementType type, std::int64_t count) {
  const auto width = static_cast<std::size_t>(size_of(type));
  if (std::memcmp(cells, static_cast<const std::byte*>(cells) + width,
                  static_cast<std::size_t>(count - 1) * width) != 0)
    return std::nullopt;
  std::uint64_t bits = 0;
  std::memcpy(&bits, cells, width);
  return bits;
}

void fill_with(std::span<std::byte> cells, ElementType type, std::uint64_t bits) {
  if (cells.empty()) return;
  const auto width = static_cast<std::size_t>(size_of(type));
  std::memcpy(cells.data(), &bits, width);
  for (std::size_t done = width; done < cells.size(); done *= 2)
    std::memcpy(cells.data() + done, cells.data(), std::min(done, cells.size() - done));
}

std::uint64_t nan_bits(ElementType real) {
  std::uint64_t bits = 0;
  const double nan = NAN;
  store_cells(&nan, ElementType::float64, 1, &bits, real);
  return bits;
}

// The bits of the attribute's first number in that type, if the type holds it.
std::optional<std::uint64_t> bits_as(const Attribute& attribute, ElementType type) {
  const auto* numbers = std::get_if<Numbers>(&attribute.value);
  if (numbers == nullptr || numbers->bytes.empty()) return std::nullopt;
  std::uint64_t bits = 0;
  const StoreCounts counts = store_cells(numbers->bytes.data(), numbers->type, 1, &bits, type);
  double value = 0;
  convert_cells(numbers->bytes.data(), numbers->type, 1, &value);
  if (counts.too_low + counts.too_high > 0 || (is_integer(type) && value != std::floor(value)))
    return std::nullopt;
  return bits;
}

std::vector<hsize_t> joined(std::vector<hsize_t> leading, std::int64_t row, std::int64_t col) {
  leading.push_back(static_cast<hsize_t>(row));
  leading.push_back(static_cast<hsize_t>(col));
  return leading;
}

}  // namespace

OutputCells::OutputCells(OutputDraft& draft, EncoderPool& pool, std::string path,
                         const OutputOptions& options)
    : draft_(draft), pool_(pool), path_(std::move(path)), options_(options) {}

Shape OutputCells::begin(Shape grid, ElementType type, Shape tile) {
  const hdf5::Lock lock;
  if (extent_.empty()) {
    chunk_ = chunk_for(grid, tile, grows_by_rows());
    grid_ = grid;
    given_type_ = type;
    type_ = options_.type.value_or(type);
    extent_ = joined({options_.leading_sides.begin(), options_.leading_sides.end()}, grid.rows,
                     grid.cols);
    if (options_.growing_axis) extent_[*options_.growing_axis] = 0;
    choose_fill();
  }
  if (grid != grid_ || type != given_type_)
    throw UsageError(fmt::format("the slices of {} differ in shape or type.", quote(path_)));
  return chunk_;
}

void OutputCells::choose_fill() {
  if (has_chosen_fill()) {
    fixed_fill_ = nodata_bits(*options_.nodata, type_, path_);
    return;
  }
  bool has_missing_value = false;
  for (const Attribute& attribute : options_.metadata.attributes) {
    if (attribute.name == "_FillValue") fixed_fill_ = bits_as(attribute, type_);
    has_missing_value = has_missing_value || attribute.name == "missing_value";
  }
  if (fixed_fill_) return;
  if (is_integer(type_)) {
    integer_fill_.emplace(type_);
  } else if (!has_missing_value) {
    // Otherwise GDAL would mask the background, and netCDF4-python NetCDF's default.
    fixed_fill_ = nan_bits(type_);
  }
}

std::uint64_t OutputCells::missing_bits() const {
  if (!is_integer(type_) && !has_chosen_fill()) return nan_bits(type_);
  return (integer_fill_ ? integer_fill_->declared() : fixed_fill_).value_or(0);
}

std::size_t OutputCells::chunk_bytes() const {
  return static_cast<std::size_t>(chunk_.cells() * size_of(type_));
}

std::size_t OutputCells::chunk_number(const Box& block) const {
  return static_cast<std::size_t>(block.top / chunk_.rows * ceil_div(grid_.cols, chunk_.cols) +
                                  block.left / chunk_.cols);
}

void OutputCells::write(const SlicePlace& slice, const Box& block, const void* cells,
                        Workbench& bench) {
  const bool is_uniform = uniform_bits(cells, given_type_, block.cells()).has_value();
  if (!converts() && options_.compression.codec == Codec::none)
    return convert_and_store(slice, block, cells, is_uniform, bench);
  const auto* bytes = static_cast<const std::byte*>(cells);
  std::vector<std::byte> copy(bytes,
                              bytes + (is_uniform ? 1 : block.cells()) * size_of(given_type_));
  pool_.submit([this, slice, block, is_uniform, copy = std::move(copy)](Workbench& own) {
    convert_and_store(slice, block, copy.data(), is_uniform, own);
  });
}

// Of a uniform block, only the first cell is read.
void OutputCells::convert_and_store(const SlicePlace& slice, const Box& block, const void* cells,
                                    bool is_uniform, Workbench& bench) {
  const std::int64_t count = is_uniform ? 1 : block.cells();
  const std::int64_t weight = block.cells() / count;
  ChunkNote note{.rows_written = static_cast<std::int32_t>(block.rows())};
  if (converts()) {
    bench.converted.resize(chunk_bytes());
    void* const result = bench.converted.data();
    if (integer_fill_) {
      note.marks = integer_fill_->store(cells, given_type_, count, weight, result);
    } else {
      const NodataCounts counts =
          has_chosen_fill()
              ? store_with_nodata(cells, given_type_, count, result, type_, missing_bits())
              : NodataCounts{store_cells(cells, given_type_, count, result, type_, missing_bits())};
      saturated_ += weight * (counts.stored.too_low + counts.stored.too_high);
      moved_ += weight * counts.moved;
    }
    cells = result;
  }
  store(slice, block, cells, uniform_bits(cells, type_, count), note, bench);
}

// `note` says whether an earlier version of the chunk is stored, which must be overwritten.
void OutputCells::store(const SlicePlace& slice, const Box& block, const void* cells,
                        std::optional<std::uint64_t> uniform, ChunkNote note, Workbench& bench) {
  const std::vector<hsize_t> start = joined(slice, block.top, block.left);
  draft_.locked([&] {
    if (!is_created_) {
      background_ = choose_background(uniform);
      create();
    }
    if (const auto axis = options_.growing_axis) {
      const hsize_t end = grows_by_rows() ? static_cast<hsize_t>(block.bottom) : start[*axis] + 1;
      if (end > extent_[*axis]) resize(end);
    }
    note.is_stored = note.is_stored || uniform != background_;
    std::vector<ChunkNote>& notes = notes_[slice];
    notes.resize(std::max(notes.size(), chunk_number(block) + 1));
    notes[chunk_number(block)] = note;
    draft_.rest(id_);
  });
  if (!note.is_stored) return;

  if (uniform || block.shape() != chunk_) {
    bench.chunk.resize(chunk_bytes());
    fill_with(bench.chunk, type_, uniform.value_or(missing_bits()));
    const std::int64_t row_bytes = block.cols() * size_of(type_);
    for (std::int64_t row = 0; !uniform && row < block.rows(); ++row) {
      std::memcpy(bench.chunk.data() + row * chunk_.cols * size_of(type_),
                  static_cast<const std::byte*>(cells) + row * row_bytes,
                  static_cast<std::size_t>(row_bytes));
    }
    cells = bench.chunk.data();
  }
  draft_.guarded([&] {
    const auto bytes = bench.encoder.encode({static_cast<const std::byte*>(cells), chunk_bytes()},
                                            size_of(type_), options_.compression);
    draft_.locked([&] {
      draft_.write_chunk(opened(), start, bytes);
      draft_.rest(id_);
    });
  });
}

// A sparse grid's first chunk is most likely its background. That can have a price: an integer
// dataset may then have to declare a fill value, and a growing one must write out its gaps.
std::uint64_t OutputCells::choose_background(std::optional<std::uint64_t> first_uniform) const {
  constexpr double worth_a_price = 64 << 20;
  auto bytes = static_cast<double>(size_of(type_));
  for (std::size_t axis = 0; axis < extent_.size(); ++axis)
    bytes *= axis == options_.growing_axis ? 1 : static_cast<double>(extent_[axis]);
  if (bytes < worth_a_price && integer_fill_) return 0;
  if (bytes < worth_a_price && options_.growing_axis) return missing_bits();
  return first_uniform.value_or(0);
}

void OutputCells::create() {
  const Id creation = OutputDraft::dataset_creation_list(
      joined(SlicePlace(options_.leading_sides.size(), 1), chunk_.rows, chunk_.cols));
  // Without a fill value of its own a dataset reads as zeros, and readers mask none of them.
  if (background_ != 0)
    check(H5Pset_fill_value(creation.get(), hdf5::memory_type(type_).get(), &background_));
  const Codec codec = options_.compression.codec;
  const auto level = static_cast<unsigned>(options_.compression.level);
  if (codec != Codec::none) check(H5Pset_shuffle(creation.get()));
  if (codec == Codec::gzip) check(H5Pset_deflate(creation.get(), level));
  // As a mandatory filter it would need its plugin here too.
  if (codec == Codec::zstd)
    check(H5Pset_filter(creation.get(), filter_id::zstd, H5Z_FLAG_OPTIONAL, 1, &level));
  id_ = draft_.create_dataset(path_, hdf5::memory_type(type_), extent_, options_.growing_axis,
                              creation);
  is_created_ = true;
}

const Id& OutputCells::opened() {
  if (!id_) id_ = Id(H5Dopen2(draft_.root(), path_.c_str(), H5P_DEFAULT));
  return id_;
}

void OutputCells::resize(hsize_t length) {
  extent_[options_.growing_axis.value_or(0)] = length;
  check(H5Dset_extent(opened().get(), extent_.data()));
}

void OutputCells::truncate(std::int64_t length) {
  const hdf5::Lock lock;
  if (!options_.growing_axis || length < 0) {
    throw UsageError(
        fmt::format("{} has no growing axis that could end at {}.", quote(path_), length));
  }
  final_length_ = static_cast<hsize_t>(length);
}

// Calls `visit(slice, block, note)` for each chunk within the extent.
template <class Visit>
void OutputCells::for_each_chunk(Visit visit) {
  if (std::find(extent_.begin(), extent_.end(), 0) != extent_.end()) return;
  SlicePlace slice(options_.leading_sides.size());
  const Box grid = Box::of({static_cast<std::int64_t>(extent_[slice.size()]), grid_.cols});
  for (bool has_more = true; has_more;) {
    std::vector<ChunkNote> notes;
    draft_.locked([&] {
      if (const auto found = notes_.find(slice); found != notes_.end()) notes = found->second;
    });
    for (std::int64_t top = 0; top < grid.bottom; top += chunk_.rows) {
      for (std::int64_t left = 0; left < grid.right; left += chunk_.cols) {
        const Box block = Box{top, left, top + chunk_.rows, left + chunk_.cols}.clipped(grid);
        const std::size_t number = chunk_number(block);
        visit(slice, block, number < notes.size() ? notes[number] : ChunkNote{});
      }
    }
    has_more = false;
    for (std::size_t axis = slice.size(); axis-- > 0 && !has_more;) {
      has_more = ++slice[axis] < extent_[axis];
      if (!has_more) slice[axis] = 0;
    }
  }
}

void OutputCells::finish() {
  const auto axis = options_.growing_axis;
  const hdf5::Failure incomplete(fmt::format("{} is incomplete", quote(path_)));
  if (extent_.empty()) {
    const std::vector<Dimension>& all = options_.metadata.dimensions;
    if (!axis || all.empty() || all.back().size < 1) throw hdf5::Failure(incomplete);
    const Shape grid{all[all.size() - 2].size, all.back().size};
    begin(grid, options_.type.value_or(ElementType::float32), grid);
  }
  // To cut through chunks libhdf5 would decode them, for which it may lack the filter.
  const bool cuts_chunks = grows_by_rows() && final_length_ && *final_length_ < extent_[*axis];
  hid_t from = H5I_INVALID_HID;
  draft_.locked([&] {
    draft_.stop_resting();
    if (!is_created_) {
      background_ = choose_background(std::nullopt);
      create();
    }
    from = opened().get();
    if (axis && final_length_ && cuts_chunks) extent_[*axis] = *final_length_;
    if (final_length_ && !cuts_chunks) resize(*final_length_);
  });

  bool has_gaps = false;
  for_each_chunk([&](const SlicePlace&, const Box& block, ChunkNote note) {
    has_gaps = has_gaps || note.rows_written < block.rows();
    if (has_gaps && !axis) throw hdf5::Failure(incomplete);
  });
  if (integer_fill_) integer_fill_->settle(has_gaps, background_ != 0, options_.has_default_fill);

  // A dataset's fill value cannot be changed, so it too takes a copy to be rid of it.
  const bool drops_background = integer_fill_ && integer_fill_->forbids_background();

  const std::uint64_t background = background_;
  if (cuts_chunks || drops_background) {
    draft_.locked([&] {
      check(H5Ldelete(draft_.root(), path_.c_str(), H5P_DEFAULT));
      replaced_ = std::move(id_);
      if (drops_background) background_ = 0;
      create();
    });
  }
  for_each_chunk([&](const SlicePlace& slice, const Box& block, ChunkNote note) {
    const bool shows_gap =
        note.rows_written < block.rows() && (note.rows_written > 0 || background != missing_bits());
    if (!replaced_ && !shows_gap && !(integer_fill_ && integer_fill_->needs_patch(note.marks)))
      return;
    pool_.submit([this, from, background, slice, block, note](Workbench& bench) {
      rewrite(from, background, slice, block, note, bench);
    });
  });
  pool_.wait_for_all();
  draft_.locked([&] { replaced_.close(); });
}

// Reads a chunk back from that dataset, gives its missing cells their final value, and stores it.
void OutputCells::rewrite(hid_t from, std::uint64_t background, const SlicePlace& slice,
                          const Box& block, ChunkNote note, Workbench& bench) {
  std::vector<std::byte>& cells = bench.converted;
  cells.resize(chunk_bytes());
  if (note.is_stored) {
    draft_.locked([&] {
      const std::vector<hsize_t> start = joined(slice, block.top, block.left);
      hsize_t size = 0;
      check(H5Dget_chunk_storage_size(from, start.data(), &size));
      bench.chunk.resize(size);
      hdf5::read_raw_chunk(from, start.data(), bench.chunk);
    });
    draft_.guarded(
        [&] { bench.encoder.decode(bench.chunk, size_of(type_), options_.compression, cells); });
  } else {
    fill_with(cells, type_, background);
  }
  if (integer_fill_) integer_fill_->patch(cells.data(), chunk_.cells(), note.marks);
  const auto row_bytes = static_cast<std::size_t>(chunk_.cols * size_of(type_));
  const auto rows =
      static_cast<std::size_t>(std::min<std::int64_t>(note.rows_written, block.rows()));
  fill_with(std::span(cells).subspan(rows * row_bytes), type_, missing_bits());

  // store() takes rows without gaps.
  const auto kept_bytes = static_cast<std::size_t>(block.cols() * size_of(type_));
  for (std::size_t row = 1; row < static_cast<std::size_t>(block.rows()); ++row)
    std::memmove(&cells[row * kept_bytes], &cells[row * row_bytes], kept_bytes);
  note.is_stored = note.is_stored && !replaced_;
  store(slice, block, cells.data(), uniform_bits(cells.data(), type_, block.cells()), note, bench);
}

std::optional<Numbers> OutputCells::fill_attribute() const {
  const std::optional<std::uint64_t> bits = integer_fill_ ? integer_fill_->declared() : fixed_fill_;
  if (!bits) return std::nullopt;
  Numbers fill{type_, std::vector<std::byte>(static_cast<std::size_t>(size_of(type_)))};
  fill_with(fill.bytes, type_, *bits);
  return fill;
}

std::int64_t OutputCells::saturated_cells() const {
  return integer_fill_ ? integer_fill_->saturated_cells() : saturated_.load();
}

}  // namespace chunkrun
