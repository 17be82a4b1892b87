#pragma once

#include <fmt/format.h>

#include <map>
#include <string>

#include "support/catch.hpp"

namespace chunkrun::test {

/// Counts how often random cases take each path, so that a change to the product or to the draws
/// cannot quietly leave one untested.
class Coverage {
 public:
  /// To be called for every path in every case.
  void note(const std::string& path, bool is_taken) {
    ++counts_[path].cases;
    counts_[path].taken += is_taken ? 1 : 0;
  }

  /// For a path whose share depends on the machine's speed, and which need only be taken once.
  void note_by_timing(const std::string& path, bool is_taken) {
    note(path, is_taken);
    counts_[path].depends_on_timing = true;
  }

  void check_each_has_a_tenth() const {
    // Fewer cases than this are a replay, and their shares are chance.
    constexpr int fewest_cases = 20;
    std::string table;
    for (const auto& [path, count] : counts_)
      table += fmt::format("{}: {} of {}\n", path, count.taken, count.cases);
    INFO(table);
    REQUIRE(!counts_.empty());
    for (const auto& [path, count] : counts_) {
      CAPTURE(path);
      const int fewest_taken = count.depends_on_timing ? 1 : (count.cases + 9) / 10;
      CHECK((count.cases < fewest_cases || count.taken >= fewest_taken));
    }
  }

 private:
  struct Count {
    int cases = 0;
    int taken = 0;
    bool depends_on_timing = false;
  };

  std::map<std::string, Count> counts_;
};

}  // namespace chunkrun::test
