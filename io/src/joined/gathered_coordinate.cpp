#include "joined/gathered_coordinate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>

#include "joined/held_variable.hpp"
#include "joined/members.hpp"

namespace chunkrun {
namespace {

// A sparse file may declare any length.
constexpr std::int64_t most_gathered_values = std::int64_t{1} << 22;

std::string calendar_in(const Variable& coordinate) {
  return lower_case(trimmed(text_in(coordinate.attributes(), "calendar")));
}

// Bounds usually have no units of their own, and take their coordinate's.
std::string units_for(const Variable& own, const Variable& coordinate) {
  const std::string units = units_in(own.attributes());
  return units.empty() ? units_in(coordinate.attributes()) : units;
}

// A double would round counts of nanoseconds.
std::vector<long double> exact_values(const Variable& variable,
                                      const std::vector<std::byte>& numbers) {
  const ElementType type = *variable.type;
  const CfDecoding decoding(variable.attributes(), type, variable.has_default_fill);
  std::vector<double> rounded(numbers.size() / static_cast<std::size_t>(size_of(type)));
  decoding.decode(numbers.data(), std::ssize(rounded), rounded.data());
  std::vector<long double> values;
  for (const double value : rounded) {
    const long double number = number_at(numbers.data() + std::ssize(values) * size_of(type), type);
    values.push_back(static_cast<double>(number) == value ? number : value);
  }
  return values;
}

template <class Value>
void append_copies(std::vector<Value>& to, const std::vector<Value>& from, std::int64_t copies) {
  for (std::int64_t copy = 0; copy < copies; ++copy) to.insert(to.end(), from.begin(), from.end());
}

template <class Number>
std::shared_ptr<std::vector<std::byte>> counted_in(const std::vector<long double>& values,
                                                   long double unit) {
  auto numbers = std::make_shared<std::vector<std::byte>>();
  for (const long double value : values) {
    const auto number = static_cast<Number>(value / unit);
    const auto bytes = std::as_bytes(std::span(&number, 1));
    numbers->insert(numbers->end(), bytes.begin(), bytes.end());
  }
  return numbers;
}

}  // namespace

GatheredCoordinate::GatheredCoordinate(const InputFile& file, Coordinate model)
    : model_(std::move(model)),
      units_(units_in(model_.variable->attributes())),
      calendar_(calendar_in(*model_.variable)),
      time_(TimeUnits::parse(units_, calendar_)),
      columns_{{.model = model_.variable}} {
  for (const char* role : {"bounds", "climatology"}) {
    if (const auto bounds = bounds_of(file, *model_.variable, role))
      columns_.push_back({role, bounds, bounds->sides.back()});
  }
}

void GatheredCoordinate::add(const InputFile& file, const Variable* own, std::int64_t places) {
  for (Column& column : columns_) {
    if (is_left_out() || !column.problem.empty()) continue;
    try {
      const auto bounds =
          own != nullptr && !column.role.empty() ? bounds_of(file, *own, column.role) : nullptr;
      const Variable* part = column.role.empty() ? own : bounds.get();
      if (part == nullptr || part->is_text != column.model->is_text ||
          (bounds && bounds->sides.back() != column.width))
        throw UsageError(fmt::format("{} has none like it.", quote(file.path().string())));
      append(column, *part, *own, places);
    } catch (const UsageError& error) {
      column = {.role = column.role, .model = column.model, .problem = error.what()};
    }
  }
}

std::pair<long double, long double> GatheredCoordinate::conversion_of(
    const Variable& own, const Variable& coordinate) const {
  const std::string units = units_for(own, coordinate);
  const std::string calendar = calendar_in(coordinate);
  if (!time_ && units == units_ && calendar == calendar_) return {1, 0};
  const std::optional<TimeUnits> time = TimeUnits::parse(units, calendar);
  if (time_ && time && time->days_in_year == time_->days_in_year)
    return {time->unit, time->epoch - time_->epoch};
  const auto describe = [](const std::string& text, const std::string& days) {
    return days.empty() ? quote(text)
                        : fmt::format("{} of the calendar {}", quote(text), quote(days));
  };
  throw UsageError(fmt::format("{} is in {}, which cannot be converted to {}.", own.label,
                               describe(units, calendar), describe(units_, calendar_)));
}

void GatheredCoordinate::append(Column& column, const Variable& own, const Variable& coordinate,
                                std::int64_t places) const {
  const std::int64_t count = product_of(own.sides);
  const std::int64_t room =
      most_gathered_values - std::ssize(column.values) - std::ssize(column.texts);
  if (std::max(count, product_of({places, column.width})) > room)
    throw UsageError(fmt::format("it has more than {} values.", most_gathered_values));
  if (own.is_text) {
    const std::vector<std::string> texts = own.texts();
    if (texts.size() != 1 && std::ssize(texts) != places)
      throw UsageError(fmt::format("{} cannot be read.", own.label));
    return append_copies(column.texts, texts, places / std::ssize(texts));
  }
  const auto [factor, shift] = conversion_of(own, coordinate);
  std::vector<std::byte> numbers(static_cast<std::size_t>(count * size_of(*own.type)));
  read_cells(own, *own.open_reader(all_of(own.sides), 16 * mebibyte), all_of(own.sides),
             numbers.data());
  std::vector<long double> values = exact_values(own, numbers);
  for (long double& value : values) value = value * factor + shift;

  const std::string meaning = fmt::format("{} {:a} {:a}", encoding_key(own), factor, shift);
  if (column.values.empty()) column.meaning = meaning;
  column.is_alike = column.is_alike && meaning == column.meaning;
  // A scalar serves all of its file's places.
  const std::int64_t copies = places * column.width / count;
  append_copies(column.numbers, numbers, copies);
  append_copies(column.values, values, copies);
}

bool GatheredCoordinate::is_time() const {
  return lower_case(units_).find(" since ") != std::string::npos;
}

bool GatheredCoordinate::varies() const {
  const auto differ = [](long double a, long double b) {
    return a != b && !(std::isnan(a) && std::isnan(b));
  };
  const Column& own = columns_.front();
  return std::ranges::adjacent_find(own.values, differ) != own.values.end() ||
         std::ranges::adjacent_find(own.texts, std::not_equal_to()) != own.texts.end();
}

std::optional<std::int64_t> GatheredCoordinate::first_out_of_order() const {
  const std::vector<long double>& values = columns_.front().values;
  const bool rises = is_time() || values.size() < 2 || values[1] > values[0];
  const auto before = std::ranges::adjacent_find(
      values, [&](long double a, long double b) { return !(rises ? a < b : a > b); });
  return before == values.end() ? std::nullopt : std::optional(before - values.begin() + 1);
}

// Hours as fractions of a day would be rounded, and come back a nanosecond out.
std::optional<TimeUnits> GatheredCoordinate::whole_units() const {
  if (!time_ || !is_integer(*model_.variable->type)) return std::nullopt;
  for (const TimeUnits& units : time_->and_shorter()) {
    const auto is_whole = [&](long double value) {
      return std::fmod(value, units.unit) == 0 && std::abs(value / units.unit) < 0x1p63L;
    };
    if (std::ranges::all_of(columns_, [&](const Column& column) {
          return std::ranges::all_of(column.values, is_whole);
        }))
      return units;
  }
  return std::nullopt;
}

std::shared_ptr<const Variable> GatheredCoordinate::variable_of(
    const Column& column, const std::filesystem::path& pattern, const std::string& axis) const {
  const Variable& model = *column.model;
  const auto held = std::make_shared<HeldVariable>();
  held->path = model.path;
  held->label = quote(pattern.string() + ":" + model.path);
  held->sides = {std::ssize(column.texts) + std::ssize(column.values) / column.width};
  held->dimensions = {axis};
  if (!column.role.empty()) {
    held->sides.push_back(column.width);
    held->dimensions.push_back(model.dimension_paths().back());
  }
  Attributes& attributes = held->own_attributes = model.attributes();
  erase_attributes(attributes, {"actual_range"});
  held->type = model.type;
  held->is_text = model.is_text;
  held->strings = column.texts;
  if (model.is_text || std::ranges::all_of(columns_, &Column::is_alike)) {
    held->has_default_fill = model.has_default_fill;
    held->numbers = std::make_shared<std::vector<std::byte>>(column.numbers);
    return held;
  }
  CfDecoding::erase_from(attributes);
  const std::optional<TimeUnits> whole = whole_units();
  const std::optional<TimeUnits>& time = whole ? whole : time_;
  held->type = whole ? ElementType::int64 : ElementType::float64;
  held->numbers = whole ? counted_in<std::int64_t>(column.values, whole->unit)
                        : counted_in<double>(column.values, time ? time->unit : 1);
  for (Attribute& attribute : attributes) {
    if (time && lower_case(attribute.name) == "units") attribute.value = time->text;
  }
  return held;
}

std::vector<GatheredCoordinate::Result> GatheredCoordinate::results(
    const std::filesystem::path& pattern, const std::string& axis) const {
  std::vector<Result> all;
  for (const Column& column : columns_) {
    const bool is_whole = !is_left_out() && column.problem.empty();
    all.push_back({column.model->path, is_whole ? variable_of(column, pattern, axis) : nullptr,
                   column.problem});
  }
  return all;
}

}  // namespace chunkrun
