#include "ranks/rank_observers.hpp"

#include "ranks/packing.hpp"

namespace chunkrun {
namespace {

struct Order {
  enum class Kind : std::int64_t { write, go_on };

  Kind kind;
  /// The observed grid to write, or the most steps to take.
  std::int64_t value;
};

class Leader final : public RunObserver, private RunView {
 public:
  Leader(Ranks& ranks, std::shared_ptr<RunObserver> observer)
      : ranks_(ranks), observer_(std::move(observer)) {}

  std::int64_t at_barrier(RunView& view) override {
    view_ = &view;
    ranks_.share_stop();
    return go_on(observer_->at_barrier(*this));
  }
  void meanwhile(RunView& /*view*/) override { observer_->meanwhile(*this); }
  void at_end(RunView& view) override {
    view_ = &view;
    ranks_.share_stop();
    observer_->at_end(*this);
    go_on(0);
  }
  void let_go() noexcept override { observer_->let_go(); }

 private:
  class Held final : public HeldGrid {
   public:
    Held(Leader& leader, std::size_t index)
        : leader_(leader), index_(index), barrier_(leader.barriers_passed_) {}

    void write_to(std::shared_ptr<TileSink> sink) override {
      if (barrier_ != leader_.barriers_passed_)
        throw Error("with several ranks, a grid must be written at the barrier where it is held.");
      const std::unique_ptr<HeldGrid> held = leader_.view_->hold(index_);
      leader_.ranks_.broadcast(
          packed(Order{Order::Kind::write, static_cast<std::int64_t>(index_)}));
      held->write_to(std::move(sink));
    }
    void read(const Box& /*region*/, void* /*cells*/) override {
      throw Error("with several ranks, an observer can write a whole grid but not read a region.");
    }

   private:
    Leader& leader_;
    std::size_t index_;
    std::int64_t barrier_;
  };

  std::int64_t steps_done() const override { return view_->steps_done(); }
  bool has_converged() const override { return view_->has_converged(); }
  std::string caveat() const override { return view_->caveat(); }
  Statistics statistics() const override { return view_->statistics(); }
  bool has_room_to_hold(std::int64_t count) const override {
    return view_->has_room_to_hold(count);
  }
  std::unique_ptr<HeldGrid> hold(std::size_t index) override {
    return std::make_unique<Held>(*this, index);
  }
  void then(std::function<void()> work) override { view_->then(std::move(work)); }

  std::int64_t go_on(std::int64_t most_steps) {
    ++barriers_passed_;
    ranks_.broadcast(packed(Order{Order::Kind::go_on, most_steps}));
    return most_steps;
  }

  Ranks& ranks_;
  std::shared_ptr<RunObserver> observer_;
  RunView* view_ = nullptr;
  std::int64_t barriers_passed_ = 0;
};

class Follower final : public RunObserver {
 public:
  explicit Follower(Ranks& ranks) : ranks_(ranks) {}

  std::int64_t at_barrier(RunView& view) override {
    ranks_.share_stop();
    while (true) {
      const auto order = unpacked<Order>(ranks_.broadcast(""));
      if (order.kind == Order::Kind::go_on) return order.value;
      view.hold(static_cast<std::size_t>(order.value))->write_to(nullptr);
    }
  }
  void at_end(RunView& view) override { at_barrier(view); }

 private:
  Ranks& ranks_;
};

}  // namespace

std::shared_ptr<RunObserver> leading(Ranks& ranks, std::shared_ptr<RunObserver> observer) {
  if (ranks.count() == 1) return observer;
  return std::make_shared<Leader>(ranks, std::move(observer));
}

std::shared_ptr<RunObserver> following(Ranks& ranks) {
  return std::make_shared<Follower>(ranks);
}

}  // namespace chunkrun
