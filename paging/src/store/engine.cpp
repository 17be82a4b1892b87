#include "store/engine.hpp"

#include <map>
#include <set>

namespace chunkrun {

// What became of the calls. Their Pendings share it, and may outlive the engine.
struct Engine::Outcomes {
  std::mutex mutex;
  std::condition_variable changed;
  std::uint64_t queued = 0;
  std::uint64_t finished = 0;
  // The exceptions that no caller has seen yet, by call.
  std::map<std::uint64_t, std::exception_ptr> unseen;
  // The calls whose Pendings still exist, and so may yet be waited for.
  std::set<std::uint64_t> watched;
  // Keeps calls in the order of their numbers.
  std::mutex queueing;
};

class Engine::Call final : public Completion {
 public:
  explicit Call(std::shared_ptr<Outcomes> outcomes) : outcomes_(std::move(outcomes)) {
    const std::lock_guard lock(outcomes_->mutex);
    number_ = ++outcomes_->queued;
    outcomes_->watched.insert(number_);
  }
  ~Call() override {
    const std::lock_guard lock(outcomes_->mutex);
    outcomes_->watched.erase(number_);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  bool is_ready() const override {
    const std::lock_guard lock(outcomes_->mutex);
    return outcomes_->finished >= number_;
  }

  bool wait_for(std::chrono::nanoseconds limit) override {
    std::unique_lock lock(outcomes_->mutex);
    return outcomes_->changed.wait_for(lock, limit, [&] { return outcomes_->finished >= number_; });
  }

  void wait() override {
    std::unique_lock lock(outcomes_->mutex);
    outcomes_->changed.wait(lock, [&] { return outcomes_->finished >= number_; });
    auto& unseen = outcomes_->unseen;
    // The earliest exception is the cause. One that another Pending may yet see is left to it.
    for (auto entry = unseen.begin(); entry != unseen.end() && entry->first <= number_;) {
      if (entry->first != number_ && outcomes_->watched.contains(entry->first)) {
        ++entry;
        continue;
      }
      if (!error_) error_ = entry->second;
      entry = unseen.erase(entry);
    }
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::shared_ptr<Outcomes> outcomes_;
  std::uint64_t number_ = 0;
  std::exception_ptr error_;
};

std::shared_ptr<Engine::Outcomes> Engine::make_outcomes() {
  return std::make_shared<Outcomes>();
}

Pending<> Engine::queue(std::function<void(Store&)> call) {
  const std::lock_guard in_order(outcomes_->queueing);
  auto completion = std::make_shared<Call>(outcomes_);
  calls_.submit({}, [this, call = std::move(call)]() mutable {
    std::exception_ptr error;
    try {
      store_.call(call);
    } catch (...) {
      error = std::current_exception();
    }
    // The caller's sinks and callbacks are let go before it wakes.
    call = nullptr;
    const std::lock_guard lock(outcomes_->mutex);
    ++outcomes_->finished;
    if (error) outcomes_->unseen.emplace(outcomes_->finished, std::move(error));
    outcomes_->changed.notify_all();
    return nullptr;
  });
  return {std::move(completion), [] {}};
}

void Engine::queue_release(std::function<void(Store&)> call) {
  calls_.submit({}, [this, call = std::move(call)] {
    call(store_);
    return nullptr;
  });
}

}  // namespace chunkrun
