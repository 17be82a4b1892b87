#include "drainage/fill.hpp"

#include <atomic>
#include <cmath>
#include <mutex>

#include "drainage/forest.hpp"
#include "drainage/spill_graph.hpp"

namespace chunkrun::algorithms {
namespace {

// The hollow of missing cells, and of all that lies beyond the grid.
constexpr Index outside = 0;

constexpr auto ignore_merge = [](const auto& /*saddle*/) {};

// Zeros of either sign may be the level of one lake, so a raised cell never gets -0.
template <class Real>
Real raised_to(Real height, Real level) {
  return level > height ? level + 0 : height;
}

// One tile, flooded alone. A hollow is the cells that descend to one pit. Those that reach the rim
// are the tile's sinks, and all others spill into one of those.
template <class Real>
class TileFlood {
 public:
  // A cell has up to three saddles, and no two pits are neighbours.
  static constexpr std::int64_t work_per_cell =
      sizeof(Real) + sizeof(Index) + 3 * sizeof(Saddle<Real>) +
      ceil_div(HollowMerger<Real>::bytes_per_hollow + sizeof(Spill<Real>), 4);

  TileFlood(const Frame& frame, std::span<const Real> cells, Arena& arena)
      : frame_(frame),
        cells_(cells),
        heights_(arena.take<Real>(frame.size())),
        hollows_(arena.take<Index>(frame.size())) {
    copy_heights();
    descend();
    find_roots(hollows_);
    const Index count = number_hollows(arena);
    const HollowMerger<Real> merger(find_saddles(arena), count, sink_count_, arena, ignore_merge);
    spills_ = merger.spills();
    saddles_ = merger.saddles();
  }

  Index sink_count() const { return sink_count_; }
  std::span<Saddle<Real>> saddles_between_sinks() const { return saddles_; }
  // These two are bottomless and `outside` for a missing cell.
  Real height_at(Index cell) const { return heights_[cell]; }
  Index hollow_at(Index cell) const { return hollows_[cell]; }

  // Gives each cell its height once its water can reach a sink, and twice that sink's number, plus
  // 1 if the cell rose.
  void write(std::span<Real> levels, std::span<Index> sinks) const {
    std::size_t place = 0;
    for (std::int64_t row = 0; row < frame_.rows(); ++row) {
      const Index* const hollows = &hollows_[frame_.at(row, 0)];
      for (std::int64_t col = 0; col < frame_.cols(); ++col, ++place) {
        const Spill<Real> spill = spills_[hollows[col]];
        sinks[place] = 2 * spill.to + (spill.level > cells_[place]);
        levels[place] = raised_to(cells_[place], spill.level);
      }
    }
  }

 private:
  // The ring is NaN, so that no comparison leads there.
  void copy_heights() {
    frame_.for_ring([&](std::int64_t row, std::int64_t col) {
      heights_[frame_.at(row, col)] = std::numeric_limits<Real>::quiet_NaN();
      hollows_[frame_.at(row, col)] = 0;
    });
    for (std::int64_t row = 0; row < frame_.rows(); ++row) {
      const Real* const given = cells_.data() + row * frame_.cols();
      std::transform(given, given + frame_.cols(), &heights_[frame_.at(row, 0)],
                     [](Real height) { return std::isnan(height) ? bottomless<Real> : height; });
    }
  }

  // Points each cell at its lowest neighbour. Of equal cells the earlier counts as the lower, so
  // that a flat has few pits. Missing cells point at the frame's corner.
  void descend() {
    const std::int64_t pitch = frame_.pitch();
    const std::int64_t cols = frame_.cols();
    for (std::int64_t row = 0; row < frame_.rows(); ++row) {
      const Index first = frame_.at(row, 0);
      const Real* __restrict const given = cells_.data() + row * cols;
      const Real* __restrict const heights = &heights_[first];
      Index* __restrict const next = &hollows_[first];
      for (std::int64_t col = 0; col < cols; ++col) {
        Real lowest = heights[col];
        Index step = 0;
        const auto consider = [&](std::int64_t offset, bool is_earlier) {
          const Real height = heights[col + offset];
          const bool is_lower = is_earlier ? height <= lowest : height < lowest;
          step = is_lower ? static_cast<Index>(offset) : step;
          lowest = is_lower ? height : lowest;
        };
        for (const std::int64_t offset : {std::int64_t{1}, pitch + 1, pitch, pitch - 1}) {
          consider(-offset, true);
          consider(offset, false);
        }
        next[col] = std::isnan(given[col]) ? 0 : first + static_cast<Index>(col) + step;
      }
    }
  }

