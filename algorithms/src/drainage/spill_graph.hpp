#pragma once

#include <limits>
#include <numeric>
#include <vector>

#include "rims/arena.hpp"
#include "rims/rims.hpp"

/// Graphs of hollows, and of the levels at which water passes between them.
namespace chunkrun::algorithms {

template <class Real>
struct Saddle {
  Index one;
  Index other;
  Real level;
};

/// Where a hollow's water ends up, and the highest level on its way.
template <class Real>
struct Spill {
  Index to;
  Real level;
};

template <class Real>
inline constexpr Real bottomless = -std::numeric_limits<Real>::infinity();

/// Merges each hollow into the one beyond its lowest saddle, round after round, as in Boruvka's
/// method for a spanning tree. A merge changes no level at which two others connect.
template <class Real>
class HollowMerger {
 public:
  static constexpr std::int64_t bytes_per_hollow = 2 * sizeof(Spill<Real>) + sizeof(Index);

  /// The first `sinks` of the `count` hollows are merged into no other. It reorders `saddles`.
  /// `on_merge` is given a saddle for each merge, and those connect the hollows as all did.
  template <class OnMerge>
  HollowMerger(std::span<Saddle<Real>> saddles, Index count, Index sinks, Arena& arena,
               OnMerge on_merge)
      : saddles_(saddles), spills_(arena.take<Spill<Real>>(count)) {
    Arena rest = arena;
    const std::span<Spill<Real>> lowest = rest.take<Spill<Real>>(count);
    for (Index hollow = 0; hollow < count; ++hollow)
      lowest[hollow] = spills_[hollow] = {hollow, bottomless<Real>};
    const std::span<Index> all = rest.take<Index>(count - sinks);
    std::iota(all.begin(), all.end(), sinks);
    for (std::span<Index> left = all; !left.empty();) {
      find_lowest(left, lowest);
      // Two hollows may each spill into the other. The one with the lower index then survives.
      const auto stays = [&](Index hollow) {
        return lowest[hollow].to > hollow && lowest[lowest[hollow].to].to == hollow;
      };
      const std::span<Index> gone(std::partition(left.begin(), left.end(), stays), left.end());
      for (const Index hollow : gone) {
        if (lowest[hollow].to == hollow) continue;
        spills_[hollow] = lowest[hollow];
        on_merge(Saddle<Real>{hollow, lowest[hollow].to, lowest[hollow].level});
      }
      follow(gone);
      drop_inner_saddles();
      left = left.first(left.size() - gone.size());
    }
    follow(all);
  }

  /// By hollow. Each leads to a sink, if there is a way to one.
  std::span<Spill<Real>> spills() const { return spills_; }
  /// Those that remain between the sinks.
  std::span<Saddle<Real>> saddles() const { return saddles_; }

 private:
  // Of equal saddles the first wins, so choices form no loop of more than two. A sink's level
  // stays bottomless, and nothing is lower than that.
  void find_lowest(std::span<const Index> hollows, std::span<Spill<Real>> lowest) const {
    for (const Index hollow : hollows)
      lowest[hollow] = {hollow, std::numeric_limits<Real>::quiet_NaN()};
    Spill<Real> unused{};
    const auto offer = [&](Index from, Index to, Real level) {
      *(level >= lowest[from].level ? &unused : &lowest[from]) = {to, level};
    };
    for (const Saddle<Real>& saddle : saddles_) {
      offer(saddle.one, saddle.other, saddle.level);
      offer(saddle.other, saddle.one, saddle.level);
    }
  }

  // Points their spills at the ends of their chains.
  void follow(std::span<const Index> hollows) {
    for (Index changes = 1; changes != 0;) {
      changes = 0;
      for (const Index hollow : hollows) {
        Spill<Real>& spill = spills_[hollow];
        const Spill<Real> further = spills_[spill.to];
        changes |= further.to ^ spill.to;
        spill = {further.to, std::max(spill.level, further.level)};
      }
    }
  }

  void drop_inner_saddles() {
    std::size_t kept = 0;
    for (const Saddle<Real> saddle : saddles_) {
      const Index one = spills_[saddle.one].to;
      const Index other = spills_[saddle.other].to;
      saddles_[kept] = {one, other, saddle.level};
      kept += one != other;
    }
    saddles_ = saddles_.first(kept);
  }

  std::span<Saddle<Real>> saddles_;
  std::span<Spill<Real>> spills_;
};

}  // namespace chunkrun::algorithms
