#include "dataset/output_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <map>
#include <numeric>
#include <set>
#include <utility>

namespace chunkrun {
namespace {

// What one dataset would put in its group, under its own names.
struct Family {
  std::vector<std::string> dimensions;
  std::vector<SharedVariable> members;
  std::vector<std::string> final_names;  ///< One for each member.

  std::optional<std::size_t> find(std::string_view name, bool as_dimension) const {
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (members[i].name == name &&
          (as_dimension ? members[i].is_dimension : members[i].companion != nullptr))
        return i;
    }
    return std::nullopt;
  }

  std::string final_name(const std::string& name, bool as_dimension) const {
    const auto found = find(name, as_dimension);
    return found ? final_names[*found] : name;
  }

  // Returns its name, which changes if a dimension of another size has it.
  std::string add_dimension(std::string name, std::int64_t size, bool grows) {
    while (const auto found = find(name, true)) {
      if (members[*found].sides[0] == size && members[*found].grows == grows) return name;
      name += "_2";
    }
    members.push_back({.name = name, .is_dimension = true, .sides = {size}, .grows = grows});
    return name;
  }
};

bool is_unnamed(const Dimension& dimension) {
  return dimension.name.empty() || dimension.name.starts_with("phony_dim_");
}

std::string default_name(const DescribedDataset& dataset, std::size_t axis) {
  if (axis == dataset.growing_axis) return "step";
  if (axis + 2 >= dataset.sides.size()) return axis + 1 == dataset.sides.size() ? "x" : "y";
  return fmt::format("axis_{}", axis);
}

void add_companion(Family& family, const Companion& companion) {
  if (family.find(companion.name, false)) return;
  SharedVariable variable{.name = companion.name};
  for (const Dimension& dimension : companion.dimensions) {
    std::string name = is_unnamed(dimension)
                           ? fmt::format("{}_axis_{}", companion.name, variable.sides.size())
                           : dimension.name;
    const auto known = family.find(name, true);
    const bool grows = known && family.members[*known].grows;
    const std::int64_t size = grows ? family.members[*known].sides[0] : dimension.size;
    variable.dimensions.push_back(family.add_dimension(std::move(name), size, grows));
    variable.sides.push_back(size);
    variable.grows = variable.grows || grows;
  }
  const auto own_dimension = variable.dimensions == std::vector{companion.name}
                                 ? family.find(companion.name, true)
                                 : std::nullopt;
  SharedVariable& member = own_dimension ? family.members[*own_dimension]
                                         : family.members.emplace_back(std::move(variable));
  member.companion = &companion;
  member.attributes = companion.attributes;
}

Family family_of(const DescribedDataset& dataset) {
  Family family;
  const std::vector<Dimension>& given = dataset.metadata->dimensions;
  for (std::size_t axis = 0; axis < dataset.sides.size(); ++axis) {
    family.dimensions.push_back(family.add_dimension(
        given.empty() || is_unnamed(given[axis]) ? default_name(dataset, axis) : given[axis].name,
        dataset.sides[axis], axis == dataset.growing_axis));
  }
  for (const Companion& companion : dataset.metadata->companions) add_companion(family, companion);
  family.final_names.resize(family.members.size());
  return family;
}

// Replaces each name that the attribute refers to, by the CF conventions, with `rename(name)`.
template <class Rename>
void rename_references(Attribute& attribute, Rename rename) {
  constexpr std::array in_words{"ancillary_variables", "bounds",      "cell_measures",
                                "climatology",         "coordinates", "formula_terms",
                                "grid_mapping"};
  constexpr std::array before_colons{"cell_methods", "grid_mapping"};
  const auto rename_in = [&](std::string& text) {
    for (std::size_t start = 0; start < text.size(); ++start) {
      const std::size_t end = std::min(text.find_first_of(" \t\n:", start), text.size());
      const bool is_name = end < text.size() && text[end] == ':'
                               ? contains(before_colons, attribute.name)
                               : contains(in_words, attribute.name);
      std::string word = text.substr(start, end - start);
      if (is_name && !word.empty()) text.replace(start, end - start, word = rename(word));
      start += word.size();
    }
  };
  if (!contains(in_words, attribute.name) && !contains(before_colons, attribute.name)) return;
  if (auto* text = std::get_if<std::string>(&attribute.value)) rename_in(*text);
  if (auto* texts = std::get_if<std::vector<std::string>>(&attribute.value))
    std::for_each(texts->begin(), texts->end(), rename_in);
}

Attributes with_final_names(Attributes attributes, const Family& family) {
  for (Attribute& attribute : attributes) {
    rename_references(attribute, [&](const std::string& name) {
      return family.final_name(name, attribute.name == "cell_methods" && family.find(name, true));
    });
  }
  return attributes;
}

bool same_attribute(const Attribute& a, const Attribute& b) {
  if (a.name != b.name || a.value.index() != b.value.index()) return false;
  return std::visit(
      [&]<class Value>(const Value& value) {
        const auto& other = std::get<Value>(b.value);
        if constexpr (std::is_same_v<Value, Numbers>) {
          return value.type == other.type && value.bytes == other.bytes;
        } else {
          return value == other;
        }
      },
      a.value);
}

// Leaves aside the variables that they refer to.
bool same_by_itself(const SharedVariable& a, const SharedVariable& b) {
  if (a.dimensions != b.dimensions || a.sides != b.sides || a.grows != b.grows ||
      a.is_dimension != b.is_dimension ||
      !std::is_permutation(a.attributes.begin(), a.attributes.end(), b.attributes.begin(),
                           b.attributes.end(), same_attribute))
    return false;
  if (a.companion == nullptr || b.companion == nullptr) return a.companion == b.companion;
  if (a.companion->texts || b.companion->texts) return a.companion->texts == b.companion->texts;
  bool is_same = a.companion->type == b.companion->type;
  if (!is_same) return false;
  read_in_parts(*a.companion, a.sides.empty() ? 1 : a.sides[0],
                [&](std::int64_t first, std::int64_t count, std::span<const std::byte> bytes) {
                  std::vector<std::byte> others(bytes.size());
                  if (is_same && b.companion->read) b.companion->read(first, count, others.data());
                  is_same = is_same && std::equal(bytes.begin(), bytes.end(), others.begin());
                });
  return is_same;
}

// Gives members the names of their twins. A twin is equal, and so is all that it depends on.
void adopt_twins(Family& family, const Family& earlier) {
  std::vector<std::optional<std::size_t>> twins;
  for (const SharedVariable& member : family.members) {
    auto& twin = twins.emplace_back(earlier.find(member.name, member.is_dimension));
    if (twin && !same_by_itself(member, earlier.members[*twin])) twin.reset();
  }
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (std::size_t i = 0; i < twins.size(); ++i) {
      const auto depend_on = [&](const std::string& name, bool as_dimension) {
        const auto found = family.find(name, as_dimension);
        if (found && !twins[*found] && twins[i]) {
          twins[i].reset();
          has_changed = true;
        }
        return name;
      };
      for (const std::string& name : family.members[i].dimensions) depend_on(name, true);
      for (Attribute& attribute : family.members[i].attributes)
        rename_references(attribute,
                          [&](const std::string& name) { return depend_on(name, false); });
    }
  }
  for (std::size_t i = 0; i < twins.size(); ++i) {
    if (const auto twin = twins[i]) family.final_names[i] = earlier.final_names[*twin];
  }
}

