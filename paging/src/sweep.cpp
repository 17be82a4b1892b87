#include "sweep.hpp"

#include <algorithm>

namespace chunkrun {
namespace {

// A task is the grain of progress reports and of stopping.
constexpr double seconds_in_task = 0.02;
constexpr std::size_t most_launches_in_task = 64;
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

// Launches to enqueue together. The buffers of written fields trade places after each.
struct LaunchTask {
  std::vector<Launch> launches;
  std::vector<cl_mem> before;
  std::vector<cl_mem> after;

  cl::Event operator()(WindowKernel& kernel, cl_command_queue queue) {
    for (Launch& launch : launches) {
      launch.before = before;
      launch.after = after;
      kernel.enqueue(queue, launch);
      for (std::size_t i = 0; i < before.size(); ++i) {
        if (after[i] != nullptr) std::swap(before[i], after[i]);
      }
    }
    return cl::marker(queue);
  }
};

}  // namespace

Sweep::Sweep(Store& store, const Workload& workload, const Plan& plan, WindowKernel& kernel,
             const std::vector<GridState*>& grids, const RunOptions& options)
    : store_(store),
      device_(store.device()),
      workload_(workload),
      plan_(plan),
      kernel_(kernel),
      options_(options),
      cell_bytes_(size_of(workload.footprint.type)) {
  const Memory* buffer = device_.windows().data();
  for (std::size_t i = 0; i < grids.size(); ++i) {
    Field field{.grid = grids[i], .access = workload.footprint.fields[i], .before = buffer++};
    if (field.access.written) field.after = buffer++;
    fields_.push_back(std::move(field));
  }
}

// No barrier is needed between epochs: each task waits for just the tiles that it reads.
void Sweep::run() {
  for (std::int64_t index = 0; index < epoch_count(workload_, plan_); ++index) {
    run_epoch(plan_epoch(workload_, plan_, index));
  }
  follow_device(0);
}

void Sweep::run_epoch(const Epoch& epoch) {
  const std::size_t tile_count = workload_.tiling.size();
  readers_left_.assign(tile_count, 0);
  for (const Window& window : epoch.windows) {
    for (const auto pieces : PiecesByTile(workload_.tiling, window.extent)) {
      ++readers_left_[pieces.front().tile];
    }
  }
  for (Field& field : fields_) {
    if (field.access.written) field.next_tiles.assign(tile_count, nullptr);
    if (field.access.written && !field.access.read) field.grid->tiles.clear();
  }
  for (const Window& window : epoch.windows) {
    read_ahead(window);
    gather(window);
    advance(epoch, window);
    scatter(window);
    visits_.push_back(milestones_.back().ticket);
    if (visits_.size() > visits_ahead) {
      while (!visits_.front().is_done()) follow_device(milestones_.size() - 1);
      visits_.pop_front();
    }
    follow_device(most_milestones);
  }
  for (Field& field : fields_) {
    if (field.access.written) field.grid->tiles = std::move(field.next_tiles);
  }
}

// Whole rows of tiles are read in order, which is how files are laid out.
void Sweep::read_ahead(const Window& window) {
  const Tiling& tiling = workload_.tiling;
  for (; tiles_read_ahead_ < tiling.size(); ++tiles_read_ahead_) {
    if (tiling.box(tiles_read_ahead_).top >= window.extent.bottom) return;
    for (const Field& field : fields_) {
      if (!field.access.read) continue;
      if (const TileRef& tile = field.grid->tiles[tiles_read_ahead_]) store_.host().load(*tile);
    }
  }
}

void Sweep::gather(const Window& window) {
  const PiecesByTile runs(workload_.tiling, window.extent);
  std::vector<std::pair<Field*, std::span<const Piece>>> wanted;
  for (const auto pieces : runs) {
    --readers_left_[pieces.front().tile];
    for (Field& field : fields_) {
      if (field.access.read) wanted.emplace_back(&field, pieces);
    }
  }
  // Hits are pinned first, so that no miss evicts a tile that this window needs.
  std::stable_partition(wanted.begin(), wanted.end(), [&](const auto& want) {
    return device_.holds(*want.first->grid->tiles[want.second.front().tile]);
  });
  Batch batch;
  for (const auto& [field, pieces] : wanted) gather_tile(*field, pieces, batch);
  submit(batch, Direction::gather);
}

void Sweep::gather_tile(Field& field, std::span<const Piece> pieces, Batch& batch) {
  const std::size_t index = pieces.front().tile;
  Tile& tile = *field.grid->tiles[index];
  const Block* block = nullptr;
  if (!tile.uniform) {
    block = &pin_in_batch([&] { return device_.fetch(tile); }, batch, Direction::gather);
    batch.after.add(block->writer);
  }
  for (const Piece& piece : pieces) {
    PieceCopy copy{.to = {field.before, piece.in_region.offset(plan_.pitch) * cell_bytes_},
                   .to_pitch = plan_.pitch * cell_bytes_,
                   .rows = piece.in_tile.rows(),
                   .row_bytes = piece.in_tile.cols() * cell_bytes_};
    if (block == nullptr) {
      copy.pattern = cell_bytes_ == 4 ? *tile.uniform << 32 | *tile.uniform : *tile.uniform;
    } else {
      copy.from = {block->place.memory,
                   block->place.offset + piece.in_tile.offset(tile.box.cols()) * cell_bytes_};
      copy.from_pitch = tile.box.cols() * cell_bytes_;
    }
    batch.copies.push_back(copy);
  }
  if (field.access.written && readers_left_[index] == 0) {
    batch.last_read.push_back(&field.grid->tiles[index]);
  }
}

void Sweep::advance(const Epoch& epoch, const Window& window) {
  const auto cells_with_steps_left = [&](std::int64_t steps) {
    return window.core.grown(workload_.footprint.reach * steps).clipped(window.extent);
  };
  const double updates_in_task = kernel_.profile().updates_per_second * seconds_in_task;
  const double all_updates =
      static_cast<double>(workload_.tiling.grid().cells()) * static_cast<double>(workload_.steps);
  for (std::int64_t done = 0; done < epoch.steps;) {
    LaunchTask task;
    for (const Field& field : fields_) {
      task.before.push_back(field.before->buffer.get());
      task.after.push_back(field.access.written ? field.after->buffer.get() : nullptr);
    }
    const double task_end = updates_submitted_ + updates_in_task;
    do {
      const std::int64_t steps = std::min(plan_.fused, epoch.steps - done);
      task.launches.push_back(
          {.window = window.extent,
           .target = cells_with_steps_left(epoch.steps - done - steps).relative_to(window.extent),
           .pitch = plan_.pitch,
           .first_step = epoch.first_step + done,
           .steps = steps});
      std::int64_t cells = 0;
      for (std::int64_t i = 0; i < steps; ++i)
        cells += cells_with_steps_left(epoch.steps - ++done).cells();
      device_.count_launch(cells);
      updates_submitted_ += static_cast<double>(window.core.cells() * steps);
      for (Field& field : fields_) {
        if (field.access.written) std::swap(field.before, field.after);
      }
    } while (done < epoch.steps && task.launches.size() < most_launches_in_task &&
             updates_submitted_ < task_end);

    Lane& lane = device_.compute();
    const Ticket ticket = lane.submit({}, [task = std::move(task), &kernel = kernel_,
                                           &lane]() mutable { return task(kernel, lane.queue()); });
    milestones_.push_back({ticket, std::min(1.0, updates_submitted_ / all_updates)});
    follow_device(most_milestones);
  }
}

void Sweep::scatter(const Window& window) {
  Batch batch;
  for (const Piece& piece : workload_.tiling.pieces(window.core)) {
    for (Field& field : fields_) {
      if (!field.access.written) continue;
      Tile& tile = *(field.next_tiles[piece.tile] = store_.make_tile(*field.grid, piece.tile));
      const Block& block =
          pin_in_batch([&] { return device_.place(tile); }, batch, Direction::scatter);
      batch.after.add(block.users);
      const std::int64_t offset = tile.box.relative_to(window.extent).offset(plan_.pitch);
      batch.copies.push_back({.from = {field.before, offset * cell_bytes_},
                              .from_pitch = plan_.pitch * cell_bytes_,
                              .to = block.place,
                              .to_pitch = tile.box.cols() * cell_bytes_,
                              .rows = tile.box.rows(),
                              .row_bytes = tile.box.cols() * cell_bytes_});
    }
  }
  submit(batch, Direction::scatter);
}

// A cache smaller than a window is filled and emptied several times.
const Block& Sweep::pin_in_batch(const std::function<std::optional<TileCache::Pin>()>& try_to_pin,
                                 Batch& batch, Direction direction) {
  while (true) {
    if (std::optional<TileCache::Pin> pin = try_to_pin()) {
      return batch.pins.emplace_back(std::move(*pin)).block();
    }
    if (batch.pins.empty()) throw std::logic_error("the plan left the cache no room for a tile");
    submit(batch, direction);
  }
}

void Sweep::submit(Batch& batch, Direction direction) {
  Lane& lane = device_.compute();
  const Ticket ticket =
      lane.submit(std::move(batch.after),
                  [copies = std::move(batch.copies), &copier = store_.copier(), &lane]() mutable {
                    copier.enqueue(lane.queue(), std::move(copies));
                    return cl::marker(lane.queue());
                  });
  for (const TileCache::Pin& pin : batch.pins) {
    if (direction == Direction::gather) {
      pin.block().note_read(ticket);
    } else {
      pin.block().note_write(ticket);
    }
  }
  batch.pins.clear();
  for (TileRef* tile : batch.last_read) tile->reset();
  batch = {};
}

// Reports the milestones that the device has passed, waiting until no more than `most` are left.
void Sweep::follow_device(std::size_t most) {
  store_.check(options_.stop);
  while (!milestones_.empty() &&
         (milestones_.size() > most || milestones_.front().ticket.is_done())) {
    milestones_.front().ticket.wait();
    store_.check(options_.stop);
    if (options_.on_progress) options_.on_progress(milestones_.front().share_done);
    milestones_.pop_front();
  }
}

}  // namespace chunkrun
