#include <chunkrun/core/cell_layout.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/io/volumes.hpp>
#include <map>
#include <mutex>
#include <numeric>

#include "dataset/cell_copy.hpp"

namespace chunkrun {
namespace {

class VolumeSource final : public TileSource {
 public:
  VolumeSource(std::shared_ptr<TileSource> stack, std::int64_t planes)
      : stack_(std::move(stack)), lines_{planes, stack_->shape().rows / planes} {}

  Shape shape() const override { return lines_; }
  GridSize size() const override { return {{lines_.cols, depth()}, lines_.rows}; }
  ElementType type() const override { return stack_->type(); }
  bool reads_in_parallel() const override { return stack_->reads_in_parallel(); }
  std::vector<std::string> warnings() const override { return stack_->warnings(); }
  std::shared_ptr<const Provenance> provenance() const override { return stack_->provenance(); }

  void read(const Box& region, void* cells) override {
    auto* next = static_cast<std::byte*>(cells);
    for (const Box& part : parts_of(region)) {
      stack_->read(part, next);
      next += part.cells() * size_of(type());
    }
  }

  bool is_uniform(const Box& region) const override {
    std::optional<std::uint64_t> value;
    for (const Box& part : parts_of(region)) {
      if (!stack_->is_uniform(part)) return false;
      const std::uint64_t bits = uniform_bits(*stack_, part);
      if (value.value_or(bits) != bits) return false;
      value = bits;
    }
    return true;
  }

 private:
  std::int64_t depth() const { return stack_->shape().cols; }

  // Whole planes are read together, so a chunk that spans them is visited once.
  std::vector<Box> parts_of(const Box& region) const {
    const std::int64_t rows = lines_.cols;
    if (region.cols() == rows) return {{region.top * rows, 0, region.bottom * rows, depth()}};
    std::vector<Box> parts;
    for (std::int64_t plane = region.top; plane < region.bottom; ++plane)
      parts.push_back({plane * rows + region.left, 0, plane * rows + region.right, depth()});
    return parts;
  }

  std::shared_ptr<TileSource> stack_;
  Shape lines_;
};

class SinkByPlanes final : public TileSink {
 public:
  using SinkFor = std::function<std::shared_ptr<TileSink>(std::int64_t)>;
  explicit SinkByPlanes(SinkFor sink_for)
      : sink_for_(std::move(sink_for)),
        first_(sink_for_(0)),
        is_on_every_rank_(first_ && first_->is_on_every_rank()) {}

  Shape begin(Shape grid, ElementType type, Shape tile) override {
    return begin_volume(grid, 1, type, tile);
  }

  Shape begin_volume(Shape grid, std::int64_t depth, ElementType type, Shape tile) override {
    plane_ = {grid.cols, depth};
    tile_ = {tile.cols, depth};
    type_ = type;
    for (std::int64_t plane = 0; plane < grid.rows && !block_; ++plane) open(plane);
    const std::int64_t rows = std::min(block_.value().rows, grid.cols);
    // A block is no larger than a tile, unless one plane's is.
    const std::int64_t planes = rows <= tile.cols ? tile.rows : 1;
    return {std::gcd(planes, planes_for_one_rank_), rows};
  }

  bool writes_in_parallel() const override { return is_parallel_; }
  bool is_on_every_rank() const override { return is_on_every_rank_; }
  std::int64_t rows_for_one_rank() const override { return planes_for_one_rank_; }

  void write(const Box& block, const void* cells) override {
    const Box lines{block.left, 0, block.right, plane_.cols};
    const auto* next = static_cast<const std::byte*>(cells);
    for (std::int64_t plane = block.top; plane < block.bottom; ++plane) {
      if (const std::shared_ptr<TileSink> sink = take(plane, lines.rows()))
        write_lines(*sink, lines, next);
      next += lines.cells() * size_of(type_);
    }
  }

 private:
  struct OpenPlane {
    std::shared_ptr<TileSink> sink;
    std::int64_t rows_left = 0;
  };

  OpenPlane& open(std::int64_t plane) {
    if (const auto known = open_.find(plane); known != open_.end()) return known->second;
    const std::shared_ptr<TileSink> sink = plane == 0 ? std::move(first_) : sink_for_(plane);
    if (sink) {
      const Shape block = sink->begin(plane_, type_, tile_);
      if (!block_) {
        block_ = block;
        is_parallel_ = sink->writes_in_parallel();
        if (is_on_every_rank_) planes_for_one_rank_ = sink->rows_for_one_rank();
      }
      if (block != block_ || std::min(block.rows, block.cols) < 1)
        throw UsageError("the sinks for a volume's planes must ask for blocks of one shape.");
    }
    return open_[plane] = {sink, plane_.rows};
  }

  // A plane's sink is let go with its last rows.
  std::shared_ptr<TileSink> take(std::int64_t plane, std::int64_t rows) {
    const std::lock_guard lock(mutex_);
    OpenPlane& opened = open(plane);
    std::shared_ptr<TileSink> sink = opened.sink;
    if ((opened.rows_left -= rows) == 0) open_.erase(plane);
    return sink;
  }

  void write_lines(TileSink& sink, const Box& lines, const std::byte* cells) const {
    const std::int64_t cols = block_.value().cols;
    if (cols >= plane_.cols) return sink.write(lines, cells);
    const std::int64_t width = size_of(type_);
    std::vector<std::byte> packed(static_cast<std::size_t>(lines.rows() * cols * width));
    for (std::int64_t left = 0; left < plane_.cols; left += cols) {
      const Box part = lines.clipped({lines.top, left, lines.bottom, left + cols});
      const std::array<CopyAxis, 2> axes{{{part.rows(), plane_.cols, part.cols()}, {part.cols()}}};
      copy_cells(axes, width, cells + left * width, packed.data());
      sink.write(part, packed.data());
    }
  }

  SinkFor sink_for_;
  std::shared_ptr<TileSink> first_;
  bool is_on_every_rank_;
  std::int64_t planes_for_one_rank_ = 0;
  Shape plane_;
  Shape tile_;
  ElementType type_ = ElementType::float32;
  std::optional<Shape> block_;
  bool is_parallel_ = false;
  std::mutex mutex_;
  std::map<std::int64_t, OpenPlane> open_;
};

}  // namespace

std::shared_ptr<TileSource> volume_of(std::shared_ptr<TileSource> stack, std::int64_t planes) {
  return std::make_shared<VolumeSource>(std::move(stack), planes);
}

std::shared_ptr<TileSink> sink_by_planes(SinkByPlanes::SinkFor sink_for) {
  return std::make_shared<SinkByPlanes>(std::move(sink_for));
}

}  // namespace chunkrun
