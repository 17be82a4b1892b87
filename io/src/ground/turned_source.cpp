#include "ground/turned_source.hpp"

#include <algorithm>
#include <chunkrun/core/cell_conversion.hpp>
#include <cstring>
#include <vector>

namespace chunkrun {
namespace {

// Places along one axis whose stored places follow one another, upwards or downwards.
struct Stretch {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t lowest_stored = 0;
};

std::vector<Stretch> stretches_of(Turn::Axis axis, std::int64_t length, std::int64_t first,
                                  std::int64_t end, std::int64_t longest) {
  std::vector<Stretch> stretches;
  while (first < end) {
    const std::int64_t stored = (axis.first + (axis.flips ? length - first : first)) % length;
    const std::int64_t count =
        std::min({end - first, longest, axis.flips ? stored + 1 : length - stored});
    stretches.push_back({first, count, axis.flips ? stored - count + 1 : stored});
    first += count;
  }
  return stretches;
}

class TurnedSource final : public TileSource {
 public:
  TurnedSource(std::shared_ptr<TileSource> source, const Turn& turn)
      : source_(std::move(source)), turn_(turn) {}

  Shape shape() const override {
    const Shape stored = source_->shape();
    return turn_.transposes ? Shape{stored.cols, stored.rows} : stored;
  }
  ElementType type() const override { return source_->type(); }
  bool reads_in_parallel() const override { return source_->reads_in_parallel(); }
  std::shared_ptr<const Provenance> provenance() const override { return source_->provenance(); }
  std::vector<std::string> warnings() const override { return source_->warnings(); }

  bool is_uniform(const Box& region) const override {
    const auto parts = parts_of(region, region.shape());
    return parts.size() == 1 && source_->is_uniform(stored_box(parts.front()));
  }

  void read(const Box& region, void* cells) override {
    if (region.empty()) return;
    // Parts are long along the stored rows, and small enough to stay in the processor's cache.
    constexpr std::int64_t part_cells = 1 << 16;
    const std::int64_t along =
        std::min(part_cells, turn_.transposes ? region.rows() : region.cols());
    std::vector<std::byte> stored(
        static_cast<std::size_t>(std::min(part_cells, region.cells()) * size_of(type())));
    for (const Part& part : parts_of(region, turn_.transposes ? Shape{along, part_cells / along}
                                                              : Shape{part_cells / along, along})) {
      source_->read(stored_box(part), stored.data());
      with_cell_of(type(), [&]<class Cell>(Cell) {
        place<sizeof(Cell)>(part, stored.data(), region, static_cast<std::byte*>(cells));
      });
    }
  }

 private:
  struct Part {
    Stretch rows;
    Stretch cols;
  };

  std::vector<Part> parts_of(const Box& region, Shape largest) const {
    std::vector<Part> parts;
    for (const Stretch& rows :
         stretches_of(turn_.axes[0], shape().rows, region.top, region.bottom, largest.rows)) {
      for (const Stretch& cols :
           stretches_of(turn_.axes[1], shape().cols, region.left, region.right, largest.cols))
        parts.push_back({rows, cols});
    }
    return parts;
  }

  Box stored_box(Part part) const {
    if (turn_.transposes) std::swap(part.rows, part.cols);
    return Box::of({part.rows.count, part.cols.count})
        .moved({part.rows.lowest_stored, part.cols.lowest_stored});
  }

  template <std::int64_t size>
  void place(const Part& part, const std::byte* stored, const Box& region, std::byte* cells) const {
    const auto [rows, cols] = part;
    const std::int64_t down = turn_.transposes ? 1 : cols.count;
    const std::int64_t across = turn_.transposes ? rows.count : 1;
    for (std::int64_t row = 0; row < rows.count; ++row) {
      const std::byte* from =
          stored + (turn_.axes[0].flips ? rows.count - 1 - row : row) * down * size;
      std::byte* to =
          cells +
          ((rows.first + row - region.top) * region.cols() + cols.first - region.left) * size;
      for (std::int64_t col = 0; col < cols.count; ++col)
        std::memcpy(to + col * size,
                    from + (turn_.axes[1].flips ? cols.count - 1 - col : col) * across * size,
                    size);
    }
  }

  std::shared_ptr<TileSource> source_;
  Turn turn_;
};

}  // namespace

std::shared_ptr<TileSource> turned(std::shared_ptr<TileSource> source, const Turn& turn) {
  return turn == Turn{} ? source : std::make_shared<TurnedSource>(std::move(source), turn);
}

}  // namespace chunkrun
