#pragma once

#include <chunkrun/core/error.hpp>
#include <exception>
#include <vector>

namespace chunkrun {

/// Ends a wait because of a failure elsewhere, which is the one that gets reported.
class WaitEnded : public Error {
 public:
  WaitEnded() : Error("another rank has failed.") {}
};

/// Stands for a rank whose Ranks has been destroyed.
class RankLeft : public Error {
 public:
  RankLeft() : Error("it has left, while other ranks had calls to make.") {}
};

/// How a call ended on one rank, in a form that can travel.
struct RankOutcome {
  /// From the least to the most worth reporting.
  enum class Kind { done, wait_ended, left, cancelled, budget, usage, device, io, other };

  static RankOutcome of(const std::exception_ptr& error, bool is_final);
  static RankOutcome unpack(const std::string& bytes);
  std::string pack() const;

  Kind kind = Kind::done;
  std::string message;
  std::int64_t smallest_budget = 0;
  /// Whether the rank will make no more calls.
  bool is_final = false;
};

/// The failure to report from every rank's outcome, or null. It is `own` if that is the one.
std::exception_ptr agreed_failure(const std::vector<RankOutcome>& outcomes, int rank,
                                  const std::exception_ptr& own);

}  // namespace chunkrun
