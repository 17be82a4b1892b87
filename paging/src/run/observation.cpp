#include "run/observation.hpp"

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <thread>

#include "passes/regions.hpp"

namespace chunkrun {

class Observation::Held final : public HeldGrid {
 public:
  Held(Observation& observation, const GridState& grid)
      : observation_(observation), grid_(grid), tiles_(grid.tiles) {}

  void write_to(std::shared_ptr<TileSink> sink) override {
    Tiers& tiers = observation_.tiers_;
    Write& write = observation_.writes_.emplace_back(tiers, observation_.peers_, grid_,
                                                     [&] { return std::move(sink); });
    write.blocks.add_all(tiles_);
    write.done = tiers.host().writer().mark();
  }

  void read(const Box& region, void* cells) override {
    for (const Piece& piece : grid_.tiling.pieces(region)) {
      Tile& tile = *tiles_[piece.tile];
      copy_part_out(observation_.tiers_, tile, tile.box.clipped(region), region,
                    {static_cast<std::byte*>(cells), region.cols(), grid_.cell.type});
    }
  }

 private:
  Observation& observation_;
  const GridState& grid_;
  std::vector<TileRef> tiles_;
};

Observation::~Observation() {
  if (is_watched()) observer_->let_go();
}

std::int64_t Observation::at_barrier(std::int64_t steps_done) {
  steps_done_ = steps_done;
  while (!writes_.empty() && writes_.front().done.is_done()) writes_.pop_front();
  return is_watched() ? observer_->at_barrier(*this) : max_steps;
}

void Observation::meanwhile() {
  if (!is_watched()) return;
  observer_->meanwhile(*this);
  if (!observer_->is_in_demand()) return;
  // A launch can take a second, so the observer has this thread until some device runs out of work.
  std::vector<Ticket> ends;
  for (DeviceTier& device : tiers_.devices()) {
    if (!setup_.prepared.plan.bands[device.index()].tiles.empty())
      ends.push_back(device.compute().mark());
  }
  constexpr double longest_seconds = 1;
  for (const Stopwatch watch;
       observer_->is_in_demand() && watch.seconds() < longest_seconds &&
       std::none_of(ends.begin(), ends.end(), std::mem_fn(&Ticket::is_done));) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    guard_.check();
    observer_->meanwhile(*this);
  }
}

void Observation::at_end(std::int64_t steps_done, bool has_converged, std::string caveat) {
  caveat_ = std::move(caveat);
  steps_done_ = steps_done;
  has_converged_ = has_converged;
  if (is_watched()) observer_->at_end(*this);
}

bool Observation::has_room_to_hold(std::int64_t grid_count) const {
  const Workload& work = setup_.work;
  // At the most, the host has two versions of each field that the run pages.
  const std::int64_t own_count =
      are_all_resident(setup_.prepared.plan.bands) ? 0 : 2 * work.footprint.written_count();
  const std::int64_t bytes =
      (own_count + grid_count) * static_cast<std::int64_t>(work.tiling.size()) * work.slot_bytes();
  HostTier& host = tiers_.host();
  try {
    if (bytes > host.cell_budget() / 2) host.scratch().require(bytes);
    return true;
  } catch (const UsageError&) {
    return false;
  }
}

std::unique_ptr<HeldGrid> Observation::hold(std::size_t index) {
  return std::make_unique<Held>(*this, *setup_.run.observed.at(index));
}

void Observation::then(std::function<void()> work) {
  tiers_.host().writer().submit({}, [work = std::move(work)] {
    work();
    return nullptr;
  });
}

}  // namespace chunkrun
