#include <fmt/format.h>

#include <chunkrun/api/choices.hpp>
#include <chunkrun/core/text.hpp>
#include <cmath>

namespace chunkrun {
namespace {

constexpr double minute = 60;
constexpr double hour = 60 * minute;
constexpr double day = 24 * hour;

// Slurm's MM:SS, HH:MM:SS and D-HH:MM:SS.
std::optional<double> clock_seconds(std::string_view text) {
  const std::size_t dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  const std::optional<std::int64_t> days = has_days ? parse_integer(text.substr(0, dash)) : 0;
  const std::vector<std::string_view> parts = split(text.substr(has_days ? dash + 1 : 0), ':');
  if (!days || parts.size() > 3 || (has_days && parts.size() < 3)) return std::nullopt;
  double seconds = 0;
  for (const std::string_view part : parts) {
    const std::optional<std::int64_t> count = parse_integer(part);
    if (!count || *count < 0) return std::nullopt;
    seconds = seconds * minute + static_cast<double>(*count);
  }
  return seconds + static_cast<double>(*days) * day;
}

std::optional<double> seconds_in(std::string_view text) {
  if (text.find(':') != std::string_view::npos) return clock_seconds(text);
  for (const auto& [unit, seconds] : {std::pair<std::string_view, double>{"ms", 1e-3},
                                      {"s", 1},
                                      {"min", minute},
                                      {"m", minute},
                                      {"h", hour},
                                      {"d", day}}) {
    if (!text.ends_with(unit)) continue;
    const std::optional<double> count = parse_real(text.substr(0, text.size() - unit.size()));
    return count ? std::optional(*count * seconds) : std::nullopt;
  }
  return parse_real(text);
}

}  // namespace

Seconds parse_duration(std::string_view text) {
  const std::optional<double> seconds = seconds_in(text);
  if (seconds && std::isfinite(*seconds) && *seconds > 0) return Seconds(*seconds);
  throw UsageError(
      fmt::format("{} is not a duration. Write it like 90s, 10m, 1.5h or 2:30:00.", quote(text)));
}

}  // namespace chunkrun
