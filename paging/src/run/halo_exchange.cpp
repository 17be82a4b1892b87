#include "run/halo_exchange.hpp"

namespace chunkrun {
namespace {

bool is_read(FieldAccess access) {
  return access.read;
}

bool evolves(FieldAccess access) {
  return access.read && access.written;
}

}  // namespace

HaloExchange::HaloExchange(const RunSetup& setup, Tiers& tiers, Peers& peers)
    : setup_(setup), tiers_(tiers), peers_(peers) {
  if (!setup.run.has_steps()) return;
  const Workload& work = setup.work;
  const int rank = peers_.ranks().rank();
  const int count = peers_.ranks().count();
  // All ranks pass their rows the same distance at once, so that none waits for a chain of others.
  std::map<std::tuple<int, std::int64_t, int>, Crossing> ordered;
  for (int to = 0; to < count; ++to) {
    std::map<int, std::int64_t> rows_from;
    for (const std::int64_t row :
         halo_rows(work, band_of_rank(work.tiling, to, count), setup.prepared.plan.epoch)) {
      const int from = rank_of_row(work.tiling, row, count);
      if (from == rank || to == rank)
        ordered[{(to - from + count) % count, rows_from[from]++, from}] = {row, from, to};
    }
  }
  for (const auto& entry : ordered) crossings_.push_back(entry.second);
}

// `tile_at` gives null for a tile that need not cross.
void HaloExchange::exchange(const std::function<bool(FieldAccess)>& is_wanted,
                            const std::function<Tile*(const Key&)>& tile_at) {
  const std::vector<FieldAccess>& fields = setup_.work.footprint.fields;
  const std::int64_t cols = setup_.work.tiling.counts().cols;
  for (const auto& [row, from, to] : crossings_) {
    for (std::size_t field = 0; field < fields.size(); ++field) {
      for (std::int64_t col = 0; col < cols && is_wanted(fields[field]); ++col) {
        const Key key(field, row * cols + col);
        Tile* tile = tile_at(key);
        if (tile == nullptr) continue;
        if (from == peers_.ranks().rank()) {
          peers_.halo_post().send(*tile, tile->box, to);
        } else {
          incoming_[key] = tiers_.make_tile(*setup_.run.grids[field], key.second);
          peers_.halo_post().receive(*incoming_[key], from);
        }
      }
    }
  }
}

void HaloExchange::start() {
  exchange(is_read, [&](const Key& key) {
    Tile& tile = *setup_.run.grids[key.first]->tiles[key.second];
    return tile.is_common() ? nullptr : &tile;
  });
  install();
}

void HaloExchange::expect_tiles() {
  const std::vector<FieldAccess>& fields = setup_.work.footprint.fields;
  const std::int64_t cols = setup_.work.tiling.counts().cols;
  for (const Crossing& crossing : crossings_) {
    for (std::size_t field = 0; field < fields.size(); ++field) {
      if (crossing.from != peers_.ranks().rank() || !evolves(fields[field])) continue;
      for (std::int64_t col = 0; col < cols; ++col)
        outgoing_.emplace(Key(field, crossing.row * cols + col), nullptr);
    }
  }
  unmade_ = outgoing_.size();
}

// Margins are symmetric, so every rank that has rows to receive has rows to send, and gets here.
void HaloExchange::note(std::size_t field, std::size_t index, const TileRef& tile) {
  const auto awaited = outgoing_.find({field, index});
  if (awaited == outgoing_.end()) return;
  awaited->second = tile;
  if (--unmade_ > 0) return;
  exchange(evolves, [&](const Key& key) {
    const auto made = outgoing_.find(key);
    return (made == outgoing_.end() ? peers_.elsewhere() : made->second).get();
  });
  outgoing_.clear();
}

void HaloExchange::install() {
  for (auto& [key, tile] : std::exchange(incoming_, {}))
    setup_.run.grids[key.first]->tiles[key.second] = std::move(tile);
}

void HaloExchange::finish() {
  for (GridState* grid : setup_.run.grids) peers_.keep_own_tiles(*grid);
}

}  // namespace chunkrun
