#include "joined/time_units.hpp"

#include <array>
#include <chunkrun/core/text.hpp>
#include <numeric>
#include <tuple>

namespace chunkrun {
namespace {

constexpr long double one_second = 1e9L;
constexpr long double one_day = 86400 * one_second;

// Each one's first name is the one that is written.
constexpr std::array<std::pair<long double, std::string_view>, 8> time_unit_names{{
    {7 * one_day, "weeks week"},
    {one_day, "days day d"},
    {3600 * one_second, "hours hour hrs hr h"},
    {60 * one_second, "minutes minute mins min"},
    {one_second, "seconds second secs sec s"},
    {1e6L, "milliseconds millisecond millisecs millisec msecs msec ms"},
    {1e3L, "microseconds microsecond microsecs microsec us"},
    {1, "nanoseconds nanosecond ns"},
}};

enum class Calendar { mixed, gregorian, julian, no_leap, all_leap, thirty_days };

std::optional<Calendar> calendar_named(const std::string& name) {
  if (name.empty() || name == "standard" || name == "gregorian") return Calendar::mixed;
  if (name == "proleptic_gregorian") return Calendar::gregorian;
  if (name == "julian") return Calendar::julian;
  if (name == "noleap" || name == "365_day") return Calendar::no_leap;
  if (name == "all_leap" || name == "366_day") return Calendar::all_leap;
  return name == "360_day" ? std::optional(Calendar::thirty_days) : std::nullopt;
}

int fixed_year_of(Calendar calendar) {
  switch (calendar) {
    case Calendar::no_leap: return 365;
    case Calendar::all_leap: return 366;
    case Calendar::thirty_days: return 360;
    default: return 0;
  }
}

std::int64_t days_before_year(std::int64_t year, Calendar calendar) {
  if (const int days = fixed_year_of(calendar); days > 0) return year * days;
  // Year 0 is a leap year, and the Julian one began two days before the Gregorian.
  const std::int64_t julian = 365 * year + (year + 3) / 4;
  return calendar == Calendar::julian ? julian - 2
                                      : julian - (year + 99) / 100 + (year + 399) / 400;
}

std::optional<std::int64_t> day_number(std::int64_t year, std::int64_t month, std::int64_t day,
                                       Calendar calendar) {
  // Writers differ on whether these two have a year 0.
  if (year == 0 && (calendar == Calendar::mixed || calendar == Calendar::julian))
    return std::nullopt;
  if (calendar == Calendar::mixed) {
    const bool is_reformed = std::tuple(year, month, day) >= std::tuple(1582, 10, 15);
    calendar = is_reformed ? Calendar::gregorian : Calendar::julian;
  }
  const std::int64_t first = days_before_year(year, calendar);
  std::array<std::int64_t, 12> lengths{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  lengths[1] += days_before_year(year + 1, calendar) - first - 365;
  if (calendar == Calendar::thirty_days) lengths.fill(30);
  if (month < 1 || month > 12 || day < 1 || day > lengths[static_cast<std::size_t>(month - 1)])
    return std::nullopt;
  return std::accumulate(lengths.begin(), lengths.begin() + month - 1, first) + day - 1;
}

// Reads a date from left to right. After any slip it is no longer done.
class DateText {
 public:
  explicit DateText(std::string_view text) : left_(text) {}

  bool is_done() const { return left_.empty() && !has_slipped_; }
  bool is_at_digit() const { return left_.find_first_of(digits) == 0; }

  bool skip(std::string_view word) {
    if (!left_.starts_with(word)) return false;
    left_.remove_prefix(word.size());
    return true;
  }
  void skip_spaces() { left_ = trimmed(left_); }

  std::string_view take_digits(std::size_t most) {
    const std::string_view taken = left_.substr(0, std::min(most, left_.find_first_not_of(digits)));
    left_.remove_prefix(taken.size());
    has_slipped_ = has_slipped_ || taken.empty();
    return taken;
  }
  std::int64_t take_number(std::size_t most_digits = 2) {
    return parse_integer(take_digits(most_digits)).value_or(0);
  }

  // The time of day, in nanoseconds of UTC.
  long double take_time() {
    if (!skip("t")) skip_spaces();
    std::int64_t seconds = 0;
    long double fraction = 0;
    if (is_at_digit()) {
      seconds = 3600 * take_number();
      if (skip(":")) seconds += 60 * take_number();
      if (skip(":")) seconds += take_number();
      long double place = one_second;
      for (const char digit : skip(".") && is_at_digit() ? take_digits(left_.size()) : "")
        fraction += (digit - '0') * (place /= 10);
    }
    return static_cast<long double>(seconds - take_zone()) * one_second + fraction;
  }

 private:
  static constexpr std::string_view digits = "0123456789";

  std::int64_t take_zone() {
    skip_spaces();
    if (skip("z") || skip("utc") || skip("gmt")) skip_spaces();
    const bool is_behind = skip("-");
    if (!is_behind && !skip("+") && !is_at_digit()) return 0;
    std::int64_t seconds = 3600 * take_number();
    if (skip(":") || is_at_digit()) seconds += 60 * take_number();
    return is_behind ? -seconds : seconds;
  }

  std::string_view left_;
  bool has_slipped_ = false;
};

constexpr std::string_view since = " since ";

}  // namespace

std::optional<TimeUnits> TimeUnits::parse(std::string_view units, std::string_view calendar) {
  const std::string words = lower_case(units);
  const std::size_t gap = words.find(since);
  const std::optional<Calendar> kind = calendar_named(lower_case(trimmed(calendar)));
  const auto* named = std::ranges::find_if(time_unit_names, [&](const auto& unit) {
    return contains(split(unit.second, ' '), trimmed(std::string_view(words).substr(0, gap)));
  });
  if (gap == std::string::npos || !kind || named == time_unit_names.end()) return std::nullopt;

  DateText date(trimmed(std::string_view(words).substr(gap + since.size())));
  const std::int64_t year = date.take_number(5);
  const std::int64_t month = date.skip("-") ? date.take_number() : 1;
  const std::int64_t day = date.skip("-") ? date.take_number() : 1;
  const long double time = date.take_time();
  const std::optional<std::int64_t> days = day_number(year, month, day, *kind);
  if (!days || !date.is_done()) return std::nullopt;
  // Counting from a recent year leaves room for the nanoseconds.
  const std::int64_t origin =
      days_before_year(2000, *kind == Calendar::julian ? Calendar::gregorian : *kind);
  return TimeUnits{std::string(units), named->first,
                   static_cast<long double>(*days - origin) * one_day + time, fixed_year_of(*kind)};
}

std::vector<TimeUnits> TimeUnits::and_shorter() const {
  std::vector<TimeUnits> all{*this};
  const std::string date = text.substr(lower_case(text).find(since));
  for (const auto& [length, names] : time_unit_names) {
    if (length < unit)
      all.push_back({std::string(split(names, ' ').front()) + date, length, epoch, days_in_year});
  }
  return all;
}

}  // namespace chunkrun
