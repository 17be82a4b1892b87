#include "observation.hpp"

#include "regions.hpp"

namespace chunkrun {

class Observation::Held final : public HeldGrid {
 public:
  Held(Observation& observation, const GridState& grid)
      : observation_(observation), grid_(grid), tiles_(grid.tiles) {}

  void write_to(std::shared_ptr<TileSink> sink) override {
    Store& store = observation_.running_.store;
    Write& write = observation_.writes_.emplace_back(store, grid_, std::move(sink));
    write.blocks.add_all(tiles_);
    write.done = store.host().writer().mark();
  }

  void read(const Box& region, void* cells) override {
    for (const Piece& piece : grid_.tiling.pieces(region))
      copy_piece_out(observation_.running_.store.host(), *tiles_[piece.tile], piece,
                     static_cast<std::byte*>(cells), region.cols());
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
  if (is_watched()) observer_->meanwhile(*this);
}

void Observation::at_end(std::int64_t steps_done, bool has_converged) {
  steps_done_ = steps_done;
  has_converged_ = has_converged;
  if (is_watched()) observer_->at_end(*this);
}

std::unique_ptr<HeldGrid> Observation::hold(std::size_t index) {
  return std::make_unique<Held>(*this, *running_.run.observed.at(index));
}

void Observation::then(std::function<void()> work) {
  running_.store.host().writer().submit({}, [work = std::move(work)] {
    work();
    return nullptr;
  });
}

}  // namespace chunkrun
