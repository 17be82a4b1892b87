#include <fmt/format.h>
#include <fmt/ranges.h>

#include <atomic>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/tiling.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/array_output.hpp>
#include <cmath>
#include <mutex>

#include "arrays/array_reader.hpp"
#include "chunks/byte_buffer.hpp"
#include "output/chosen_fill.hpp"

namespace chunkrun {
namespace {

class ArrayOutput final : public OutputDataset, public std::enable_shared_from_this<ArrayOutput> {
 public:
  ArrayOutput(const OutputLayout& layout, CallerArray array, Shape slice, Sides leading_sides)
      : array_(std::move(array)),
        name_(quote(layout.name)),
        slice_(slice),
        leading_sides_(std::move(leading_sides)),
        nodata_(array_.nodata ? array_.nodata : layout.nodata),
        growing_axis_(layout.growing_axis) {
    if (!array_.write) throw UsageError(fmt::format("the array for {} cannot be written.", name_));
    if (array_.sides != layout.sides) {
      throw UsageError(fmt::format("the output {} is {}, but its array is {}.", name_,
                                   fmt::join(layout.sides, "x"), fmt::join(array_.sides, "x")));
    }
    check_chunk(array_, name_);
    if (nodata_) nodata_bits_ = nodata_bits(*nodata_, array_.type, layout.name);
    if (array_.chunk.empty()) return;
    const std::size_t rows = leading_sides_.size();
    const Shape chunk{std::min(array_.chunk[rows], slice.rows),
                      is_series() ? 1 : std::min(array_.chunk.back(), slice.cols)};
    // A block is gathered whole, beside the host's budget.
    constexpr std::int64_t most_cells = 4 * mebibyte;
    if (chunk.cells() <= most_cells) block_unit_ = chunk;
    shares_chunks_ =
        block_unit_ != chunk || std::any_of(array_.chunk.data(), array_.chunk.data() + rows,
                                            [](std::int64_t side) { return side > 1; });
  }

  std::shared_ptr<TileSink> slice(std::int64_t index) override {
    return std::make_shared<Sink>(shared_from_this(), index);
  }

  void truncate(std::int64_t length) override {
    Sides sides = leading_sides_;
    sides.push_back(slice_.rows);
    sides[growing_axis_.value()] = length;
    const std::int64_t rows = sides.back();
    sides.pop_back();
    // Slices that stopped before the last one did are missing from there on.
    for (std::int64_t index = 0; index < product_of(sides); ++index)
      write_missing(index, {rows_written_[index], 0, rows, slice_.cols});
    if (array_.truncate) array_.truncate(length);
  }

  std::int64_t saturated_cells() const override { return saturated_; }
  std::int64_t moved_cells() const override { return moved_; }
  ElementType type() const override { return array_.type; }
  std::optional<long double> nodata() const override { return nodata_; }

 private:
  class Sink final : public TileSink {
   public:
    Sink(std::shared_ptr<ArrayOutput> output, std::int64_t index)
        : output_(std::move(output)), index_(index) {}

    Shape begin(Shape grid, ElementType type, Shape tile) override {
      type_ = type;
      const Shape unit = output_->block_unit_;
      return {std::min(round_up(tile.rows, unit.rows), grid.rows),
              std::min(round_up(tile.cols, unit.cols), grid.cols)};
    }
    void write(const Box& block, const void* cells) override {
      output_->write(index_, block, cells, type_);
    }
    bool writes_in_parallel() const override { return !output_->shares_chunks_; }

   private:
    std::shared_ptr<ArrayOutput> output_;
    std::int64_t index_;
    ElementType type_ = ElementType::float32;
  };

  bool is_series() const { return array_.sides.size() == leading_sides_.size() + 1; }

  Selection block_of(std::int64_t index, const Box& box) const {
    Selection block(leading_sides_.size());
    for (std::size_t axis = block.size(); axis-- > 0; index /= leading_sides_[axis])
      block[axis] = {index % leading_sides_[axis], 1};
    block.push_back({box.top, box.rows()});
    if (!is_series()) block.push_back({box.left, box.cols()});
    return block;
  }

  void convert(const void* cells, ElementType type, std::int64_t count, ByteBuffer& stored) {
    stored.resize(static_cast<std::size_t>(count * size_of(array_.type)));
    const NodataCounts counts =
        nodata_ ? store_with_nodata(cells, type, count, stored.data(), array_.type, nodata_bits_)
                : NodataCounts{store_cells(cells, type, count, stored.data(), array_.type)};
    if (!nodata_ && counts.stored.nans > 0) {
      throw IoError(
          fmt::format("{} has missing cells, which an array of {} cannot hold. Give a nodata value "
                      "for them, or store it as float32.",
                      name_, name_of(array_.type)));
    }
    saturated_ += counts.stored.too_low + counts.stored.too_high;
    moved_ += counts.moved;
  }

  void write(std::int64_t index, const Box& box, const void* cells, ElementType type) {
    ByteBuffer stored;
    if (type != array_.type || nodata_) {
      convert(cells, type, box.cells(), stored);
      cells = stored.data();
    }
    std::unique_lock lock(mutex_);
    if (growing_axis_) rows_written_[index] = std::max(rows_written_[index], box.bottom);
    if (!shares_chunks_) lock.unlock();
    array_.write(block_of(index, box), cells);
  }

  void write_missing(std::int64_t index, const Box& box) {
    if (box.empty()) return;
    const Tiling parts(box.shape(), tile_of_area(box.shape(), mebibyte));
    const std::vector<float> missing(static_cast<std::size_t>(parts.tile().cells()), NAN);
    for (std::size_t part = 0; part < parts.size(); ++part)
      write(index, parts.box(part).moved({box.top, 0}), missing.data(), ElementType::float32);
  }

  CallerArray array_;
  std::string name_;
  Shape slice_;
  Sides leading_sides_;
  std::optional<long double> nodata_;
  std::uint64_t nodata_bits_ = 0;
  std::optional<std::size_t> growing_axis_;
  Shape block_unit_{1, 1};
  /// Whether two blocks may lie in one chunk.
  bool shares_chunks_ = false;
  std::mutex mutex_;
  /// By slice, if an axis grows.
  std::map<std::int64_t, std::int64_t> rows_written_;
  std::atomic<std::int64_t> saturated_ = 0;
  std::atomic<std::int64_t> moved_ = 0;
};

}  // namespace

std::shared_ptr<OutputDataset> array_output(const ArrayFor& array_for, const std::string& name,
                                            Shape slice, OutputOptions options) {
  OutputLayout layout{.name = name,
                      .sides = options.leading_sides,
                      .type = options.type.value(),
                      .nodata = options.nodata,
                      .metadata = std::move(options.metadata),
                      .growing_axis = options.growing_axis};
  layout.sides.push_back(slice.rows);
  if (!options.is_series) layout.sides.push_back(slice.cols);
  return std::make_shared<ArrayOutput>(layout, array_for(layout), slice,
                                       std::move(options.leading_sides));
}

}  // namespace chunkrun
