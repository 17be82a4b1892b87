#include <array>
#include <chunkrun/core/cell_layout.hpp>
#include <chunkrun/io/stacks.hpp>

#include "dataset/cell_copy.hpp"

namespace chunkrun {
namespace {

class StackedSource final : public TileSource {
 public:
  using SourceOf = std::function<std::shared_ptr<TileSource>(std::int64_t)>;

  StackedSource(SourceOf source_of, std::int64_t count)
      : source_of_(std::move(source_of)),
        first_(source_of_(0)),
        rows_(first_->shape().rows),
        count_(count) {}

  Shape shape() const override { return {rows_ * count_, first_->shape().cols}; }
  ElementType type() const override { return first_->type(); }
  bool reads_in_parallel() const override { return first_->reads_in_parallel(); }

  void read(const Box& region, void* cells) override {
    auto* next = static_cast<std::byte*>(cells);
    for (std::int64_t slice = region.top / rows_; slice * rows_ < region.bottom; ++slice) {
      const Box part = part_in(slice, region);
      source_of_(slice)->read(part, next);
      next += part.cells() * size_of(type());
    }
  }

  bool is_uniform(const Box& region) const override {
    const std::int64_t first = region.top / rows_;
    std::uint64_t first_cell = 0;
    for (std::int64_t slice = first; slice * rows_ < region.bottom; ++slice) {
      const Box part = part_in(slice, region);
      const std::shared_ptr<TileSource> source = source_of_(slice);
      if (!source->is_uniform(part)) return false;
      const std::uint64_t cell = uniform_bits(*source, part);
      if (slice == first) first_cell = cell;
      if (cell != first_cell) return false;
    }
    return true;
  }

 private:
  Box part_in(std::int64_t slice, const Box& region) const {
    const Box whole{slice * rows_, 0, (slice + 1) * rows_, region.right};
    return region.clipped(whole).relative_to(whole);
  }

  SourceOf source_of_;
  std::shared_ptr<TileSource> first_;
  std::int64_t rows_;
  std::int64_t count_;
};

class UnstackingSink final : public TileSink {
 public:
  using SinkFor = std::function<std::shared_ptr<TileSink>(std::int64_t)>;

  UnstackingSink(SinkFor sink_for, std::int64_t rows)
      : sink_for_(std::move(sink_for)), first_(sink_for_(0)), slice_{rows} {}

  Shape begin(Shape grid, ElementType type, Shape /*tile*/) override {
    slice_.cols = grid.cols;
    type_ = type;
    first_block_ = first_->begin(slice_, type, slice_);
    return slice_;
  }
  bool writes_in_parallel() const override { return first_->writes_in_parallel(); }

  void write(const Box& block, const void* cells) override {
    const std::shared_ptr<TileSink> sink =
        block.top == 0 ? first_ : sink_for_(block.top / slice_.rows);
    if (!sink) return;
    const Tiling parts(slice_, block.top == 0 ? first_block_ : sink->begin(slice_, type_, slice_));
    const std::int64_t width = size_of(type_);
    std::vector<std::byte> packed;
    for (std::size_t index = 0; index < parts.size(); ++index) {
      const Box part = parts.box(index);
      const std::byte* first =
          static_cast<const std::byte*>(cells) + part.offset(slice_.cols) * width;
      if (part.cols() < slice_.cols) {
        packed.resize(static_cast<std::size_t>(part.cells() * width));
        const std::array<CopyAxis, 2> axes{
            {{part.rows(), slice_.cols, part.cols()}, {part.cols()}}};
        copy_cells(axes, width, first, packed.data());
        first = packed.data();
      }
      sink->write(part, first);
    }
  }

 private:
  SinkFor sink_for_;
  std::shared_ptr<TileSink> first_;
  Shape slice_;
  Shape first_block_;
  ElementType type_ = ElementType::float32;
};

}  // namespace

std::shared_ptr<TileSource> stack_of(StackedSource::SourceOf source_of, std::int64_t count) {
  return std::make_shared<StackedSource>(std::move(source_of), count);
}

std::shared_ptr<TileSource> repeated(std::shared_ptr<TileSource> slice, std::int64_t count) {
  if (count == 1) return slice;
  return stack_of([slice = std::move(slice)](std::int64_t /*index*/) { return slice; }, count);
}

std::shared_ptr<TileSink> unstacking_sink(UnstackingSink::SinkFor sink_for, std::int64_t rows) {
  return std::make_shared<UnstackingSink>(std::move(sink_for), rows);
}

}  // namespace chunkrun