std::string take_name(std::string wanted, std::set<std::string>& taken) {
  std::replace_if(
      wanted.begin(), wanted.end(), [](char c) { return c == '/' || c == '\0'; }, '_');
  std::string name = wanted;
  for (int number = 2; !taken.insert(name).second; ++number)
    name = fmt::format("{}_{}", wanted, number);
  return name;
}

}  // namespace

void check_metadata(const Metadata& metadata, const std::vector<std::int64_t>& sides,
                    std::optional<std::size_t> growing_axis, const std::string& dataset) {
  if (!metadata.dimensions.empty() && metadata.dimensions.size() != sides.size()) {
    throw UsageError(fmt::format("{} has {} axes, but its metadata has {} dimensions.",
                                 quote(dataset), sides.size(), metadata.dimensions.size()));
  }
  for (std::size_t axis = 0; axis < metadata.dimensions.size(); ++axis) {
    const Dimension& own = metadata.dimensions[axis];
    if (is_unnamed(own) || sides[axis] < 0) continue;
    for (const Companion& companion : metadata.companions) {
      for (const Dimension& other : companion.dimensions) {
        const bool is_first = &other == companion.dimensions.data();
        if (other.name != own.name || (axis == growing_axis ? is_first && other.size >= sides[axis]
                                                            : other.size == sides[axis]))
          continue;
        throw UsageError(fmt::format("{} does not fit {} along {}, which has {} places.",
                                     quote(companion.name), quote(dataset), quote(own.name),
                                     sides[axis]));
      }
    }
  }
}

