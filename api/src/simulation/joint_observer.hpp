#pragma once

#include <chunkrun/core/plan.hpp>
#include <chunkrun/paging/run_observer.hpp>

namespace chunkrun {

/// Passes each call on to several observers. An epoch is as short as any of them asks.
class JointObserver final : public RunObserver {
 public:
  /// Null is left out.
  void add(std::shared_ptr<RunObserver> observer) {
    if (observer) observers_.push_back(std::move(observer));
  }

  std::int64_t at_barrier(RunView& view) override {
    std::int64_t steps = max_steps;
    for (const auto& observer : observers_) steps = std::min(steps, observer->at_barrier(view));
    return steps;
  }
  void meanwhile(RunView& view) override {
    for (const auto& observer : observers_) observer->meanwhile(view);
  }
  bool is_in_demand() const override {
    return std::any_of(observers_.begin(), observers_.end(),
                       [](const auto& observer) { return observer->is_in_demand(); });
  }
  void at_end(RunView& view) override {
    for (const auto& observer : observers_) observer->at_end(view);
  }
  void let_go() noexcept override {
    for (const auto& observer : observers_) observer->let_go();
  }

 private:
  std::vector<std::shared_ptr<RunObserver>> observers_;
};

}  // namespace chunkrun
