#include "ranks/rank_outcome.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ranks/packing.hpp"

namespace chunkrun {
namespace {

using Kind = RankOutcome::Kind;

Kind kind_of(const std::exception& error) {
  if (dynamic_cast<const WaitEnded*>(&error) != nullptr) return Kind::wait_ended;
  if (dynamic_cast<const RankLeft*>(&error) != nullptr) return Kind::left;
  if (dynamic_cast<const Cancelled*>(&error) != nullptr) return Kind::cancelled;
  if (dynamic_cast<const BudgetError*>(&error) != nullptr) return Kind::budget;
  if (dynamic_cast<const UsageError*>(&error) != nullptr) return Kind::usage;
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return Kind::device;
  return dynamic_cast<const IoError*>(&error) != nullptr ? Kind::io : Kind::other;
}

std::exception_ptr exception_for(const RankOutcome& outcome, const std::string& message) {
  switch (outcome.kind) {
    case Kind::cancelled: return std::make_exception_ptr(Cancelled());
    case Kind::budget:
      return std::make_exception_ptr(BudgetError(message, outcome.smallest_budget));
    case Kind::usage: return std::make_exception_ptr(UsageError(message));
    case Kind::device: return std::make_exception_ptr(DeviceError(message));
    case Kind::io: return std::make_exception_ptr(IoError(message));
    default: return std::make_exception_ptr(Error(message));
  }
}

}  // namespace

RankOutcome RankOutcome::of(const std::exception_ptr& error, bool is_final) {
  if (!error) return {.is_final = is_final};
  try {
    std::rethrow_exception(error);
  } catch (const BudgetError& refusal) {
    return {Kind::budget, refusal.what(), refusal.smallest_budget(), is_final};
  } catch (const std::bad_alloc&) {
    return {Kind::other, "the host ran out of memory.", 0, is_final};
  } catch (const std::exception& failure) {
    return {kind_of(failure), failure.what(), 0, is_final};
  } catch (...) {
    return {Kind::other, "an exception of an unknown type was thrown.", 0, is_final};
  }
}

std::string RankOutcome::pack() const {
  return Packer().add(kind).add(message).add(smallest_budget).add(is_final).bytes();
}

RankOutcome RankOutcome::unpack(const std::string& bytes) {
  Unpacker from(bytes);
  return {from.take<Kind>(), from.take<std::string>(), from.take<std::int64_t>(),
          from.take<bool>()};
}

std::exception_ptr agreed_failure(const std::vector<RankOutcome>& outcomes, int rank,
                                  const std::exception_ptr& own) {
  // Of equally bad outcomes this takes the first rank's, and of refused budgets the largest.
  const auto worst = std::max_element(
      outcomes.begin(), outcomes.end(), [](const RankOutcome& a, const RankOutcome& b) {
        return std::pair(a.kind, a.smallest_budget) < std::pair(b.kind, b.smallest_budget);
      });
  if (worst->kind == Kind::done) return nullptr;
  const std::ptrdiff_t origin = worst - outcomes.begin();
  if (origin == rank) return own;
  // A failure that was agreed on once already names its rank.
  const bool needs_no_name = origin == 0 || worst->message.starts_with("rank ");
  return exception_for(
      *worst, needs_no_name ? worst->message : fmt::format("rank {}: {}", origin, worst->message));
}

}  // namespace chunkrun
