#include "joined/members.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>

namespace chunkrun {

std::string encoding_key(const Variable& variable) {
  const Attributes attributes = variable.attributes();
  std::string key = fmt::format("{} {}", variable.type ? name_of(*variable.type) : "text",
                                variable.has_default_fill);
  for (const std::string_view name : cf_encoding_names) {
    if (!has_attribute(attributes, name)) continue;
    const std::optional<ElementType> type = type_in(attributes, name);
    key += fmt::format(" {} {} {:a}", name, type ? name_of(*type) : text_in(attributes, name),
                       fmt::join(numbers_in(attributes, name), ","));
  }
  return key;
}

Members::Opened Members::open(std::size_t index) const {
  const Member& member = all[index];
  try {
    // A folder's own size says nothing of its cells.
    if (std::error_code error; !std::filesystem::is_directory(member.file.path(), error))
      member.file.require_whole(true);
  } catch (const ReadFailure& failure) {
    throw IoError(fmt::format("{}.", failure.what()));
  }
  Opened opened{opener(member.file.path())};
  const auto& variable = opened.variable = opened.file->open(dataset);
  if (variable && fits(*variable) && (is_stacked || variable->sides.front() >= member.count) &&
      encoding_key(*variable) == member.encoding &&
      opened.file->commit_stamp() == member.commit_stamp)
    return opened;
  throw IoError(
      fmt::format("{} was changed while it was being read.", quote(member.file.path().string())));
}

std::size_t Members::index_at(std::int64_t place) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(all, place, {}, &Member::first) -
                                  all.begin() - 1);
}

bool Members::fits(const Variable& variable) const {
  const Sides& sides = variable.sides;
  return sides.size() == inner_sides.size() + (is_stacked ? 0 : 1) &&
         std::equal(inner_sides.rbegin(), inner_sides.rend(), sides.rbegin());
}

}  // namespace chunkrun
