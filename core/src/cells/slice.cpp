#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/slice.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun {

void Slice::refuse(std::string_view problem) const {
  throw UsageError(fmt::format("the slice {} {}", quote(text_), problem));
}

Slice::Item Slice::parse_item(std::string_view text) const {
  if (text == "...") return {.kind = Item::Kind::ellipsis};
  const std::vector<std::string_view> parts = split(text, ':');
  const auto refuse_item = [&] {
    refuse(
        fmt::format("has {} where an integer, START:STOP:STEP or '...' should be.", quote(text)));
  };
  if (text.empty() || parts.size() > 3) refuse_item();
  const auto number = [&](std::size_t place) -> std::optional<std::int64_t> {
    if (place >= parts.size() || parts[place].empty()) return std::nullopt;
    const std::optional<std::int64_t> value = parse_integer(parts[place]);
    if (!value) refuse_item();
    return value;
  };
  if (number(2) == 0) refuse("has a step of 0. Leave the step out to take every cell.");
  return {parts.size() == 1 ? Item::Kind::index : Item::Kind::range, number(0), number(1),
          number(2).value_or(1)};
}

Slice Slice::parse(std::string_view text) {
  Slice slice;
  slice.text_ = text;
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() > 1 && parts.back().empty()) parts.pop_back();
  if (trimmed(text).empty()) slice.refuse("is empty. Write it as in [0,100:200,:].");
  if (std::count(parts.begin(), parts.end(), "...") > 1)
    slice.refuse("has more than one '...'. Write ':' for each whole axis.");
  for (const std::string_view part : parts) slice.items_.push_back(slice.parse_item(part));
  return slice;
}

AxisRange Slice::resolve_item(const Item& item, std::size_t axis, std::int64_t side) const {
  const auto from_start = [&](std::int64_t place) { return place < 0 ? place + side : place; };
  if (item.kind == Item::Kind::index) {
    const std::int64_t index = from_start(*item.start);
    if (index < 0 || index >= side) {
      refuse(fmt::format("has the index {}, but axis {} has the length {}. Indices start at 0.",
                         *item.start, axis, side));
    }
    return {index, 1, 1, true};
  }
  const bool rises = item.step > 0;
  const std::int64_t lowest = rises ? 0 : -1;
  const std::int64_t highest = lowest + side;
  const auto place = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(from_start(*given), lowest, highest) : otherwise;
  };
  const std::int64_t start = place(item.start, rises ? lowest : highest);
  const std::int64_t distance = place(item.stop, rises ? highest : lowest) - start;
  if (rises ? distance <= 0 : distance >= 0) {
    refuse(fmt::format("leaves nothing of axis {}, whose length is {}. Widen that range.", axis,
                       side));
  }
  const std::int64_t count = (distance + (rises ? -1 : 1)) / item.step + 1;
  // A step that is never taken may be too large to multiply by.
  return {start, count, std::clamp(item.step, -side, side)};
}

std::vector<Slice::Item> Slice::items_for(std::size_t axis_count) const {
  std::vector<Item> items = items_;
  auto gap = std::find_if(items.begin(), items.end(),
                          [](const Item& item) { return item.kind == Item::Kind::ellipsis; });
  if (gap != items.end()) gap = items.erase(gap);
  if (items.size() > axis_count) {
    refuse(fmt::format("has {} indices, but there is room for {}, one for each axis.", items.size(),
                       axis_count));
  }
  items.insert(gap, axis_count - items.size(), Item{});
  return items;
}

std::vector<bool> Slice::named_axes(std::size_t count) const {
  std::vector<bool> named;
  for (const Item& item : items_for(count))
    named.push_back(item.start || item.stop || item.step != 1);
  return named;
}

std::vector<AxisRange> Slice::resolve(const std::vector<std::int64_t>& sides) const {
  const std::vector<Item> items = items_for(sides.size());
  std::vector<AxisRange> ranges;
  for (std::size_t axis = 0; axis < sides.size(); ++axis)
    ranges.push_back(resolve_item(items[axis], axis, sides[axis]));
  return ranges;
}

}  // namespace chunkrun
