#include "sweep.hpp"

#include <algorithm>

namespace chunkrun {
namespace {

constexpr std::size_t most_milestones = 1024;
// One window computes while the next uploads and the last downloads.
constexpr std::size_t visits_ahead = 3;

// A region's pieces, in runs that share a tile. Only a wrapped margin makes a run longer than one.
class PiecesByTile {
 public:
  PiecesByTile(const Tiling& tiling, const Box& region) : pieces_(tiling.pieces(region)) {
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

Sweep::Sweep(Store& store, const Run& run, const Workload& work, const Plan& plan,
             const std::vector<std::unique_ptr<WindowKernel>>& kernels,
             const std::deque<WordBuffer>& totals)
    : store_(store),
      run_(run),
      work_(work),
      plan_(plan),
      test_(run.rule->stop_test()),
      totals_(totals),
      next_tiles_(run.grids.size()),
      visits_(kernels.size()) {
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    visitors_.emplace_back(store.devices()[i], *kernels[i], work.footprint, plan.bands[i],
                           test_ != nullptr ? totals[i].get() : nullptr,
                           test_ != nullptr ? test_->word_count() : 0);
  }
  for (const auto& [grid, sink] : run.outputs)
    streams_.emplace_back(store, *grid, *sink, run.options.stop);
}

// No barrier is needed between epochs: each task waits for just the tiles that it reads.
void Sweep::run(RunSummary& summary) {
  const bool streams = test_ == nullptr && work_.steps > 0;
  const auto is_streamed = [&](const GridState* grid) {
    const auto field = std::find(run_.grids.begin(), run_.grids.end(), grid);
    return streams && field != run_.grids.end() &&
           work_.footprint.fields[static_cast<std::size_t>(field - run_.grids.begin())].written;
  };
  if (test_ != nullptr) run_to_stop(summary);
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    if (!is_streamed(run_.outputs[i].first)) streams_[i].add_all(run_.outputs[i].first->tiles);
  }
  for (std::int64_t index = 0; streams && summary.steps < work_.steps; ++index) {
    const Epoch epoch = plan_epoch(work_, plan_, index, summary.steps);
    summary.steps += epoch.steps;
    run_epoch(epoch, {}, summary.steps == work_.steps);
  }
  follow_devices(0);
  if (!run_.options.discards_grids) return;
  for (GridState* grid : run_.grids) store_.populate(*grid, nullptr, 0);
}

void Sweep::run_to_stop(RunSummary& summary) {
  summary.converged = false;
  for (std::int64_t index = 0; summary.steps < work_.steps && !*summary.converged; ++index) {
    Epoch epoch = plan_epoch(work_, plan_, index, summary.steps);
    const std::vector<std::int64_t> checks = checks_in(epoch);
    // A test that holds midway needs the epoch's first versions again.
    std::vector<std::vector<TileRef>> start;
    if (!checks.empty() && checks.front() < epoch.steps) {
      for (const GridState* grid : run_.grids) start.push_back(grid->tiles);
    }
    run_epoch(epoch, checks, false);
    const std::optional<std::int64_t> stop = first_that_holds(epoch, checks);
    if (stop && *stop < epoch.steps) {
      for (std::size_t field = 0; field < start.size(); ++field)
        run_.grids[field]->tiles = std::move(start[field]);
      window_is_current_ = false;
      Workload shorter = work_;
      shorter.steps = epoch.first_step + *stop;
      epoch = plan_epoch(shorter, plan_, index + 1, epoch.first_step);
      run_epoch(epoch, {}, false);
    }
    summary.steps += epoch.steps;
    summary.converged = stop.has_value();
  }
}

std::vector<std::int64_t> Sweep::checks_in(const Epoch& epoch) const {
  std::vector<std::int64_t> checks;
  const std::int64_t interval = test_->interval();
  for (std::int64_t steps = interval - epoch.first_step % interval; steps <= epoch.steps;
       steps += interval)
    checks.push_back(steps);
  if (epoch.first_step + epoch.steps == work_.steps && work_.steps % interval != 0)
    checks.push_back(epoch.steps);
  return checks;
}

// This is where every device meets, since none may go on until all of their totals are in.
std::optional<std::int64_t> Sweep::first_that_holds(const Epoch& epoch,
                                                    std::span<const std::int64_t> checks) {
  if (checks.empty()) return std::nullopt;
  const auto count = static_cast<std::size_t>(test_->word_count());
  words_.assign(visitors_.size() * checks.size() * count, 0);
  const auto words_at = [&](std::size_t device, std::size_t check, std::size_t check_count = 1) {
    return std::span(words_).subspan((device * checks.size() + check) * count, check_count * count);
  };
  Tickets read;
  for (DeviceTier& device : store_.devices()) {
    read.add(device.compute().submit(
        {}, [queue = device.compute().queue(), totals = totals_[device.index()].get(),
             words = words_at(device.index(), 0, checks.size())] {
          return cl::read_words(queue, totals, words);
        }));
  }
  follow_devices(0);
  read.wait();
  store_.check(run_.options.stop);
  for (std::size_t check = 0; check < checks.size(); ++check) {
    for (std::size_t device = 1; device < visitors_.size(); ++device)
      test_->merge(words_at(device, check), words_at(0, check));
    if (test_->holds(words_at(0, check), plan_.grid, epoch.first_step + checks[check]))
      return checks[check];
  }
  return std::nullopt;
}

void Sweep::run_epoch(const Epoch& epoch, std::span<const std::int64_t> checks, bool streams) {
  readers_left_.assign(work_.tiling.size(), 0);
  for (const Window& window : epoch.windows) {
    for (const auto pieces : PiecesByTile(work_.tiling, window.extent))
      ++readers_left_[pieces.front().tile];
  }
  for (std::size_t field = 0; field < run_.grids.size(); ++field) {
    const FieldAccess access = work_.footprint.fields[field];
    if (access.written) next_tiles_[field].assign(work_.tiling.size(), nullptr);
    if (access.written && !access.read) run_.grids[field]->tiles.clear();
  }
  for (std::size_t i = 0; i < visitors_.size() && !checks.empty(); ++i) {
    Lane& lane = store_.devices()[i].compute();
    lane.submit(
        {}, [&lane, totals = totals_[i].get(), count = std::ssize(checks) * test_->word_count()] {
          cl::clear_words(lane.queue(), totals, count);
          return cl::marker(lane.queue());
        });
  }
  const double all_updates =
      static_cast<double>(plan_.grid.cells()) * static_cast<double>(work_.steps);
  for (const Window& window : epoch.windows) {
    // One window that is the whole grid still holds what it last scattered.
    if (window_is_current_) {
      for (std::size_t field = 0; field < run_.grids.size(); ++field) {
        if (work_.footprint.fields[field].written) run_.grids[field]->tiles.clear();
      }
    } else {
      gather(window, streams && run_.options.discards_grids);
    }
    window_is_current_ = plan_.window_count == 1 && window.extent == window.core;
    Ticket last;
    visitors_[window.device].advance(epoch, window, checks, [&](Ticket ticket, double updates) {
      last = ticket;
      updates_submitted_ += updates;
      milestones_.push_back({ticket, std::min(1.0, updates_submitted_ / all_updates)});
      follow_devices(most_milestones);
    });
    scatter(window, streams);
    std::deque<Ticket>& visits = visits_[window.device];
    visits.push_back(last);
    if (visits.size() > visits_ahead) {
      while (!visits.front().is_done()) follow_devices(milestones_.size() - 1);
      visits.pop_front();
    }
  }
  for (std::size_t field = 0; field < run_.grids.size(); ++field) {
    if (work_.footprint.fields[field].written)
      run_.grids[field]->tiles = std::move(next_tiles_[field]);
  }
}

void Sweep::gather(const Window& window, bool is_last_read) {
  const Visitor& visitor = visitors_[window.device];
  const PiecesByTile runs(work_.tiling, window.extent);
  std::vector<std::pair<std::size_t, std::span<const Piece>>> wanted;
  for (const auto pieces : runs) {
    --readers_left_[pieces.front().tile];
    for (std::size_t field = 0; field < run_.grids.size(); ++field) {
      if (work_.footprint.fields[field].read) wanted.emplace_back(field, pieces);
    }
  }
  // Hits are pinned first, so that no miss evicts a tile that this window needs.
  std::stable_partition(wanted.begin(), wanted.end(), [&](const auto& want) {
    return visitor.device().holds(*run_.grids[want.first]->tiles[want.second.front().tile]);
  });
  CopyBatch batch(visitor.device());
  for (const auto& [field, pieces] : wanted) {
    TileRef& tile = run_.grids[field]->tiles[pieces.front().tile];
    batch.gather(*tile, pieces, visitor.surface(field));
    if ((is_last_read || work_.footprint.fields[field].written) &&
        readers_left_[pieces.front().tile] == 0) {
      batch.then(
          [&tile, &device = visitor.device(), is_paged = !plan_.bands[window.device].is_resident] {
            // A version that is kept for a replay, or by another grid, must not crowd the cache.
            if (is_paged && tile.use_count() > 1) device.release(*tile);
            tile.reset();
          });
    }
  }
  batch.submit();
}

void Sweep::scatter(const Window& window, bool streams) {
  const Visitor& visitor = visitors_[window.device];
  CopyBatch batch(visitor.device());
  for (const Piece& piece : work_.tiling.pieces(window.core)) {
    for (std::size_t field = 0; field < run_.grids.size(); ++field) {
      if (!work_.footprint.fields[field].written) continue;
      TileRef& tile = next_tiles_[field][piece.tile] =
          store_.make_tile(*run_.grids[field], piece.tile);
      batch.scatter(visitor.surface(field), tile->box.relative_to(window.extent), *tile);
      if (!streams) continue;
      batch.then([this, field, &tile, index = piece.tile] {
        for (std::size_t i = 0; i < streams_.size(); ++i) {
          if (run_.outputs[i].first == run_.grids[field]) streams_[i].add(index, tile);
        }
        if (run_.options.discards_grids) tile.reset();
      });
    }
  }
  batch.submit();
}

// Reports the milestones that the devices have passed, waiting until no more than `most` are left.
void Sweep::follow_devices(std::size_t most) {
  const RunOptions& options = run_.options;
  store_.check(options.stop);
  while (!milestones_.empty() &&
         (milestones_.size() > most || milestones_.front().ticket.is_done())) {
    milestones_.front().ticket.wait();
    store_.check(options.stop);
    if (options.on_progress) options.on_progress(milestones_.front().share_done);
    milestones_.pop_front();
  }
}

}  // namespace chunkrun
