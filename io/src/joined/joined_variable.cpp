#include "joined/joined_variable.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/geometry.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>

#include "joined/joined_reader.hpp"

namespace chunkrun {
namespace {

ElementType type_that_holds(const std::vector<Member>& members) {
  using enum ElementType;
  for (const ElementType type :
       {int8, uint8, int16, uint16, float16, int32, uint32, float32, int64, uint64}) {
    if (std::ranges::all_of(members, [&](const Member& member) {
          return holds_all_of(type, member.decoding.stored_type());
        }))
      return type;
  }
  return float64;
}

bool needs_float64(const Member& member) {
  return compute_type_for(member.decoding.stored_type()) == ElementType::float64 ||
         member.decoding.merges_counts_in_float32();
}

}  // namespace

JoinedVariable::JoinedVariable(const std::filesystem::path& pattern, const Variable& model,
                               bool is_stacked, const JoinOptions& options)
    : members_(std::make_shared<Members>(Members{options.open, model.path, is_stacked})),
      raw_(options.raw),
      least_real_(options.least_real),
      model_label_(model.label),
      attributes_(model.attributes()),
      dimensions_(model.dimension_paths()) {
  path = model.path;
  label = quote(pattern.string() + ":" + path);
  sides = model.sides;
  type = model.type;
  chunk = model.chunk;
  codec = model.codec;
  has_default_fill = model.has_default_fill;
  if (is_stacked) {
    sides.insert(sides.begin(), 0);
    dimensions_.emplace(dimensions_.begin());
    if (!chunk.empty()) chunk.insert(chunk.begin(), 1);
  }
  sides.front() = 0;
  members_->inner_sides.assign(sides.begin() + 1, sides.end());
  erase_attributes(attributes_, {"actual_range"});
}

void JoinedVariable::add(const InputFile& file, const Variable& member) {
  const bool is_stacked = members_->is_stacked;
  if (!member.type) {
    throw UsageError(fmt::format("{} holds {}, and not numbers. Leave it out of the pattern.",
                                 member.label, member.contents));
  }
  if (!members_->fits(member)) {
    throw UsageError(fmt::format(
        "{} has the shape ({}), and so cannot be joined to {}, which needs ({}{}). Leave it out of "
        "the pattern.",
        member.label, fmt::join(member.sides, ", "), model_label_,
        is_stacked          ? ""
        : sides.size() == 1 ? "any"
                            : "any, ",
        fmt::join(members_->inner_sides, ", ")));
  }
  const std::int64_t count = is_stacked ? 1 : member.sides.front();
  if (count < 1 || count > max_grid_side - sides.front()) {
    throw UsageError(fmt::format(
        "{} has {} places along its first axis, but each file needs at least 1, and all may have "
        "2^40. Leave it out of the pattern.",
        member.label, count));
  }
  members_->all.push_back(
      {WatchedFile(file.path()), file.commit_stamp(), sides.front(), count, encoding_key(member),
       CfDecoding(member.attributes(), *member.type, member.has_default_fill),
       fmt::format("{} {} {}", name_of(*member.type), member.codec, fmt::join(member.chunk, "x"))});
  sides.front() += count;
  if (member.codec != codec) codec = "various";
  files_.insert(file.path());
  add_files(member.files());
}

void JoinedVariable::add_files(const std::vector<std::filesystem::path>& more) {
  files_.insert(more.begin(), more.end());
}

void JoinedVariable::finish(const std::string& axis, std::vector<std::string> warnings) {
  dimensions_.front() = axis;
  warnings_ = std::move(warnings);
  const std::vector<Member>& all = members_->all;
  if (std::ranges::count(all, all.front().encoding, &Member::encoding) < std::ssize(all))
    settle_type();
}

// The first member's attributes would be wrong for the others' numbers.
void JoinedVariable::settle_type() {
  const std::vector<Member>& all = members_->all;
  const bool is_encoded = std::ranges::any_of(
      all, [](const Member& member) { return member.decoding.changes_values(); });
  decodes_ = is_encoded && !raw_;
  has_default_fill = false;
  if (decodes_) {
    type = std::ranges::any_of(all, needs_float64) ? ElementType::float64 : least_real_;
    CfDecoding::erase_from(attributes_);
    return;
  }
  type = type_that_holds(all);
  erase_stored_meaning(attributes_);
  if (!is_encoded) return;
  warnings_.push_back(
      fmt::format("the files of {} differ in their types, packing or missing values, so their "
                  "stored numbers do not all mean the same. Those attributes are left out.",
                  label));
}

void JoinedVariable::add_coordinate_name(const std::string& name) {
  std::vector<std::string> names = words_in(attributes_, "coordinates");
  if (!contains(names, name)) names.push_back(name);
  set_words(attributes_, "coordinates", names);
}

std::unique_ptr<CellReader> JoinedVariable::open_reader(const Selection& wanted,
                                                        std::int64_t most_cache_bytes) const {
  return std::make_unique<JoinedReader>(members_, *type, decodes_, wanted, most_cache_bytes);
}

}  // namespace chunkrun
