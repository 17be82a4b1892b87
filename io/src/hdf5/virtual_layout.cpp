#include "hdf5/virtual_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/host.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <map>

#include "cf/cf_decoding.hpp"
#include "libhdf5/hdf5_attributes.hpp"
#include "libhdf5/hdf5_external.hpp"
#include "libhdf5/hdf5_open.hpp"
#include "libhdf5/hdf5_storage.hpp"

namespace chunkrun::hdf5 {
namespace {

namespace fs = std::filesystem;

// Where libhdf5 finds a virtual source, trying the same places in the same order.
std::optional<fs::path> locate_source(const fs::path& source, const fs::path& home) {
  if (source == ".") return home;
  const fs::path folder = home.parent_path();
  std::vector<fs::path> places;
  if (source.is_absolute()) places.push_back(source);
  const fs::path name = source.is_absolute() ? source.filename() : source;
  // libhdf5 reads the same variable.
  if (const auto prefixes = environment_variable("HDF5_VDS_PREFIX")) {
    constexpr std::string_view origin = "${ORIGIN}";
    for (const std::string_view prefix : split(*prefixes, ':')) {
      const bool from_origin = prefix.starts_with(origin);
      places.push_back(
          fs::path(from_origin ? (folder / ".").string() + std::string(prefix.substr(origin.size()))
                               : std::string(prefix)) /
          name);
    }
  }
  std::error_code error;
  places.insert(places.end(),
                {folder / name, name, fs::canonical(home, error).parent_path() / name});
  const auto found = std::find_if(places.begin(), places.end(),
                                  [&](const fs::path& place) { return fs::exists(place, error); });
  return found == places.end() ? std::nullopt : std::optional(*found);
}

// A source's name with "%b" as the number of its block, and "%%" as one sign.
std::string name_of_block(std::string name, std::int64_t block) {
  for (std::size_t at = name.find('%'); at != std::string::npos; at = name.find('%', at + 1))
    name.replace(at, 2, name[at + 1] == 'b' ? std::to_string(block) : "%");
  return name;
}

// libhdf5 decodes the sources, outside any budget.
void require_decodable(hid_t source, const std::string& label) {
  if (filters_of(source).empty()) return;
  require_filters(source, label);
  const auto cell_bytes = static_cast<std::int64_t>(H5Tget_size(Id(H5Dget_type(source)).get()));
  require_chunk_within(product_of({product_of(chunk_of(source)), cell_bytes}), 256 * mebibyte,
                       label);
}

Selection bounds_of(const Id& space, std::size_t rank) {
  std::array<hsize_t, H5S_MAX_RANK> first{};
  std::array<hsize_t, H5S_MAX_RANK> last{};
  check(H5Sget_select_bounds(space.get(), first.data(), last.data()));
  Selection bounds;
  for (std::size_t axis = 0; axis < rank; ++axis)
    bounds.push_back({static_cast<std::int64_t>(first[axis]),
                      static_cast<std::int64_t>(last[axis] - first[axis] + 1)});
  return bounds;
}

// As they are stored. libhdf5 would open every source to bring them up to date.
Sides stored_sides(hid_t dataset, hid_t creation, std::size_t mapping_count) {
  if (mapping_count == 0) return sides_of(dataset);
  return sides_of_space(Id(H5Pget_virtual_vspace(creation, 0)).get());
}

std::size_t mapping_count_of(hid_t creation) {
  std::size_t count = 0;
  check(H5Pget_virtual_count(creation, &count));
  return count;
}

class LayoutBuilder {
 public:
  LayoutBuilder(hid_t dataset, ElementType type, const std::string& label)
      : type_(type), label_(label), attributes_(attributes_of(dataset)) {}

  std::shared_ptr<VirtualLayout> build(hid_t dataset) {
    const Id creation(H5Dget_create_plist(dataset));
    const fs::path home = file_name_of(dataset);
    const std::size_t count = mapping_count_of(creation.get());
    auto layout = std::make_shared<VirtualLayout>(
        VirtualLayout{stored_sides(dataset, creation.get(), count),
                      fill_bits_of(creation.get(), type_).value_or(0)});
    std::optional<std::size_t> growing_axis;
    for (std::size_t i = 0; i < count; ++i) {
      const auto name_from = [&](auto get) {
        return text_from(
            [&](char* text, std::size_t size) { return get(creation.get(), i, text, size); });
      };
      Region in_virtual(Id(H5Pget_virtual_vspace(creation.get(), i)));
      if (const auto axis = in_virtual.unlimited_axis()) growing_axis = axis;
      add_mappings(
          {name_from(H5Pget_virtual_filename), name_from(H5Pget_virtual_dsetname), home},
          [&] { return Region(Id(H5Pget_virtual_srcspace(creation.get(), i))); },
          std::move(in_virtual), layout->mappings);
    }
    if (growing_axis)
      layout->sides.at(*growing_axis) = length_along(*growing_axis, layout->mappings);
    settle(*layout);
    return layout;
  }

  std::vector<fs::path> files;
  std::vector<std::string> warnings;

 private:
  using Mappings = std::vector<VirtualLayout::Mapping>;

  struct Names {
    std::string file;
    std::string dataset;
    fs::path home;
  };

