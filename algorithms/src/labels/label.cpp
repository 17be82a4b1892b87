#include <fmt/format.h>

#include <chunkrun/algorithms/label.hpp>

#include "rims/passes.hpp"
#include "rims/regions.hpp"
#include "rims/row_order.hpp"

namespace chunkrun::algorithms {
namespace {

// Labels each tile alone, joins the parts of regions along the rims, and labels each tile again.
class Labelling {
 public:
  static constexpr std::int64_t work_per_cell = 16;
  static constexpr Needs needs{work_per_cell + 16, 16 + RowOrder::bytes_per_slot};

  Labelling(Passes& passes, bool takes_corners)
      : passes_(passes),
        takes_corners_(takes_corners),
        order_(rims_),
        marks_(rims_.size(), no_mark),
        parents_(rims_.size()),
        is_later_part_(rims_.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  // Returns the number of regions.
  std::int64_t run(std::int64_t slice) {
    const Grid input = passes_.input(slice);
    passes_.make({.reads = {input}, .work_per_cell = work_per_cell, .weight = 1},
                 std::bind_front(&Labelling::survey, this));
    join_parts();
    for (std::size_t tile = 0; tile < rims_.tile_count(); ++tile) discount_later_parts(tile);
    const std::int64_t count = order_.finish();
    passes_.make({.reads = {input},
                  .writes = {passes_.product("labels", slice, ElementType::int64)},
                  .work_per_cell = work_per_cell,
                  .weight = 1},
                 std::bind_front(&Labelling::number, this));
    return count;
  }

 private:
  using Mark = RowOrder::Mark;
  static constexpr Mark no_mark = -1;

  std::span<Index> parts_of(const Frame& frame, const VisitedTile& tile, Arena& arena) const {
    const VisitedCells& cells = tile.reads[0];
    const auto is_set = [](auto cell) { return cell < 0 || cell > 0; };
    return cells.type == ElementType::float32
               ? first_cells<float>(frame, cells.as<float>(), is_set, takes_corners_, arena)
               : first_cells<double>(frame, cells.as<double>(), is_set, takes_corners_, arena);
  }

  void survey(const Frame& frame, const VisitedTile& tile, Arena arena) {
    const std::span<Index> first = parts_of(frame, tile, arena);
    const std::span<Mark> marks = arena.take<Mark>(frame.size());
    const std::span<Index> slots = arena.take<Index>(frame.size());
    for (std::int64_t row = 0; row < frame.rows(); ++row) {
      const Mark start = order_.first_mark(frame, row);
      Mark mark = start;
      for (Index cell = frame.at(row, 0); cell < frame.at(row, frame.cols()); ++cell) {
        if (first[cell] != cell) continue;
        marks[cell] = mark++;
        slots[cell] = no_index;
      }
      order_.add(start, mark - start);
    }
    rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
      const Index part = first[frame.at(row, col)];
      if (part == no_index) return;
      if (slots[part] == no_index) slots[part] = slot;
      marks_[slot] = marks[part];
      parents_[slot] = slots[part];
    });
  }

  // A region's root is in the part that has its first cell.
  void join_parts() {
    rims_.for_pairs([&](Index slot, Index other, bool is_diagonal) {
      if (other == no_index || (is_diagonal && !takes_corners_) || marks_[slot] == no_mark ||
          marks_[other] == no_mark)
        return;
      Index early = root_of(parents_, slot);
      Index late = root_of(parents_, other);
      if (marks_[late] < marks_[early]) std::swap(early, late);
      parents_[late] = early;
    });
    for (Index slot = 0; slot < parents_.size(); ++slot) {
      parents_[slot] = root_of(parents_, slot);
      is_later_part_[slot] = marks_[slot] != marks_[parents_[slot]];
    }
  }

  // Those parts get no number, so the marks after them in their rows move up.
  void discount_later_parts(std::size_t tile) {
    const std::size_t first = tile * rims_.slots_in_tile();
    const std::size_t end = first + rims_.slots_in_tile();
    std::vector<Mark> dropped;
    for (std::size_t slot = first; slot < end; ++slot) {
      if (is_later_part_[slot]) dropped.push_back(marks_[slot]);
    }
    std::ranges::sort(dropped);
    dropped.erase(std::unique(dropped.begin(), dropped.end()), dropped.end());
    for (const Mark mark : dropped) order_.add(mark, -1);
    for (std::size_t slot = first; slot < end; ++slot) {
      if (Mark& mark = marks_[slot]; mark != no_mark && parents_[slot] == slot)
        mark -= std::ranges::lower_bound(dropped, mark) -
                std::ranges::lower_bound(dropped, order_.first_mark_beside(mark));
    }
  }

  void number(const Frame& frame, const VisitedTile& tile, Arena arena) const {
    const std::span<Index> first = parts_of(frame, tile, arena);
    const std::span<std::int64_t> numbers = arena.take<std::int64_t>(frame.size());
    std::ranges::fill(numbers, 0);
    rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
      if (is_later_part_[slot])
        numbers[first[frame.at(row, col)]] = order_.number_of(marks_[parents_[slot]]);
    });
    std::int64_t* label = tile.writes[0].as<std::int64_t>().data();
    for (std::int64_t row = 0; row < frame.rows(); ++row) {
      std::int64_t next = order_.number_of(order_.first_mark(frame, row));
      for (Index cell = frame.at(row, 0); cell < frame.at(row, frame.cols()); ++cell) {
        if (first[cell] == cell && numbers[cell] == 0) numbers[cell] = next++;
        *label++ = first[cell] == no_index ? 0 : numbers[first[cell]];
      }
    }
  }

  Passes& passes_;
  const Rims& rims_ = passes_.rims();
  bool takes_corners_;
  RowOrder order_;
  // By slot: the first cell of its part, its parent in a union-find forest, and whether its region
  // starts in another part.
  std::vector<Mark> marks_;
  std::vector<Index> parents_;
  std::vector<bool> is_later_part_;
};

}  // namespace
}  // namespace chunkrun::algorithms

namespace chunkrun {

GridJobReport label(const GridJob& job, const LabelOptions& options) {
  using namespace algorithms;
  if (options.neighbours != 4 && options.neighbours != 8)
    throw UsageError(fmt::format("a cell has 4 or 8 neighbours, not {}.", options.neighbours));
  OpenGridJob open(job);
  open.open_outputs({{.name = "labels",
                      .type = type_for_counts(open.shape()),
                      .attributes = Attributes{{"long_name", "number of the connected region"}}}});
  Passes passes(job, open, Labelling::needs, 2);
  std::int64_t regions = 0;
  for (std::int64_t slice = 0; slice < open.slices(); ++slice)
    regions += Labelling(passes, options.neighbours == 8).run(slice);
  return passes.commit({{"regions", regions}});
}

}  // namespace chunkrun
