#pragma once

#include <chunkrun/paging/pending.hpp>

#include "store/store.hpp"

namespace chunkrun {

/// A store and the one thread that uses it. Grids keep it alive, since their tiles are in it.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  explicit Engine(ManagerOptions options) : store_(std::move(options)) {}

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

  /// Queues a call that the other ranks need not make, and that nothing waits for. It must not
  /// throw.
  void queue_release(std::function<void(Store&)> call);

  /// Waits for the calls that are queued, and throws nothing.
  void drain() { calls_.mark().wait(); }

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
