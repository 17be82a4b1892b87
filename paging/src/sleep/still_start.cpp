#include "sleep/still_start.hpp"

#include <map>

namespace chunkrun {
namespace {

// Tiles with the same values in every field share a kind.
class UniformKinds {
 public:
  struct Kind {
    bool is_kept = false;
    bool is_kept_at_edge = false;
  };

  UniformKinds(const RunSetup& setup, HostTier& host) : setup_(setup), host_(host) {}

  // Null unless the tile is uniform in every field.
  const Kind* of(std::size_t index) {
    std::vector<std::uint64_t> bits;
    for (const GridState* grid : setup_.run.grids) {
      if (!host_.is_uniform(*grid->tiles[index])) return nullptr;
      bits.push_back(grid->tiles[index]->uniform_as(setup_.work.footprint.type));
    }
    const auto [entry, is_new] = kinds_.try_emplace(bits);
    const TileOperator& rule = *setup_.run.rule;
    if (is_new) entry->second = {rule.keeps_uniform(bits, false), rule.keeps_uniform(bits, true)};
    return &entry->second;
  }

 private:
  const RunSetup& setup_;
  HostTier& host_;
  std::map<std::vector<std::uint64_t>, Kind> kinds_;
};

}  // namespace

std::vector<Box> first_changes(const RunSetup& setup, HostTier& host) {
  const Tiling& tiling = setup.work.tiling;
  const Shape counts = tiling.counts();
  UniformKinds kinds(setup, host);
  std::vector<const UniformKinds::Kind*> kind_of;
  for (std::size_t index = 0; index < tiling.size(); ++index) kind_of.push_back(kinds.of(index));
  std::vector<Box> changes;
  for (std::size_t index = 0; index < tiling.size(); ++index) {
    const Box box = tiling.box(index);
    const UniformKinds::Kind* kind = kind_of[index];
    if (kind == nullptr || !kind->is_kept) {
      changes.push_back(box);
      continue;
    }
    // A side is disturbed by other values beyond it.
    const auto add_side = [&](std::int64_t down, std::int64_t across, const Box& side) {
      const std::int64_t row = static_cast<std::int64_t>(index) / counts.cols + down;
      const std::int64_t col = static_cast<std::int64_t>(index) % counts.cols + across;
      const bool at_edge = row < 0 || row == counts.rows || col < 0 || col == counts.cols;
      const bool wraps =
          down != 0 ? setup.work.footprint.wraps_rows : setup.work.footprint.wraps_cols;
      const std::int64_t other =
          (row + counts.rows) % counts.rows * counts.cols + (col + counts.cols) % counts.cols;
      if ((at_edge && !kind->is_kept_at_edge) ||
          ((wraps || !at_edge) && kind_of[static_cast<std::size_t>(other)] != kind))
        changes.push_back(side);
    };
    add_side(-1, 0, {box.top, box.left, box.top + 1, box.right});
    add_side(1, 0, {box.bottom - 1, box.left, box.bottom, box.right});
    add_side(0, -1, {box.top, box.left, box.bottom, box.left + 1});
    add_side(0, 1, {box.top, box.right - 1, box.bottom, box.right});
  }
  return changes;
}

bool looks_still(const RunSetup& setup, HostTier& host) {
  // These fractions of the way through the tiles fall in different rows and columns.
  constexpr std::array places{0.137, 0.389, 0.611, 0.863};
  int flat_places = 0;
  for (const double place : places) {
    const auto index =
        static_cast<std::size_t>(place * static_cast<double>(setup.work.tiling.size()));
    bool is_flat = true;
    for (std::size_t field = 0; field < setup.run.grids.size() && is_flat; ++field) {
      const FieldAccess access = setup.work.footprint.fields[field];
      is_flat =
          !access.read || !access.written || host.looks_flat(*setup.run.grids[field]->tiles[index]);
    }
    if (is_flat && ++flat_places == 2) return true;
  }
  return false;
}

}  // namespace chunkrun
