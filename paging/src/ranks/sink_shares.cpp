#include "ranks/sink_shares.hpp"

#include <fmt/format.h>

#include "plan/planner.hpp"
#include "ranks/packing.hpp"

namespace chunkrun {

SinkShares::SinkShares(Ranks& ranks, const Tiling& tiles, CellLayout cell,
                       const SinkMaker& make_sink)
    : tiles_(tiles),
      rank_count_(ranks.count()),
      strip_rows_(tiles.grid().rows),
      blocks_(tiles.grid(), begin(ranks, cell, make_sink)) {
  if (strip_rows_ == tiles.grid().rows ||
      (strip_rows_ > 0 && strip_rows_ % blocks_.tile().rows == 0))
    return;
  throw UsageError(
      fmt::format("a sink's {} rows for one rank are not a multiple of its blocks' {}.",
                  strip_rows_, blocks_.tile().rows));
}

// Making a sink may create a file, so the other ranks make theirs only if they will be used.
Shape SinkShares::begin(Ranks& ranks, CellLayout cell, const SinkMaker& make_sink) {
  const bool is_first = ranks.rank() == 0;
  if (is_first) {
    sink_ = make_sink ? make_sink() : nullptr;
    if (!sink_) throw UsageError("an output's sink is null.");
  }
  is_on_every_rank_ =
      unpacked<bool>(ranks.broadcast(packed(is_first && sink_->is_on_every_rank())));
  if (!is_on_every_rank_) {
    return unpacked<Shape>(ranks.broadcast(
        packed(is_first ? begin_sink(*sink_, tiles_.grid(), cell, tiles_.tile()) : Shape())));
  }
  if (!is_first && make_sink) sink_ = make_sink();
  if (!sink_ || !sink_->is_on_every_rank()) {
    throw UsageError(
        "each rank writes its own part of this output, so every rank must give a sink for it.");
  }
  const Shape block = begin_sink(*sink_, tiles_.grid(), cell, tiles_.tile());
  const std::int64_t wanted_rows = sink_->rows_for_one_rank();
  strip_rows_ = std::min(wanted_rows == 0 ? block.rows : wanted_rows, tiles_.grid().rows);
  if (!ranks.are_alike(Packer().add(block).add(strip_rows_).bytes()))
    throw UsageError("the ranks' sinks for one output want different blocks or strips of rows.");
  return block;
}

Box SinkShares::strip_at(std::int64_t row) const {
  const std::int64_t top = round_down(row, strip_rows_);
  return {top, 0, std::min(top + strip_rows_, tiles_.grid().rows), tiles_.grid().cols};
}

// The top of the first strip whose middle row is that one or a later one.
std::int64_t SinkShares::first_strip_from(std::int64_t row) const {
  const Box strip = strip_at(row);
  return strip.top + strip.rows() / 2 < row ? strip.bottom : strip.top;
}

Box SinkShares::share_of(int rank) const {
  if (!is_on_every_rank_) return rank == 0 ? Box::of(tiles_.grid()) : Box();
  const Box band = cells_of_rank(tiles_, rank, rank_count_);
  return {first_strip_from(band.top), 0, first_strip_from(band.bottom), band.right};
}

std::vector<std::int64_t> SinkShares::block_rows_of(int rank) const {
  const Box share = share_of(rank);
  const Box band = cells_of_rank(tiles_, rank, rank_count_);
  const std::int64_t height = blocks_.tile().rows;
  std::vector<std::int64_t> rows;
  for (std::int64_t top = share.top; top < share.bottom; top += height)
    rows.push_back(top / height);
  std::stable_partition(rows.begin(), rows.end(), [&](std::int64_t row) {
    const Box strip = strip_at(row * height);
    return strip.clipped(band) != strip;
  });
  return rows;
}

}  // namespace chunkrun
