#include "run/sweep.hpp"

#include <algorithm>

namespace chunkrun {
namespace {

constexpr std::size_t most_milestones = 1024;
// One window computes while the next uploads and the last downloads.
constexpr std::size_t visits_ahead = 3;

// The pieces that a window gathers, in runs that share a tile. Only a wrapped margin makes a run
// longer than one.
class PiecesByTile {
 public:
  PiecesByTile(const Tiling& tiling, const Window& window)
      : pieces_(tiling.pieces(window.gathered)) {
    for (Piece& piece : pieces_)
      piece.in_region = piece.in_region.moved({window.gathered.top - window.extent.top, 0});
    const auto by_tile = [](const Piece& a, const Piece& b) { return a.tile < b.tile; };
    std::sort(pieces_.begin(), pieces_.end(), by_tile);
    for (auto first = pieces_.begin(); first != pieces_.end();) {
      const auto last = std::upper_bound(first, pieces_.end(), *first, by_tile);
      runs_.emplace_back(&*first, static_cast<std::size_t>(last - first));
      first = last;
    }
  }

  auto begin() const { return runs_.begin(); }
  auto end() const { return runs_.end(); }

 private:
  std::vector<Piece> pieces_;
  std::vector<std::span<const Piece>> runs_;
};

}  // namespace

Sweep::Sweep(const RunSetup& setup, Tiers& tiers, const Peers& peers, RunGuard& guard,
             double least_half_seconds, std::function<void()> meanwhile)
    : setup_(setup),
      tiers_(tiers),
      peers_(peers),
      guard_(guard),
      meanwhile_(std::move(meanwhile)),
      grids_(setup.run.grids),
      work_(setup.work),
      next_tiles_(grids_.size()),
      visits_(setup.prepared.kernels.size()) {
  for (std::size_t i = 0; i < visits_.size(); ++i)
    steppers_.emplace_back(setup, tiers.devices()[i], least_half_seconds);
}

void Sweep::rewind(std::vector<std::vector<TileRef>> tiles) {
  for (std::size_t field = 0; field < tiles.size(); ++field)
    grids_[field]->tiles = std::move(tiles[field]);
  window_holds_grid_ = false;
}

// Sleeping tiles carry over, and the others' old versions go at once if nothing will read them.
void Sweep::start_versions(const std::vector<Window>& windows, bool reads_tiles,
                           const Hooks& hooks) {
  readers_left_.assign(work_.tiling.size(), 0);
  std::vector<bool> is_computed(work_.tiling.size());
  for (const Window& window : windows) {
    for (const auto pieces : PiecesByTile(work_.tiling, window))
      ++readers_left_[pieces.front().tile];
    for (const Piece& piece : work_.tiling.pieces(window.core)) is_computed[piece.tile] = true;
  }
  for (std::size_t field = 0; field < grids_.size(); ++field) {
    const FieldAccess access = work_.footprint.fields[field];
    if (!access.written) continue;
    std::vector<TileRef>& tiles = grids_[field]->tiles;
    next_tiles_[field].assign(tiles.size(), nullptr);
    for (std::size_t index = 0; index < tiles.size(); ++index) {
      next_tiles_[field][index] = peers_.if_elsewhere(work_.tiling, index);
      const bool sleeps = !is_computed[index] && !next_tiles_[field][index];
      if (sleeps && hooks.on_tile) hooks.on_tile(field, index, tiles[index]);
      if (sleeps && !hooks.drops_tiles) next_tiles_[field][index] = tiles[index];
      if (!access.read || !reads_tiles) tiles[index].reset();
    }
  }
}

// No barrier is needed between epochs: each task waits for just the tiles that it reads.
void Sweep::run(const EpochSteps& steps, const std::vector<Window>& windows, const Hooks& hooks) {
  // One window that is the whole grid still holds what it last scattered.
  const bool is_whole = windows.size() == 1 &&
                        windows.front().core == Box::of(work_.tiling.grid()) &&
                        windows.front().extent == windows.front().core;
  const bool gathers = !(std::exchange(window_holds_grid_, is_whole) && is_whole);
  start_versions(windows, gathers, hooks);
  double cells = 0;
  for (const Window& window : windows) cells += static_cast<double>(window.core.cells());
  share_submitted_ = static_cast<double>(steps.first_step) / static_cast<double>(work_.steps);
  for (const Window& window : windows) {
    WindowStepper& stepper = steppers_[window.device];
    stepper.begin(window);
    if (gathers) gather(window, hooks.drops_tiles ? Drops::all : Drops::written);
    Ticket last;
    stepper.advance(steps, window, [&](Ticket ticket, double updates) {
      last = ticket;
      share_submitted_ += updates / cells / static_cast<double>(work_.steps);
      milestones_.push_back({ticket, std::min(1.0, share_submitted_)});
      catch_up(most_milestones);
    });
    if (hooks.on_advanced) hooks.on_advanced(stepper, window);
    if (hooks.on_all_advanced && &window == &windows.back()) hooks.on_all_advanced();
    scatter(window, hooks);
    end_visit(window, last);
  }
  milestones_.push_back(
      {{},
       static_cast<double>(steps.first_step + steps.count()) / static_cast<double>(work_.steps)});
  for (std::size_t field = 0; field < grids_.size(); ++field) {
    if (work_.footprint.fields[field].written) grids_[field]->tiles = std::move(next_tiles_[field]);
  }
}

void Sweep::read(const EpochSteps& steps, const std::vector<Window>& windows) {
  window_holds_grid_ = false;
  for (const Window& window : windows) {
    WindowStepper& stepper = steppers_[window.device];
    stepper.begin(window);
    gather(window, Drops::none);
    Ticket last;
    stepper.advance(steps, window, [&](Ticket ticket, double /*updates*/) {
      milestones_.push_back({last = ticket, share_reported_});
    });
    end_visit(window, last);
  }
}

void Sweep::end_visit(const Window& window, Ticket last) {
  std::deque<Ticket>& visits = visits_[window.device];
  visits.push_back(last);
  if (visits.size() <= visits_ahead) return;
  while (!visits.front().is_done()) catch_up(milestones_.size() - 1);
  visits.pop_front();
}

void Sweep::gather(const Window& window, Drops drops) {
  const WindowStepper& stepper = steppers_[window.device];
  const PiecesByTile runs(work_.tiling, window);
  std::vector<std::pair<std::size_t, std::span<const Piece>>> wanted;
  for (const auto pieces : runs) {
    if (drops != Drops::none) --readers_left_[pieces.front().tile];
    for (std::size_t field = 0; field < grids_.size(); ++field) {
      if (work_.footprint.fields[field].read) wanted.emplace_back(field, pieces);
    }
  }
  // Hits are pinned first, so that no miss evicts a tile that this window needs.
  std::stable_partition(wanted.begin(), wanted.end(), [&](const auto& want) {
    return stepper.device().holds(*grids_[want.first]->tiles[want.second.front().tile]);
  });
  CopyBatch batch(tiers_, stepper.device());
  for (const auto& [field, pieces] : wanted) {
    TileRef& tile = grids_[field]->tiles[pieces.front().tile];
    batch.gather(*tile, pieces, stepper.surface(field));
    if ((drops == Drops::all ||
         (drops == Drops::written && work_.footprint.fields[field].written)) &&
        readers_left_[pieces.front().tile] == 0) {
      batch.then([&tile, &device = stepper.device(),
                  is_paged = !setup_.prepared.plan.bands[window.device].is_resident] {
        // A version that is kept for a replay, or by another grid, must not crowd the cache.
        if (is_paged && tile.use_count() > 1) device.release(*tile);
        tile.reset();
      });
    }
  }
  batch.submit();
}

void Sweep::scatter(const Window& window, const Hooks& hooks) {
  const WindowStepper& stepper = steppers_[window.device];
  CopyBatch batch(tiers_, stepper.device());
  for (const Piece& piece : work_.tiling.pieces(window.core)) {
    for (std::size_t field = 0; field < grids_.size(); ++field) {
      if (!work_.footprint.fields[field].written) continue;
      TileRef& tile = next_tiles_[field][piece.tile] =
          tiers_.make_tile(*grids_[field], piece.tile, work_.result_types[field]);
      batch.scatter(stepper.surface(field), tile->box.relative_to(window.extent), *tile);
      batch.then([&hooks, field, &tile, index = piece.tile] {
        if (hooks.on_tile) hooks.on_tile(field, index, tile);
        if (hooks.drops_tiles) tile.reset();
      });
    }
  }
  batch.submit();
}

void Sweep::catch_up(std::size_t most) {
  const RunOptions& options = setup_.run.options;
  guard_.check();
  while (!milestones_.empty() &&
         (milestones_.size() > most || milestones_.front().ticket.is_done())) {
    milestones_.front().ticket.wait();
    guard_.check();
    // An epoch that is replayed up to its stop test must not make the share fall.
    share_reported_ = std::max(share_reported_, milestones_.front().share_done);
    if (options.on_progress) guard_.call([&] { options.on_progress(share_reported_); });
    milestones_.pop_front();
    guard_.call(meanwhile_);
  }
}

}  // namespace chunkrun
