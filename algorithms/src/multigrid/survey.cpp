#include "multigrid/survey.hpp"

#include <fmt/format.h>

#include <mutex>
#include <numeric>

#include "multigrid/exact_sum.hpp"
#include "multigrid/magnitudes.hpp"
#include "rims/regions.hpp"

namespace chunkrun::algorithms {
namespace {

constexpr std::int64_t work_per_cell = 12;

// What some tiles have.
struct Findings {
  ExactSum sum;
  std::int64_t known = 0;
  std::int64_t unknown = 0;
  std::int64_t missing = 0;
  std::int64_t lakes = 0;
  std::int64_t infinite = 0;
  std::int64_t bad_f = 0;
  double least = INFINITY;
  double greatest = -INFINITY;
  double largest_f = 0;
  Magnitudes of_known;
  Magnitudes of_f;

  void add(const Findings& other) {
    if (other.known > 0) sum.add(other.sum);
    known += other.known;
    unknown += other.unknown;
    missing += other.missing;
    lakes += other.lakes;
    infinite += other.infinite;
    bad_f += other.bad_f;
    least = std::min(least, other.least);
    greatest = std::max(greatest, other.greatest);
    largest_f = std::max(largest_f, other.largest_f);
    of_known.add(other.of_known);
    of_f.add(other.of_f);
  }
};

// Each tile is sorted alone, and loses the lakes that lie within it. Seas are then joined along the
// rims, and the tiles that have part of a larger lake are visited again.
template <class Real>
class Surveyor {
 public:
  Surveyor(Passes& passes, const Statement& statement)
      : passes_(passes), statement_(statement), parents_(rims_.size()), states_(rims_.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  Survey run() {
    const Grid cells = passes_.create(element_type_of<Real>());
    std::vector<Grid> reads{statement_.u};
    if (statement_.land) reads.push_back(*statement_.land);
    std::vector<std::size_t> all_but_f(reads.size());
    std::iota(all_but_f.begin(), all_but_f.end(), 0);
    if (statement_.f) reads.push_back(*statement_.f);
    passes_.make({.reads = std::move(reads),
                  .read_once = std::move(all_but_f),
                  .writes = {{cells}},
                  .work_per_cell = work_per_cell,
                  .weight = Survey::weight},
                 std::bind_front(&Surveyor::sort, this));
    refuse_bad_numbers();
    if (std::vector<std::size_t> tiles = join_seas(); !tiles.empty()) {
      passes_.make({.reads = {cells},
                    .writes = {{cells}},
                    .tiles = std::move(tiles),
                    .work_per_cell = work_per_cell},
                   std::bind_front(&Surveyor::drop_wide_lakes, this));
    }
    Survey survey{.cells = cells,
                  .unknown_cells = all_.unknown - all_.lakes,
                  .lake_cells = all_.lakes,
                  .missing_cells = all_.missing,
                  .largest_f = all_.largest_f,
                  .giant_cells = all_.of_known.giants() + all_.of_f.giants()};
    if (all_.known == 0) return survey;
    // Adding 0 gives both zeros one sign.
    survey.least = all_.least + 0.0;
    survey.greatest = all_.greatest + 0.0;
    survey.mean = std::clamp(static_cast<double>(all_.sum.value() / all_.known), survey.least,
                             survey.greatest);
    return survey;
  }

 private:
  static constexpr Real unknown = INFINITY;
  static constexpr Real wall = NAN;
  enum State : std::uint8_t { is_wall, is_adrift, is_anchored };

  // The cells that are not on a side for which `test` holds.
  template <class Test>
  Box inside(Test test) const {
    const Boundary& sides = statement_.sides;
    return {test(sides.top), test(sides.left), rims_.grid().rows - test(sides.bottom),
            rims_.grid().cols - test(sides.right)};
  }

  void sort(const Frame& frame, const VisitedTile& tile, Arena arena) {
    const std::span<Real> cells = tile.writes[0].as<Real>();
    const Real* const u = tile.reads[0].as<Real>().data();
    const Real* const land = statement_.land ? tile.reads[1].as<Real>().data() : nullptr;
    const Real* const f = statement_.f ? tile.reads.back().as<Real>().data() : nullptr;
    const Box free = inside([](const Edge& edge) {
                       return edge.mode == EdgeMode::fixed;
                     }).relative_to(frame.box);
    Findings found;
    for (std::int64_t row = 0, at = 0; row < frame.rows(); ++row) {
      const bool is_row_free = row >= free.top && row < free.bottom;
      for (std::int64_t col = 0; col < frame.cols(); ++col, ++at) {
        const bool is_free = is_row_free && col >= free.left && col < free.right;
        const bool is_missing = std::isnan(u[at]);
        Real& cell = cells[static_cast<std::size_t>(at)];
        if ((land != nullptr && land[at] != 0) || (is_missing && !is_free)) {
          cell = wall;
        } else if (is_missing || (is_free && !statement_.knows_inside)) {
          cell = unknown;
          note_unknown(found, is_missing, f != nullptr ? f[at] : 0);
        } else {
          note_known(found, cell = u[at]);
        }
      }
    }
    if (found.known + found.unknown == std::ssize(cells)) {
      note_open_sea(frame, found.known > 0);
    } else if (found.known + found.unknown > 0) {
      found.lakes = note_seas(frame, cells, arena);
    }
    const std::lock_guard lock(mutex_);
    all_.add(found);
  }

  static void note_unknown(Findings& found, bool is_missing, double f) {
    ++found.unknown;
    found.missing += is_missing;
    found.bad_f += !std::isfinite(f);
    found.largest_f = std::max(found.largest_f, std::abs(f));
    found.of_f.add(f);
  }

  static void note_known(Findings& found, double value) {
    ++found.known;
    found.infinite += std::isinf(value);
    found.sum.add(value);
    found.of_known.add(value);
    found.least = std::min(found.least, value);
    found.greatest = std::max(found.greatest, value);
  }

  void refuse_bad_numbers() const {
    if (all_.infinite > 0) {
      throw UsageError(fmt::format(
          "u is infinite in {} of its known cells. Make them missing, or land.", all_.infinite));
    }
    if (all_.bad_f > 0) {
      throw UsageError(
          fmt::format("f is missing or infinite in {} of the cells to solve for. Give those a "
                      "value, or mark them in the input 'land'.",
                      all_.bad_f));
    }
  }

  bool touches_anchor(const Frame& frame, std::int64_t row, std::int64_t col) const {
    const Box cell = Box::of({1, 1}).moved({frame.box.top + row, frame.box.left + col});
    return cell.clipped(unanchored_).empty();
  }

  void note_open_sea(const Frame& frame, bool has_known) {
    Index first = no_index;
    rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
      parents_[slot] = first = std::min(first, slot);
      states_[slot] = has_known || touches_anchor(frame, row, col) ? is_anchored : is_adrift;
    });
  }

