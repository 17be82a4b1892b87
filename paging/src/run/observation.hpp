#pragma once

#include "passes/block_stream.hpp"
#include "stepping/run_guard.hpp"
#include "stepping/run_setup.hpp"

namespace chunkrun {

/// Calls a run's observer, if it has one, and is the view that the observer is given.
class Observation final : public RunView {
 public:
  Observation(const RunSetup& setup, Tiers& tiers, Peers& peers, RunGuard& guard)
      : setup_(setup),
        tiers_(tiers),
        peers_(peers),
        guard_(guard),
        observer_(setup.run.observer.get()) {}
  ~Observation() override;
  Observation(const Observation&) = delete;
  Observation& operator=(const Observation&) = delete;

  bool is_watched() const { return observer_ != nullptr; }
  /// The most steps that the next epoch may take.
  std::int64_t at_barrier(std::int64_t steps_done);
  void meanwhile();
  void at_end(std::int64_t steps_done, bool has_converged, std::string caveat);

  std::int64_t steps_done() const override { return steps_done_; }
  bool has_converged() const override { return has_converged_; }
  std::string caveat() const override { return caveat_; }
  Statistics statistics() const override { return tiers_.statistics(); }
  bool has_room_to_hold(std::int64_t grid_count) const override;
  std::unique_ptr<HeldGrid> hold(std::size_t index) override;
  void then(std::function<void()> work) override;

 private:
  class Held;

  struct Write {
    Write(Tiers& tiers, Peers& peers, const GridState& grid, const SinkMaker& make_sink)
        : blocks(tiers, peers, grid, make_sink, {}) {}

    BlockStream blocks;
    Ticket done;
  };

  const RunSetup& setup_;
  Tiers& tiers_;
  Peers& peers_;
  RunGuard& guard_;
  RunObserver* observer_;
  std::int64_t steps_done_ = 0;
  bool has_converged_ = false;
  std::string caveat_;
  std::deque<Write> writes_;
};

}  // namespace chunkrun