  // Replaces each cell's pit by its number, with the sinks first. Returns how many there are.
  Index number_hollows(Arena arena) {
    const std::span<Index> numbers = arena.take<Index>(frame_.size());
    std::ranges::fill(numbers, no_index);
    numbers[0] = outside;
    Index count = 1;
    const auto number = [&](Index pit) {
      if (numbers[pit] == no_index) numbers[pit] = count++;
      return numbers[pit];
    };
    Frame::for_border(Box::of(frame_.box.shape()), [&](std::int64_t row, std::int64_t col) {
      number(hollows_[frame_.at(row, col)]);
    });
    sink_count_ = count;
    for (Index& hollow : hollows_) hollow = number(hollow);
    return count;
  }

  std::span<Saddle<Real>> find_saddles(Arena& arena) const {
    const std::span<Saddle<Real>> saddles = arena.take<Saddle<Real>>(3 * frame_.size());
    const Real* const heights = heights_.data();
    const Index* const hollows = hollows_.data();
    Saddle<Real>* end = saddles.data();
    const auto add = [&](Index cell, Index beside) {
      const Index one = hollows[cell];
      const Index other = hollows[beside];
      *end = {one, other, std::max(heights[cell], heights[beside])};
      end += one != other;
    };
    const Index down = frame_.offset({1, 0});
    for (std::int64_t row = 0; row < frame_.rows(); ++row) {
      const Index first = frame_.at(row, 0);
      const Index last = frame_.at(row, frame_.cols() - 1);
      for (Index cell = first; cell < last; ++cell) add(cell, cell + 1);
      if (row + 1 == frame_.rows()) break;
      for (Index cell = first; cell <= last; ++cell) add(cell, cell + down);
      // A diagonal matters only if both of the ways round it are higher.
      for (Index cell = first; cell < last; ++cell) {
        const Real a = heights[cell];
        const Real b = heights[cell + 1];
        const Real c = heights[cell + down];
        const Real d = heights[cell + down + 1];
        if (std::max(a, d) < std::min(b, c)) add(cell, cell + down + 1);
        if (std::max(b, c) < std::min(a, d)) add(cell + 1, cell + down);
      }
    }
    return {saddles.data(), end};
  }

  Frame frame_;
  std::span<const Real> cells_;
  std::span<Real> heights_;
  std::span<Index> hollows_;
  Index sink_count_ = 0;
  std::span<Spill<Real>> spills_;
  std::span<Saddle<Real>> saddles_;
};

// Floods each tile alone, floods the graph of all their sinks from outside, and raises each cell to
// its sink's level. Only comparisons are used, so any tiling gives the same bits.
template <class Real>
class Fill {
 public:
  // A slot has at most one saddle within its tile, and half of three with other tiles.
  static constexpr Needs needs{
      TileFlood<Real>::work_per_cell + 2 * sizeof(Real) + 2 * sizeof(Index),
      sizeof(Real) + sizeof(Index) + 5 * sizeof(Saddle<Real>) / 2 +
          HollowMerger<Real>::bytes_per_hollow + 2};

  explicit Fill(Passes& passes)
      : passes_(passes),
        heights_(rims_.size()),
        nodes_(rims_.size()),
        last_node_before_(rims_.tile_count()) {
    saddles_.reserve(5 * rims_.size() / 2);
  }

  std::int64_t run(const Grid& heights, const VisitOutput& filled) {
    // Flooding a tile again is quicker than a trip through the scratch file.
    const bool keeps_floods = passes_.has_room(2 * sizeof(Real) + sizeof(Index));
    Pass first{.reads = {heights}, .work_per_cell = TileFlood<Real>::work_per_cell};
    Pass second = first;
    first.weight = keeps_floods ? fill_weight - 1 : fill_weight / 2;
    second.weight = fill_weight - first.weight;
    second.writes = {filled};
    if (keeps_floods) {
      second.reads = {passes_.create(heights.type()), passes_.create(ElementType::uint32)};
      second.work_per_cell = 0;
      first.writes = {{second.reads[0]}, {second.reads[1]}};
    } else {
      second.work_per_cell += sizeof(Index);
    }
    passes_.make(std::move(first), std::bind_front(&Fill::survey, this));
    flood_sinks();
    passes_.make(std::move(second), std::bind_front(&Fill::raise, this));
    return raised_;
  }

