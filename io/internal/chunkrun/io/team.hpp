#pragma once

#include <functional>
#include <string>
#include <vector>

namespace chunkrun {

/// The processes that write one output between them.
struct Team {
  int rank = 0;
  int count = 1;
  /// Every member calls it, and gets what each one gave.
  std::function<std::vector<std::string>(const std::string&)> exchange =
      [](const std::string& own) { return std::vector{own}; };
};

}  // namespace chunkrun
