#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace chunkrun::test {

/// These two draw from the running property's seed. A failure shrinks towards `low`, and towards
/// the first choice.
std::int64_t between(std::int64_t low, std::int64_t high);

template <class Value>
Value one_of(const std::vector<Value>& choices) {
  return choices[static_cast<std::size_t>(between(0, std::ssize(choices) - 1))];
}

inline bool once_in(std::int64_t times) {
  return between(1, times) == times;
}

/// Calls `trial` until it returns a fault, shrinks that case, and returns its fault. Otherwise
/// returns "". CHUNKRUN_TEST_CASES and CHUNKRUN_TEST_SEED override the count and the seed, and
/// CHUNKRUN_TEST_SHRINK=0 reports a fault as it was found.
std::string first_fault(int cases, const std::function<std::string()>& trial);

}  // namespace chunkrun::test
