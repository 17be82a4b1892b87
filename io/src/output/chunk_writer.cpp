#include "output/chunk_writer.hpp"

#include <fmt/format.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/tiling.hpp>
#include <cmath>
#include <cstring>
#include <utility>

#include "output/chosen_fill.hpp"
#include "output/series_array.hpp"

namespace chunkrun {
namespace {

using Codec = Compression::Codec;

constexpr std::int64_t usual_chunk_cells = 1 << 16;

// Default tiles are powers of two as well, so a chunk is whole as soon as its tile is.
Shape chunk_for(Shape grid, Shape tile, bool grows_by_rows, bool is_plain) {
  // A disk takes long writes faster, and in a large grid the padding of large chunks is a small
  // share.
  const std::int64_t most = (is_plain && grid.cells() >= 1 << 27 ? 4 : 1) * usual_chunk_cells;
  const std::int64_t cells =
      std::clamp<std::int64_t>(std::min(tile.rows, most) * tile.cols, usual_chunk_cells / 4, most);
  // A grid that comes whole is cut into even bands, which leave next to no padding.
  if (!grows_by_rows && tile == grid && grid.cols <= usual_chunk_cells)
    return {ceil_div(grid.rows, ceil_div(grid.cells(), usual_chunk_cells)), grid.cols};
  if (!grows_by_rows) {
    const Shape square = tile_of_area(grid, cells);
    if (tile.cols < grid.cols || tile.rows >= square.rows) return square;
  }
  // Cells that arrive a few whole rows at a time would wait long for a square to fill.
  const std::int64_t cols = std::min(grid.cols, usual_chunk_cells);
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

Sides joined(Sides leading, std::int64_t row, std::int64_t col) {
  leading.push_back(row);
  leading.push_back(col);
  return leading;
}

}  // namespace

ChunkWriter::ChunkWriter(OutputTarget& target, EncoderPool& pool, std::string path,
                         const OutputOptions& options, Team team)
    : target_(target),
      pool_(pool),
      path_(std::move(path)),
      options_(options),
      team_(std::move(team)) {}

Shape ChunkWriter::begin(Shape grid, ElementType type, Shape tile) {
  const std::lock_guard lock(mutex_);
  if (extent_.empty()) {
    chunk_ = target_.chunk_for(
        grid, tile,
        chunk_for(grid, tile, grows_by_rows(), options_.compression.codec == Codec::none));
    grid_ = grid;
    given_type_ = type;
    type_ = options_.type.value_or(type);
    extent_ = joined(options_.leading_sides, grid.rows, grid.cols);
    if (options_.growing_axis) extent_[*options_.growing_axis] = 0;
    filters_ = target_.filters_for(type_, options_.compression);
    rows_for_one_rank_ =
        target_.block_for_one_rank(layout())[extent_.size() - (options_.is_volume ? 3 : 2)];
    choose_fill();
  }
  if (grid != grid_ || type != given_type_)
    throw UsageError(fmt::format("the slices of {} differ in shape or type.", quote(path_)));
  return chunk_;
}

void ChunkWriter::choose_fill() {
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

std::uint64_t ChunkWriter::missing_bits() const {
  if (!is_integer(type_) && !has_chosen_fill()) return nan_bits(type_);
  return (integer_fill_ ? integer_fill_->declared() : fixed_fill_).value_or(0);
}

std::size_t ChunkWriter::chunk_bytes() const {
  return static_cast<std::size_t>(chunk_.cells() * size_of(type_));
}

std::size_t ChunkWriter::chunk_number(const Box& block) const {
  return static_cast<std::size_t>(block.top / chunk_.rows * ceil_div(grid_.cols, chunk_.cols) +
                                  block.left / chunk_.cols);
}

std::int64_t ChunkWriter::strip_of(const Sides& slice, std::int64_t row) const {
  return (options_.is_volume ? slice.back() : row) / rows_for_one_rank_;
}

void ChunkWriter::write(const Sides& slice, const Box& block, const void* cells) {
  const bool is_uniform = uniform_bits(cells, given_type_, block.cells()).has_value();
  if (!converts() && options_.compression.codec == Codec::none) {
    Workbench bench;
    return convert_and_store(slice, block, cells, is_uniform, bench);
  }
  const auto* bytes = static_cast<const std::byte*>(cells);
  std::vector<std::byte> copy(bytes,
                              bytes + (is_uniform ? 1 : block.cells()) * size_of(given_type_));
  pool_.submit([this, slice, block, is_uniform, copy = std::move(copy)](Workbench& own) {
    convert_and_store(slice, block, copy.data(), is_uniform, own);
  });
}

// Of a uniform block, only the first cell is read.
void ChunkWriter::convert_and_store(const Sides& slice, const Box& block, const void* cells,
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
void ChunkWriter::store(const Sides& slice, const Box& block, const void* cells,
                        std::optional<std::uint64_t> uniform, ChunkNote note, Workbench& bench) {
  const Sides start = joined(slice, block.top, block.left);
  std::unique_lock lock(mutex_);
  if (!array_) {
    background_ = choose_background(uniform);
    create_array();
  }
  if (const auto axis = options_.growing_axis) {
    const std::int64_t end = grows_by_rows() ? block.bottom : start[*axis] + 1;
    if (end > extent_[*axis]) resize(end);
  }
  if (is_shared()) own_strips_.insert(strip_of(slice, block.top));
  note.is_stored = note.is_stored || uniform != background_;
  std::vector<ChunkNote>& notes = notes_[slice];
  notes.resize(std::max(notes.size(), chunk_number(block) + 1));
  notes[chunk_number(block)] = note;
  lock.unlock();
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
  array_->put_chunk(
      start, bench.encoder.encode({static_cast<const std::byte*>(cells), chunk_bytes()}, filters_));
}

// The first chunk's value, if it is uniform, is the best guess at a sparse grid's background. Only
// a large dataset takes it if it would then have to declare an integer fill value or write out
// gaps.
std::uint64_t ChunkWriter::choose_background(std::optional<std::uint64_t> first_uniform) const {
  constexpr double worth_a_price = 64 << 20;
  auto bytes = static_cast<double>(size_of(type_));
  for (std::size_t axis = 0; axis < extent_.size(); ++axis)
    bytes *= axis == options_.growing_axis ? 1 : static_cast<double>(extent_[axis]);
  // The members of a team must choose alike, whatever each one sees first.
  if (is_shared())
    first_uniform = integer_fill_ || bytes >= worth_a_price ? std::optional(0) : std::nullopt;
  if (const std::optional<std::uint64_t> chosen =
          target_.background_for({bytes >= worth_a_price, first_uniform,
                                  integer_fill_ ? std::nullopt : std::optional(missing_bits())}))
    return *chosen;
  if (bytes < worth_a_price && integer_fill_) return 0;
  if (bytes < worth_a_price && options_.growing_axis) return missing_bits();
  return first_uniform.value_or(0);
}

ArrayLayout ChunkWriter::layout() const {
  return {path_,
          type_,
          extent_,
          joined(Sides(options_.leading_sides.size(), 1), chunk_.rows, chunk_.cols),
          options_.growing_axis,
          background_,
          options_.compression};
}

void ChunkWriter::create_array() {
  array_ = options_.is_series ? create_series_array(target_, layout()) : target_.create(layout());
}

Sides ChunkWriter::sides() const {
  return {extent_.begin(), extent_.end() - (options_.is_series ? 1 : 0)};
}

void ChunkWriter::resize(std::int64_t length) {
  extent_[options_.growing_axis.value_or(0)] = length;
  array_->resize(extent_);
}

void ChunkWriter::truncate(std::int64_t length) {
  const std::lock_guard lock(mutex_);
  if (!options_.growing_axis || length < 0) {
    throw UsageError(
        fmt::format("{} has no growing axis that could end at {}.", quote(path_), length));
  }
  final_length_ = length;
}

// Calls `visit(slice, block, note)` for each of this rank's chunks within the extent.
template <class Visit>
void ChunkWriter::for_each_chunk(Visit visit) {
  if (std::find(extent_.begin(), extent_.end(), 0) != extent_.end()) return;
  const Sides leading(extent_.begin(), extent_.end() - 2);
  Sides slice(leading.size());
  const Box grid = Box::of({extent_[slice.size()], grid_.cols});
  do {
    std::unique_lock lock(mutex_);
    const std::vector<ChunkNote> notes = notes_[slice];
    const std::set<std::int64_t> own_strips = own_strips_;
    lock.unlock();
    for (std::int64_t top = 0; top < grid.bottom; top += chunk_.rows) {
      if (is_shared() && !own_strips.contains(strip_of(slice, top))) continue;
      for (std::int64_t left = 0; left < grid.right; left += chunk_.cols) {
        const Box block = Box{top, left, top + chunk_.rows, left + chunk_.cols}.clipped(grid);
        const std::size_t number = chunk_number(block);
        visit(slice, block, number < notes.size() ? notes[number] : ChunkNote{});
      }
    }
  } while (advance(slice, leading));
}

bool ChunkWriter::pool_with_team() {
  struct Totals {
    std::int64_t whole_cells = 0;
    std::int64_t saturated = 0;
    std::int64_t moved = 0;
  };
  Totals own{0, saturated_.exchange(0), moved_.exchange(0)};
  for_each_chunk([&](const Sides&, const Box& block, ChunkNote note) {
    if (note.rows_written >= block.rows()) own.whole_cells += block.cells();
  });
  std::int64_t whole_cells = 0;
  for (const std::string& bytes :
       team_.exchange({reinterpret_cast<const char*>(&own), sizeof own})) {
    Totals totals;
    std::memcpy(&totals, bytes.data(), sizeof totals);
    whole_cells += totals.whole_cells;
    saturated_ += totals.saturated;
    moved_ += totals.moved;
  }
  if (integer_fill_ && is_shared()) integer_fill_->pool_with(team_);
  return whole_cells < product_of(extent_);
}

void ChunkWriter::finish() {
  const auto axis = options_.growing_axis;
  const std::string incomplete = fmt::format("cannot write {}: {} is incomplete.",
                                             quote(target_.path().string()), quote(path_));
  if (extent_.empty()) {
    const std::vector<Dimension>& all = options_.metadata.dimensions;
    if (!axis || all.empty() || all.back().size < 1) throw IoError(incomplete);
    const Shape grid = options_.is_series ? Shape{all.back().size, 1}
                                          : Shape{all[all.size() - 2].size, all.back().size};
    begin(grid, options_.type.value_or(ElementType::float32), grid);
  }
  if (axis && is_shared()) {
    std::int64_t longest = 0;
    for (const std::string& length : team_.exchange(std::to_string(extent_[*axis])))
      longest = std::max<std::int64_t>(longest, std::stoll(length));
    final_length_ = final_length_.value_or(longest);
  }
  // A target cannot cut through chunks, so those are copied to a shorter array.
  const bool cuts_chunks = grows_by_rows() && final_length_ && *final_length_ < extent_[*axis];
  if (!array_) {
    background_ = choose_background(std::nullopt);
    create_array();
  }
  if (axis && final_length_ && cuts_chunks) extent_[*axis] = *final_length_;
  if (final_length_ && !cuts_chunks) resize(*final_length_);

  const bool has_gaps = pool_with_team();
  if (has_gaps && !axis) throw IoError(incomplete);
  if (integer_fill_) integer_fill_->settle(has_gaps, background_ != 0, options_.has_default_fill);

  // An array's background cannot be changed, so it too takes a copy to be rid of it.
  const bool drops_background = integer_fill_ && integer_fill_->forbids_background();

  const std::uint64_t background = background_;
  if (cuts_chunks || drops_background) {
    if (drops_background) background_ = 0;
    replaced_ = std::exchange(array_, array_->replace(layout()));
  }
  for_each_chunk([&](const Sides& slice, const Box& block, ChunkNote note) {
    const bool shows_gap =
        note.rows_written < block.rows() && (note.rows_written > 0 || background != missing_bits());
    if (!replaced_ && !shows_gap && !(integer_fill_ && integer_fill_->needs_patch(note.marks)))
      return;
    pool_.submit([this, background, slice, block, note](Workbench& bench) {
      rewrite(background, slice, block, note, bench);
    });
  });
  pool_.wait_for_all();
  if (replaced_) replaced_->close();
  array_->close();
}

// Reads a chunk back, gives its missing cells their final value, and stores it.
void ChunkWriter::rewrite(std::uint64_t background, const Sides& slice, const Box& block,
                          ChunkNote note, Workbench& bench) {
  std::vector<std::byte>& cells = bench.converted;
  cells.resize(chunk_bytes());
  if (note.is_stored) {
    (replaced_ ? replaced_ : array_)->get_chunk(joined(slice, block.top, block.left), bench.chunk);
    ChunkEncoder::decode(bench.chunk, filters_, cells);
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

std::optional<Numbers> ChunkWriter::fill_attribute() const {
  const std::optional<std::uint64_t> bits = integer_fill_ ? integer_fill_->declared() : fixed_fill_;
  if (!bits) return std::nullopt;
  Numbers fill{type_, std::vector<std::byte>(static_cast<std::size_t>(size_of(type_)))};
  fill_with(fill.bytes, type_, *bits);
  return fill;
}

std::int64_t ChunkWriter::saturated_cells() const {
  return integer_fill_ ? integer_fill_->saturated_cells() : saturated_.load();
}

}  // namespace chunkrun
