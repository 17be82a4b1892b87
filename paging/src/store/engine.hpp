#pragma once

#include <chunkrun/paging/pending.hpp>

#include "store/store.hpp"

namespace chunkrun {

/// Calls that follow one another, and can be made as one.
class CallSeries {
 public:
  virtual ~CallSeries() = default;

  /// Takes over the calls of `next`, if they can follow its own.
  virtual bool absorb(CallSeries& next) = 0;
  /// Makes the calls, and tells `finish` of each in order, with its exception if it has one.
  virtual void make(Store& store, const std::function<void(std::exception_ptr)>& finish) = 0;
};

/// A store and the one thread that uses it. Grids keep it alive, since their tiles are in it.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  explicit Engine(ManagerOptions options) : store_(std::move(options)) { calls_.poll_briefly(); }

  /// With every default filled in. Any thread may read them.
  const ManagerOptions& options() const { return store_.options(); }
  const Store::Means& means() const { return store_.means(); }

  /// Queues `call`. It must not own a Grid, since the last handle would destroy the engine from its
  /// own thread.
  Pending<> queue(std::function<void(Store&)> call);

  template <class Result>
  Pending<Result> queue_for(std::function<Result(Store&)> call) {
    const auto result = std::make_shared<Result>();
    return queue([result, call = std::move(call)](Store& store) { *result = call(store); })
        .giving([result] { return *result; });
  }

  /// Queues a series of one call. It is held back for some milliseconds, in case more can join it,
  /// or until anything waits for it or another call follows.
  Pending<> queue_in_series(std::shared_ptr<CallSeries> call);

  /// Queues a call that the other ranks need not make, and that nothing waits for. It must not
  /// throw.
  void queue_release(std::function<void(Store&)> call);

  /// Waits for the calls that are queued, and throws nothing.
  void drain();

 private:
  struct Outcomes;
  class Call;

  Store store_;
  std::shared_ptr<Outcomes> outcomes_ = make_outcomes();
  Failure no_failure_;
  Lane calls_{no_failure_, Lane::Role::moves};

  static std::shared_ptr<Outcomes> make_outcomes();
};

}  // namespace chunkrun
