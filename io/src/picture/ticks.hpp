#pragma once

#include <string>
#include <vector>

namespace chunkrun {

struct Tick {
  double value = 0;
  std::string label;
};

struct Ticks {
  std::vector<Tick> ticks;
  /// What the labels leave out to stay short, as in "×1e-6 +300". Usually empty.
  std::string note;
};

/// Up to about `most` round values from `low` to `high`, at least `least_step` apart.
Ticks round_ticks(double low, double high, double most, double least_step = 0);

}  // namespace chunkrun
