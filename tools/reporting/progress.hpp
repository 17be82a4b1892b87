#pragma once

#include <cstdint>
#include <string>

#include "reporting/clock.hpp"

namespace chunkrun::tool {

/// Shows a run's progress on stderr: a bar on a terminal, and occasional plain lines in a log.
class Progress {
 public:
  /// The clock starts now. `updates` is the run's cells times its steps, or 0 to show no rate.
  explicit Progress(double updates, double share_at_start = 0);
  /// Clears the bar.
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(double share_done);

  /// From now on this is shown in place of a share and a time left, which a stop test makes
  /// unknown.
  void note_test(std::string reading) { reading_ = std::move(reading); }
  /// Takes the bar off the terminal until it is next shown.
  void clear();

 private:
  void draw_bar(double share_done, const std::string& figures);
  void draw_line(const std::string& line);

  double updates_;
  double share_at_start_;
  bool is_terminal_;
  bool bar_is_shown_ = false;
  Clock::time_point start_ = Clock::now();
  double next_seconds_;
  std::string reading_;
};

}  // namespace chunkrun::tool