  void add_mappings(const Names& names, const std::function<Region()>& make_source_region,
                    Region in_virtual, Mappings& mappings) {
    const bool is_pattern = name_of_block(names.file + names.dataset, 0) !=
                            name_of_block(names.file + names.dataset, 1);
    if (!is_pattern) {
      VirtualLayout::Mapping mapping{source_of(names, 0, true), make_source_region(),
                                     std::move(in_virtual)};
      if (const auto axis = mapping.in_source.unlimited_axis()) {
        mapping.source_end =
            *axis < mapping.source->sides.size() ? mapping.source->sides[*axis] : 0;
        mapping.virtual_end =
            mapping.in_virtual.end_of_places(mapping.in_source.places_before(mapping.source_end));
      }
      return mappings.push_back(std::move(mapping));
    }
    std::int64_t block = 0;
    for (; auto source = source_of(names, block, false); ++block)
      mappings.push_back({std::move(source), make_source_region(), in_virtual.block(block)});
    // libhdf5 ends the series at a gap, and would leave out all that follows.
    if (source_of(names, block + 1, false)) source_of(names, block, true);
  }

  static std::int64_t length_along(std::size_t axis, const Mappings& mappings) {
    std::int64_t length = 0;
    for (const VirtualLayout::Mapping& mapping : mappings) {
      length = std::max(length, mapping.in_virtual.unlimited_axis() == axis
                                    ? mapping.virtual_end
                                    : mapping.in_virtual.end_along(axis));
    }
    return length;
  }

  // Checks that each source has the cells that are asked of it, and drops mappings that have none.
  void settle(VirtualLayout& layout) const {
    for (VirtualLayout::Mapping& mapping : layout.mappings) {
      const Id to = mapping.in_virtual.in(layout.sides, mapping.virtual_end);
      const hssize_t cells = check(H5Sget_select_npoints(to.get()));
      if (cells == 0) continue;
      const Id from = mapping.in_source.in(mapping.source->sides, mapping.source_end);
      if (check(H5Sget_select_npoints(from.get())) != cells ||
          check(H5Sselect_valid(from.get())) == 0)
        refuse_source(label_, mapping.source->file.string(),
                      "does not have the shape that is expected of it");
      mapping.bounds = bounds_of(to, layout.sides.size());
    }
    std::erase_if(layout.mappings,
                  [](const VirtualLayout::Mapping& mapping) { return mapping.bounds.empty(); });
  }

  // Null if it is absent and not required.
  std::shared_ptr<const VirtualSource> source_of(const Names& names, std::int64_t block,
                                                 bool is_required) {
    const std::string file_name = name_of_block(names.file, block);
    const std::string name = name_of_block(names.dataset, block);
    const std::optional<fs::path> path = locate_source(file_name, names.home);
    if (!path && is_required) refuse_source(label_, file_name, "is missing");
    if (!path) return nullptr;
    const auto [known, is_new] = sources_.try_emplace({fs::weakly_canonical(*path).string(), name});
    if (known->second) return known->second;
    if (!is_new) throw Failure("it is among its own virtual sources");

    const Id file = open_file(*path);
    if (probe(H5Oexists_by_name(file.get(), name.c_str(), H5P_DEFAULT)) <= 0) {
      if (is_required) refuse_source(label_, file_name, "has no dataset " + quote(name));
      sources_.erase(known);
      return nullptr;
    }
    const Id dataset(H5Dopen2(file.get(), name.c_str(), H5P_DEFAULT));
    const std::string label = quote(path->string() + ":" + name);
    auto source = std::make_shared<VirtualSource>(VirtualSource{fs::absolute(*path), name});
    std::vector<fs::path> own = files_of(dataset.get(), label_);
    if (own.front() != *path) own.push_back(*path);
    for (const fs::path& each : own) source->files.emplace_back(files.emplace_back(each));
    require_decodable(dataset.get(), label);
    check_encoding(dataset.get(), label);
    if (is_virtual(dataset.get())) source->layout = build(dataset.get());
    source->sides = source->layout ? source->layout->sides : sides_of(dataset.get());
    return known->second = source;
  }

  // A virtual dataset takes its sources' stored numbers, and none of their attributes.
  void check_encoding(hid_t source, const std::string& label) {
    if (!warnings.empty()) return;
    const Attributes own = attributes_of(source);
    const CfDecoding decoding(own, type_);
    if (!decoding.changes_values() || CfDecoding(attributes_, type_).covers(decoding)) return;
    warnings.push_back(
        fmt::format("{} is virtual, and does not declare the fill value or packing of its source "
                    "{}, so those are not applied. Give it the same attributes, or read it raw if "
                    "the stored numbers are meant.",
                    label_, label));
  }

  ElementType type_;
  const std::string& label_;
  Attributes attributes_;
  // A source is null while it is being examined.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const VirtualSource>> sources_;
};

}  // namespace

bool is_virtual(hid_t dataset) {
  return H5Pget_layout(Id(H5Dget_create_plist(dataset)).get()) == H5D_VIRTUAL;
}

std::shared_ptr<const VirtualLayout> layout_of(hid_t dataset, ElementType type,
                                               const std::string& label) {
  LayoutBuilder builder(dataset, type, label);
  const std::shared_ptr<VirtualLayout> layout = builder.build(dataset);
  layout->files = std::move(builder.files);
  layout->warnings = std::move(builder.warnings);
  return layout;
}

Sides virtual_sides_of(hid_t dataset, const std::string& label) {
  bool can_grow = false;
  {
    const Id creation(H5Dget_create_plist(dataset));
    for (std::size_t i = 0; i < mapping_count_of(creation.get()) && !can_grow; ++i)
      can_grow = Region(Id(H5Pget_virtual_vspace(creation.get(), i))).unlimited_axis().has_value();
  }
  return can_grow ? layout_of(dataset, ElementType::float64, label)->sides : sides_of(dataset);
}

}  // namespace chunkrun::hdf5
