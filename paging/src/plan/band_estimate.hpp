#pragma once

#include <limits>

#include "plan/planner.hpp"

namespace chunkrun {

inline constexpr std::int64_t impossible = std::numeric_limits<std::int64_t>::max();
/// About as many tiles as one launch copies. A smaller cache multiplies the launches.
inline constexpr std::int64_t batch_slots = 24;

/// One axis of a band, cut into `windows` runs of tiles that are as even as can be.
struct Cut {
  std::int64_t length;  ///< Of the whole grid, in cells.
  std::int64_t tile;
  std::int64_t margin;
  bool wraps;
  std::int64_t first_tile;
  std::int64_t tiles;
  std::int64_t windows;
  /// For skewed windows, how far one holds cells ahead of its core and behind it. Otherwise 0.
  std::int64_t lead = 0;
  std::int64_t trail = 0;

  bool is_skewed() const { return lead > 0; }
  std::int64_t start(std::int64_t window) const {
    return std::min(length, (first_tile + window * tiles / windows) * tile);
  }
  std::int64_t all_tiles() const { return ceil_div(length, tile); }
  /// How many of the band's two ends have a margin.
  std::int64_t open_ends() const;
  std::int64_t most_core_tiles() const { return ceil_div(tiles, windows); }
  std::int64_t most_margins() const { return std::min<std::int64_t>(2, windows - 1 + open_ends()); }
  std::int64_t most_tiles_read() const;
  std::int64_t tiles_with_halo() const;
  std::int64_t longest_extent() const;
  /// The sum of all windows' extents when their margins are `width` cells wide.
  double total_extent(double width) const;
  double total_pieces() const;
};

/// Down and across. `skewed_steps` is as in Band.
std::pair<Cut, Cut> cuts(const Workload& work, const Box& tiles, std::int64_t epoch,
                         Shape window_counts, std::int64_t skewed_steps);

/// The cells of one field that a band's windows take from tiles, with the whole of each tile.
double cells_read_in_epoch(const Workload& work, const Band& band, std::int64_t epoch);

/// One way to run a band, with what it would need and take.
class BandEstimate {
 public:
  BandEstimate(const Workload& work, const Machine& machine, const Box& tiles, std::int64_t epoch,
               Shape window_counts, bool is_skewed = false);

  /// The budget needed with a cache of `most_slots`, or fewer if it could not use them all.
  std::int64_t bytes_needed(std::int64_t most_slots) const;
  double seconds() const;
  Band band() const;

 private:
  Shape window() const { return {down_.longest_extent(), across_.longest_extent()}; }
  std::int64_t windows() const { return down_.windows * across_.windows; }
  std::int64_t cell_bytes() const { return work_.cell().bytes(); }
  std::int64_t slot() const { return work_.slot_bytes(); }
  Shape buffer_shape() const;
  std::int64_t buffer_bytes() const;
  std::int64_t bytes_outside_cache() const;
  std::int64_t cache_slots() const { return (machine_.budget - bytes_outside_cache()) / slot(); }
  std::int64_t slots_for_overlap() const;
  bool is_resident() const;
  double pieces_read() const;
  double tiles_written() const;
  double seconds_for_tiles(double count) const;
  double link_seconds() const;
  double exposed_halo_seconds() const;
  double compute_seconds(std::int64_t steps) const;
  double epoch_seconds(std::int64_t steps) const;

  const Workload& work_;
  const Machine& machine_;
  Box tiles_;
  std::int64_t epoch_;
  std::int64_t skewed_steps_;
  Cut down_{};
  Cut across_{};
  std::int64_t read_fields_;
  std::int64_t written_fields_;
};

}  // namespace chunkrun
