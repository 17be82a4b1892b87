#include "inspection/stacked_source.hpp"

#include <fmt/format.h>

#include <chunkrun/core/cell_layout.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun {
namespace {

class StackedSource final : public TileSource {
 public:
  StackedSource(const InputDataset& input, ElementType type)
      : input_(input), first_(input.source(type)), rows_(input.shape().rows) {}

  Shape shape() const override { return {rows_ * input_.slice_count(), input_.shape().cols}; }
  ElementType type() const override { return first_->type(); }
  bool reads_in_parallel() const override { return first_->reads_in_parallel(); }

  void read(const Box& region, void* cells) override {
    auto* next = static_cast<std::byte*>(cells);
    for (std::int64_t slice = region.top / rows_; slice * rows_ < region.bottom; ++slice) {
      const Box part = part_in(slice, region);
      input_.source(type(), slice)->read(part, next);
      next += part.cells() * size_of(type());
    }
  }

  bool is_uniform(const Box& region) const override {
    const std::int64_t first = region.top / rows_;
    std::uint64_t first_cell = 0;
    for (std::int64_t slice = first; slice * rows_ < region.bottom; ++slice) {
      const Box part = part_in(slice, region);
      const std::shared_ptr<TileSource> source = input_.source(type(), slice);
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

  InputDataset input_;
  std::shared_ptr<TileSource> first_;
  std::int64_t rows_;
};

}  // namespace

std::shared_ptr<TileSource> stacked_source(const InputDataset& input, ElementType type) {
  const Shape shape = input.shape();
  if (input.slice_count() > std::min(max_grid_side / shape.rows, max_grid_cells / shape.cells())) {
    throw UsageError(fmt::format("{} has too many cells to read at once. Take a slice of it.",
                                 quote(input.dataset())));
  }
  return std::make_shared<StackedSource>(input, type);
}

}  // namespace chunkrun