void read_in_parts(
    const Companion& companion, std::int64_t places,
    const std::function<void(std::int64_t, std::int64_t, std::span<const std::byte>)>& take) {
  constexpr std::int64_t part_bytes = 4 << 20;
  std::int64_t place_bytes = size_of(companion.type);
  for (std::size_t axis = 1; axis < companion.dimensions.size(); ++axis)
    place_bytes *= companion.dimensions[axis].size;
  if (place_bytes == 0) return;
  const std::int64_t stride = std::max<std::int64_t>(part_bytes / place_bytes, 1);
  std::vector<std::byte> bytes;
  for (std::int64_t first = 0; first < places; first += stride) {
    const std::int64_t count = std::min(stride, places - first);
    bytes.resize(static_cast<std::size_t>(count * place_bytes));
    if (companion.read) companion.read(first, count, bytes.data());
    take(first, count, bytes);
  }
}

OutputNames share_names(const std::vector<DescribedDataset>& datasets) {
  struct Group {
    std::set<std::string> taken{"", "."};
    std::vector<Family> families;
  };
  std::map<std::string, Group> groups;
  for (const DescribedDataset& dataset : datasets) {
    const std::string& path = dataset.path;
    for (std::size_t start = 1, end = 0; start < path.size(); start = end + 1) {
      end = std::min(path.find('/', start), path.size());
      groups[path.substr(0, start)].taken.insert(path.substr(start, end - start));
    }
  }
  // A dataset with coordinates has the better claim to their names.
  std::vector<std::size_t> order(datasets.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(),
                        [&](std::size_t i) { return !datasets[i].metadata->companions.empty(); });

  OutputNames names{.datasets = std::vector<OutputNames::OfDataset>(datasets.size())};
  for (const std::size_t index : order) {
    const std::string group = datasets[index].path.substr(0, datasets[index].path.rfind('/') + 1);
    auto& [taken, families] = groups[group];
    names.datasets[index].path = datasets[index].path;
    names.datasets[index].group = group;
    Family family = family_of(datasets[index]);
    for (const Family& earlier : families) {
      if (contains(family.final_names, "")) adopt_twins(family, earlier);
    }
    const std::size_t first_new = names.variables.size();
    for (std::size_t i = 0; i < family.members.size(); ++i) {
      if (!family.final_names[i].empty()) continue;
      family.final_names[i] = take_name(family.members[i].name, taken);
      names.variables.emplace_back(family.members[i]).name = family.final_names[i];
    }
    for (SharedVariable& variable : std::span(names.variables).subspan(first_new)) {
      variable.group = group;
      for (std::string& name : variable.dimensions) name = family.final_name(name, true);
      variable.attributes = with_final_names(std::move(variable.attributes), family);
    }
    for (const std::string& name : family.dimensions)
      names.datasets[index].dimensions.push_back(family.final_name(name, true));
    names.datasets[index].attributes =
        with_final_names(datasets[index].metadata->attributes, family);
    families.push_back(std::move(family));
  }
  return names;
}

}  // namespace chunkrun
