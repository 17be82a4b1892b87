#include "store/engine.hpp"

#include <chunkrun/core/patience.hpp>
#include <map>
#include <set>

namespace chunkrun {

// What became of the calls. Their Pendings share it, and may outlive the engine.
struct Engine::Outcomes {
  std::mutex mutex;
  std::condition_variable changed;
  std::uint64_t queued = 0;
  std::atomic<std::uint64_t> finished = 0;
  Patience patience;
  // The exceptions that no caller has seen yet, by call.
  std::map<std::uint64_t, std::exception_ptr> unseen;
  // The calls whose Pendings still exist, and so may yet be waited for.
  std::set<std::uint64_t> watched;
  // Keeps calls in the order of their numbers.
  std::mutex queueing;
  // The series that calls may still join, and the number of its first.
  CallSeries* open = nullptr;
  std::uint64_t first_in_open = 0;
  std::condition_variable closed;

  // Lets the call with that number start, if it is held back.
  void release(std::uint64_t number) {
    std::unique_lock lock(mutex);
    if (open == nullptr || number < first_in_open) return;
    open = nullptr;
    lock.unlock();
    closed.notify_all();
  }

  void finish(std::exception_ptr error) {
    const std::lock_guard lock(mutex);
    if (error) unseen.emplace(finished + 1, std::move(error));
    ++finished;
    changed.notify_all();
  }

  // Returns once no call has joined the series for a while, or it has been held back too long.
  void linger(const CallSeries* series) {
    using namespace std::chrono_literals;
    constexpr int most_rounds = 10;
    std::unique_lock lock(mutex);
    std::uint64_t seen = 0;
    for (int round = 0; round < most_rounds && std::exchange(seen, queued) != queued; ++round) {
      if (closed.wait_for(lock, 20ms, [&] { return open != series; })) return;
    }
    if (open == series) open = nullptr;
  }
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

  std::uint64_t number() const { return number_; }

  bool is_ready() const override {
    outcomes_->release(number_);
    return outcomes_->finished >= number_;
  }

  bool wait_for(std::chrono::nanoseconds limit) override {
    outcomes_->release(number_);
    std::unique_lock lock(outcomes_->mutex);
    return outcomes_->changed.wait_for(lock, limit, [&] { return outcomes_->finished >= number_; });
  }

  void wait() override {
    outcomes_->release(number_);
    const auto is_finished = [&] { return outcomes_->finished >= number_; };
    outcomes_->patience.wait(is_finished, [&] {
      std::unique_lock lock(outcomes_->mutex);
      outcomes_->changed.wait(lock, is_finished);
    });
    const std::lock_guard lock(outcomes_->mutex);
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
  outcomes_->release(completion->number());
  calls_.submit({}, [this, call = std::move(call)]() mutable {
    std::exception_ptr error;
    try {
      store_.call(call);
    } catch (...) {
      error = std::current_exception();
    }
    // The caller's sinks and callbacks are let go before it wakes.
    call = nullptr;
    outcomes_->finish(std::move(error));
    return nullptr;
  });
  return {std::move(completion), [] {}};
}

Pending<> Engine::queue_in_series(std::shared_ptr<CallSeries> call) {
  const std::lock_guard in_order(outcomes_->queueing);
  auto completion = std::make_shared<Call>(outcomes_);
  std::unique_lock lock(outcomes_->mutex);
  if (outcomes_->open != nullptr && outcomes_->open->absorb(*call))
    return {std::move(completion), [] {}};
  outcomes_->open = call.get();
  outcomes_->first_in_open = completion->number();
  lock.unlock();
  outcomes_->closed.notify_all();
  calls_.submit({}, [this, call = std::move(call)] {
    outcomes_->linger(call.get());
    call->make(store_, [this](std::exception_ptr error) { outcomes_->finish(std::move(error)); });
    return nullptr;
  });
  return {std::move(completion), [] {}};
}

void Engine::drain() {
  outcomes_->release(UINT64_MAX);
  calls_.mark().wait();
}

void Engine::queue_release(std::function<void(Store&)> call) {
  calls_.submit({}, [this, call = std::move(call)] {
    call(store_);
    return nullptr;
  });
}

}  // namespace chunkrun