  static std::span<Index> seas_of(const Frame& frame, std::span<const Real> cells, Arena& arena) {
    return first_cells(
        frame, cells, [](Real cell) { return !std::isnan(cell); }, false, arena);
  }

  // Returns how many cells of lakes it has made walls.
  std::int64_t note_seas(const Frame& frame, std::span<Real> cells, Arena arena) {
    const std::span<Index> first = seas_of(frame, cells, arena);
    const std::span<Index> slots = arena.take<Index>(frame.size());
    const std::span<bool> is_safe = arena.take<bool>(frame.size());
    std::ranges::fill(is_safe, false);
    for_cells(frame, cells, [&](Index at, Real cell) {
      if (std::isfinite(cell)) is_safe[first[at]] = true;
    });
    rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
      const Index sea = first[frame.at(row, col)];
      if (sea == no_index) return;
      slots[sea] = slot;
      states_[slot] = is_safe[sea] || touches_anchor(frame, row, col) ? is_anchored : is_adrift;
    });
    rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
      const Index sea = first[frame.at(row, col)];
      if (sea == no_index) return;
      parents_[slot] = slots[sea];
      is_safe[sea] = true;
    });
    return drop(frame, cells, [&](Index at) { return !is_safe[first[at]]; });
  }

  // Returns the tiles that have a lake on their rims.
  std::vector<std::size_t> join_seas() {
    if (std::ranges::find(states_, is_adrift) == states_.end()) return {};
    rims_.for_pairs([&](Index slot, Index other, bool is_diagonal) {
      if (other == no_index || is_diagonal || states_[slot] == is_wall || states_[other] == is_wall)
        return;
      const Index one = root_of(parents_, slot);
      const Index two = root_of(parents_, other);
      parents_[std::max(one, two)] = std::min(one, two);
    });
    for (Index slot = 0; slot < states_.size(); ++slot) {
      if (states_[slot] == is_anchored) states_[root_of(parents_, slot)] = is_anchored;
    }
    std::vector<std::size_t> tiles;
    for (Index slot = 0; slot < states_.size(); ++slot) {
      states_[slot] = states_[root_of(parents_, slot)];
      if (states_[slot] == is_adrift && (tiles.empty() || tiles.back() != rims_.tile_of(slot)))
        tiles.push_back(rims_.tile_of(slot));
    }
    return tiles;
  }

  void drop_wide_lakes(const Frame& frame, const VisitedTile& tile, Arena arena) {
    const std::span<Real> cells = tile.writes[0].as<Real>();
    std::ranges::copy(tile.reads[0].as<Real>(), cells.begin());
    const std::span<Index> first = seas_of(frame, cells, arena);
    const std::span<bool> is_lake = arena.take<bool>(frame.size());
    std::ranges::fill(is_lake, false);
    rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
      if (states_[slot] == is_adrift) is_lake[first[frame.at(row, col)]] = true;
    });
    const std::int64_t count = drop(frame, cells, [&](Index at) { return is_lake[first[at]]; });
    const std::lock_guard lock(mutex_);
    all_.lakes += count;
  }

  template <class Visit>
  static void for_cells(const Frame& frame, std::span<Real> cells, Visit visit) {
    Real* cell = cells.data();
    for (std::int64_t row = 0; row < frame.rows(); ++row) {
      const Index end = frame.at(row, frame.cols());
      for (Index at = frame.at(row, 0); at < end; ++at) visit(at, *cell++);
    }
  }

  template <class IsLake>
  static std::int64_t drop(const Frame& frame, std::span<Real> cells, IsLake is_lake) {
    std::int64_t count = 0;
    for_cells(frame, cells, [&](Index at, Real& cell) {
      if (cell != unknown || !is_lake(at)) return;
      cell = wall;
      ++count;
    });
    return count;
  }

  Passes& passes_;
  const Rims& rims_ = passes_.rims();
  const Statement& statement_;
  const Box unanchored_ = inside(is_anchor);
  // By slot: its parent in a union-find forest, and whether its sea is known to have a known cell.
  std::vector<Index> parents_;
  std::vector<State> states_;
  std::mutex mutex_;
  Findings all_;
};

}  // namespace

bool is_anchor(const Edge& edge) {
  return edge.mode == EdgeMode::odd || (edge.mode == EdgeMode::constant && !std::isnan(edge.value));
}

Survey survey(Passes& passes, const Statement& statement) {
  return statement.u.type() == ElementType::float32 ? Surveyor<float>(passes, statement).run()
                                                    : Surveyor<double>(passes, statement).run();
}

}  // namespace chunkrun::algorithms
