#pragma once

#include <optional>
#include <string>
#include <vector>

namespace chunkrun {

/// CF's units of time, such as "hours since 2020-01-31 12:00". Durations are in nanoseconds, which
/// a long double holds exactly for centuries, and in whole seconds for any date.
struct TimeUnits {
  /// Empty unless the unit has a fixed length, and the date is one of that calendar.
  static std::optional<TimeUnits> parse(std::string_view units, std::string_view calendar);

  /// These and the shorter ones with the same epoch, from the longest.
  std::vector<TimeUnits> and_shorter() const;

  std::string text;
  long double unit = 0;
  /// From a day that is common to all units with the same `days_in_year`.
  long double epoch = 0;
  /// Of a model's calendar, or 0 for those of the real world.
  int days_in_year = 0;
};

}  // namespace chunkrun