 private:
  Index node_of(const Frame& frame, Index sink) const {
    return sink == outside ? outside : last_node_before_[frame.tile] + sink;
  }

  void survey(const Frame& frame, const VisitedTile& tile, Arena arena) {
    const TileFlood<Real> flood(frame, tile.reads[0].as<Real>(), arena);
    if (!tile.writes.empty()) flood.write(tile.writes[0].as<Real>(), tile.writes[1].as<Index>());
    last_node_before_[frame.tile] = last_node_.fetch_add(flood.sink_count() - 1);
    rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
      heights_[slot] = flood.height_at(frame.at(row, col));
      nodes_[slot] = node_of(frame, flood.hollow_at(frame.at(row, col)));
    });
    // A tree of saddles stands for them all.
    std::vector<Saddle<Real>> tree;
    HollowMerger<Real>(
        flood.saddles_between_sinks(), flood.sink_count(), 0, arena, [&](const Saddle<Real>& each) {
          tree.push_back({node_of(frame, each.one), node_of(frame, each.other), each.level});
        });
    const std::lock_guard lock(mutex_);
    saddles_.insert(saddles_.end(), tree.begin(), tree.end());
  }

  void flood_sinks() {
    rims_.for_pairs([&](Index slot, Index other, bool /*is_diagonal*/) {
      const Saddle<Real> saddle = other == no_index
                                      ? Saddle<Real>{nodes_[slot], outside, heights_[slot]}
                                      : Saddle<Real>{nodes_[slot], nodes_[other],
                                                     std::max(heights_[slot], heights_[other])};
      if (saddle.one == saddle.other) return;
      // Along a rim, most pairs repeat the one before.
      if (!saddles_.empty() && saddles_.back().one == saddle.one &&
          saddles_.back().other == saddle.other) {
        saddles_.back().level = std::min(saddles_.back().level, saddle.level);
      } else {
        saddles_.push_back(saddle);
      }
    });
    const Index count = last_node_ + 1;
    memory_.resize(static_cast<std::size_t>(count * HollowMerger<Real>::bytes_per_hollow +
                                            Arena::slack_bytes));
    Arena arena(memory_);
    spills_ = HollowMerger<Real>(saddles_, count, 1, arena, ignore_merge).spills();
  }

  void raise(const Frame& frame, const VisitedTile& tile, Arena arena) {
    const std::span<Real> levels = tile.reads[0].as<Real>();
    const bool was_kept = tile.reads.size() > 1;
    const std::span<Index> sinks =
        was_kept ? tile.reads[1].as<Index>() : arena.take<Index>(levels.size());
    if (!was_kept) TileFlood<Real>(frame, levels, arena).write(levels, sinks);
    const std::span<Real> filled = tile.writes[0].as<Real>();
    std::int64_t raised = 0;
    for (std::size_t cell = 0; cell < levels.size(); ++cell) {
      const Real level = spills_[node_of(frame, sinks[cell] / 2)].level;
      raised += (sinks[cell] & 1) | (level > levels[cell]);
      filled[cell] = raised_to(levels[cell], level);
    }
    raised_ += raised;
  }

  Passes& passes_;
  const Rims& rims_ = passes_.rims();
  // By slot. The sinks of all tiles are the nodes of one graph.
  std::vector<Real> heights_;
  std::vector<Index> nodes_;
  std::vector<Index> last_node_before_;
  std::atomic<Index> last_node_ = outside;
  std::mutex mutex_;
  std::vector<Saddle<Real>> saddles_;
  std::vector<std::byte> memory_;
  std::span<Spill<Real>> spills_;
  std::atomic<std::int64_t> raised_ = 0;
};

}  // namespace

Needs fill_needs(ElementType real) {
  return real == ElementType::float32 ? Fill<float>::needs : Fill<double>::needs;
}

std::int64_t fill_sinks(Passes& passes, const Grid& heights, const VisitOutput& filled) {
  return heights.type() == ElementType::float32 ? Fill<float>(passes).run(heights, filled)
                                                : Fill<double>(passes).run(heights, filled);
}

}  // namespace chunkrun::algorithms
