#include "zarr/zarr_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>
#include <mutex>

#include "cf/cf_decoding.hpp"
#include "zarr/chunk_files.hpp"

namespace chunkrun {
namespace zarr {
namespace {

namespace fs = std::filesystem;

// GDAL gives an array its coordinate system in an attribute, which becomes a grid mapping.
constexpr std::string_view mapping_suffix = "_crs";

template <class Call>
auto refusing_failure(const std::string& label, Call call) {
  try {
    return call();
  } catch (const ReadFailure& failure) {
    throw UsageError(fmt::format("cannot read {}: {}.", label, failure.what()));
  }
}

struct Node {
  std::optional<ArrayFormat> array;
  Attributes attributes;
  std::string wkt;
};

// As in xarray, the fill of version 2 is missing if the axes have names, and that of version 3 is
// not. But 0 is an ordinary place along an axis.
std::optional<std::uint64_t> missing_marker(const std::string& path, const ArrayFormat& array,
                                            const Json& attributes) {
  if (const Json& marker = member(attributes, "_FillValue"); !marker.is_null())
    return marker_in(marker, *array.type);
  const bool is_axis = array.dimensions == std::vector{base_name(path)};
  if (array.version == 3 || array.is_boolean || !attributes.contains("_ARRAY_DIMENSIONS") ||
      (is_axis && array.fill == 0))
    return std::nullopt;
  return array.fill;
}

Node describe(const std::string& path, const Json& document, const Json& attributes,
              bool is_array) {
  Node node{.attributes = attributes_in(attributes)};
  std::erase_if(node.attributes,
                [](const Attribute& attribute) { return is_bookkeeping(attribute.name); });
  if (!is_array) return node;
  const ArrayFormat& array = node.array.emplace(parse_array(document, attributes));
  if (!array.type) return node;
  if (const std::optional<std::uint64_t> marker = missing_marker(path, array, attributes)) {
    erase_attributes(node.attributes, {"_FillValue"});
    node.attributes.push_back(fill_attribute(*marker, *array.type));
  }
  // GDAL writes its coordinates bare, and in NetCDF knows them only by this.
  if (const std::string name = base_name(path); (name == "X" || name == "Y") &&
                                                array.dimensions == std::vector{name} &&
                                                !has_attribute(node.attributes, "axis"))
    node.attributes.push_back({"axis", name});
  if (!array.time_units.empty()) set_words(node.attributes, "units", {array.time_units});
  if (const Json& wkt = member(member(attributes, "_CRS"), "wkt"); wkt.is_string()) {
    erase_attributes(node.attributes, {"_CRS"});
    if (has_attribute(node.attributes, "grid_mapping")) return node;
    node.wkt = wkt.get<std::string>();
    node.attributes.push_back(
        {"grid_mapping", fmt::format("{}{}", base_name(path), mapping_suffix)});
  }
  return node;
}

// A store's arrays and groups, each read once.
class Nodes {
 public:
  explicit Nodes(std::shared_ptr<const Folder> store) : folder(std::move(store)) {}

  // Null if there is none.
  std::shared_ptr<const Node> at(const std::string& path) const {
    const std::lock_guard lock(mutex_);
    const auto known = nodes_.find(path);
    return known != nodes_.end() ? known->second : nodes_[path] = read(path);
  }

  bool is_array(const std::string& path) const try {
    const auto node = fault_in_path(path).empty() ? at(path) : nullptr;
    return node && node->array;
  } catch (const ReadFailure&) {
    return true;  // Whoever opens it will report that.
  }

  const std::shared_ptr<const Folder> folder;

 private:
  std::shared_ptr<const Node> read(const std::string& path) const {
    std::error_code error;
    const fs::path inside = fs::weakly_canonical(folder->root() / key_in(path, ""), error)
                                .lexically_relative(folder->root());
    if (!error && *inside.begin() == "..") {
      if (!is_node(folder->root() / inside)) return nullptr;
      throw ReadFailure(
          "it is a link that reaches outside the store's folder. Name that folder itself");
    }
    if (const std::optional<Json> document = folder->document(key_in(path, "zarr.json"))) {
      const Json& kind = member(*document, "node_type");
      if (member(*document, "zarr_format") != 3 || (kind != "array" && kind != "group"))
        throw ReadFailure("its zarr.json is not that of an array or group of Zarr 3");
      return std::make_shared<Node>(
          describe(path, *document, member(*document, "attributes"), kind == "array"));
    }
    const std::optional<Json> array = folder->document(key_in(path, ".zarray"));
    if (!array && !folder->has(key_in(path, ".zgroup"))) return nullptr;
    return std::make_shared<Node>(
        describe(path, array.value_or(Json()),
                 folder->document(key_in(path, ".zattrs")).value_or(Json()), array.has_value()));
  }

  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<const Node>> nodes_;
};

class StoredArray final : public Variable {
 public:
  StoredArray(std::shared_ptr<const Nodes> nodes, std::shared_ptr<const Node> node,
              std::string name, std::string quoted)
      : nodes_(std::move(nodes)), node_(std::move(node)), array_(*node_->array) {
    path = std::move(name);
    label = std::move(quoted);
    sides = array_.sides;
    type = array_.type;
    is_text = array_.text != ArrayFormat::Text::none;
    contents = is_text ? "strings" : fmt::format("cells of the type {}", quote(array_.type_name));
    chunk = array_.chunk;
    codec = describe_filters(array_.filters);
    if (array_.shard)
      codec = fmt::format("{}, in shards of {}", codec, fmt::join(array_.shard->sides, "x"));
    has_default_fill =
        type && !is_integer(*type) && array_.fill && array_.fill == default_fill_bits(*type);
  }

  Attributes attributes() const override { return node_->attributes; }
  std::vector<fs::path> files() const override { return {nodes_->folder->root()}; }

  // A group may take its coordinates from those above it.
  std::vector<std::string> dimension_paths() const override {
    std::vector<std::string> paths;
    for (const std::string& name : array_.dimensions) {
      fs::path group = fs::path(path).parent_path();
      while (!name.empty() && group.has_relative_path() && !nodes_->is_array(group / name))
        group = group.parent_path();
      paths.push_back(name.empty() ? "" : (group / name).string());
    }
    return paths;
  }

  std::unique_ptr<CellReader> open_reader(const Selection& wanted,
                                          std::int64_t most_cache_bytes) const override {
    require_no_obstacle();
    const std::int64_t room = std::max(most_cache_bytes, 64 * mebibyte);
    if ((!array_.filters.empty() || array_.is_transposed()) && array_.chunk_bytes() > room) {
      throw UsageError(fmt::format(
          "{} has encoded chunks of {}, and there is room to decode {}. The inputs share a quarter "
          "of the host's budget for that, up to 2 GiB.",
          label, format_size(array_.chunk_bytes()), format_size(room)));
    }
    return refusing_failure(label, [&] {
      return zarr::open_reader(nodes_->folder, path, array_, wanted, most_cache_bytes);
    });
  }

  // Values such as 0 and -1 are ordinary, and those such as -9999 seldom are.
  std::vector<std::string> warnings() const override {
    if (!type || !array_.fill || has_default_fill) return {};
    const long double fill = number_at(reinterpret_cast<const std::byte*>(&*array_.fill), *type);
    if (!(std::abs(fill) >= 99) || has_attribute(node_->attributes, "_FillValue") ||
        CfDecoding(node_->attributes, *type).is_missing(fill))
      return {};
    return {fmt::format(
        "{} has a fill_value of {:.9g} but no _FillValue, so such cells are not missing. If they "
        "should be, add that attribute, or read it raw and mask them in the stencil.",
        label, static_cast<double>(fill))};
  }

  std::vector<std::string> texts() const override {
    require_no_obstacle();
    return refusing_failure(label, [&] { return read_texts(*nodes_->folder, path, array_); });
  }

 private:
  void require_no_obstacle() const {
    if (array_.obstacle.empty()) return;
    throw UsageError(
        fmt::format("{} is stored with {}, which chunkrun does not know. Save it again "
                    "with blosc, zstd, gzip or no codec.",
                    label, array_.obstacle));
  }

  std::shared_ptr<const Nodes> nodes_;
  std::shared_ptr<const Node> node_;
  const ArrayFormat& array_;
};

class MappingFromAttribute final : public Variable {
 public:
  MappingFromAttribute(std::string name, std::string wkt) : wkt_(std::move(wkt)) {
    label = quote(name);
    path = std::move(name);
    contents = "a coordinate system";
  }

  Attributes attributes() const override { return {{"crs_wkt", wkt_}, {"spatial_ref", wkt_}}; }
  std::vector<std::string> dimension_paths() const override { return {}; }
  std::vector<fs::path> files() const override { return {}; }
  std::unique_ptr<CellReader> open_reader(const Selection& /*wanted*/,
                                          std::int64_t /*most_cache_bytes*/) const override {
    throw UsageError(fmt::format("{} has no cells.", label));
  }

 private:
  std::string wkt_;
};

class StoreFile final : public InputFile {
 public:
  StoreFile(std::shared_ptr<const Folder> folder, const fs::path& given)
      : InputFile(given), nodes_(std::make_shared<Nodes>(std::move(folder))) {
    std::error_code error;
    base_ = path_from_root("/" /
                           fs::canonical(given, error).lexically_relative(nodes_->folder->root()));
    if (error || !node_at(base_))
      throw UsageError(fmt::format("{} is not a Zarr store.", quote(given.string())));
  }

  std::string format() const override {
    return refusing_failure(label_of("/"),
                            [&] { return nodes_->folder->has("zarr.json") ? "Zarr 3" : "Zarr 2"; });
  }

  std::string commit_stamp() const override { return nodes_->folder->stamp(); }

  Attributes attributes() const override { return group_attributes("/"); }
  Attributes group_attributes(const std::string& name) const override {
    return is_group(name) ? node_at(path_from_root(name))->attributes : Attributes{};
  }
  bool is_group(const std::string& name) const override {
    const auto node = fault_in_path(name).empty() && !nodes_->is_array(path_from_root(name))
                          ? node_at(path_from_root(name))
                          : nullptr;
    return node != nullptr;
  }

  std::vector<std::string> variable_paths() const override {
    std::vector<std::string> paths;
    refusing_failure(label_of(base_), [&] { collect(base_, paths); });
    return paths;
  }

  std::shared_ptr<const Variable> open(const std::string& name) const override {
    if (const std::string fault = fault_in_path(path_from_root(name)); !fault.empty())
      throw UsageError(fmt::format("{} cannot be an array, since {}.", label_of(name), fault));
    // A path that this has given out must lead back to its array. Others start from the base.
    std::array paths{path_from_root(base_ + "/" + name), path_from_root(name)};
    if (paths[1].starts_with(base_ + "/")) std::swap(paths[0], paths[1]);
    for (const std::string& whole : paths) {
      if (const auto node = node_at(whole); node && node->array)
        return std::make_shared<StoredArray>(nodes_, node, whole, label_of(whole));
    }
    if (!name.ends_with(mapping_suffix)) return nullptr;
    const auto owner = node_at(path_from_root(name.substr(0, name.size() - mapping_suffix.size())));
    return owner && !owner->wkt.empty() ? std::make_shared<MappingFromAttribute>(name, owner->wkt)
                                        : nullptr;
  }

 private:
  std::string label_of(const std::string& name) const {
    return quote(name == base_ ? path().string() : path().string() + ":" + name);
  }

  std::shared_ptr<const Node> node_at(const std::string& name) const {
    if (!fault_in_path(name).empty()) return nullptr;
    return refusing_failure(label_of(name), [&] { return nodes_->at(name); });
  }

  // A link to a group is not followed, since it may lead round in a circle.
  void collect(const std::string& name, std::vector<std::string>& paths) const {
    if (nodes_->is_array(name)) return paths.push_back(name);
    std::error_code error;
    if (!node_at(name) ||
        fs::is_symlink((nodes_->folder->root() / key_in(name, "")).parent_path(), error))
      return;
    for (const std::string& child : nodes_->folder->folders_in(name))
      collect(path_from_root(fmt::format("{}/{}", name, child)), paths);
  }

  std::shared_ptr<const Nodes> nodes_;
  std::string base_;
};

}  // namespace

std::shared_ptr<const InputFile> file_in(std::shared_ptr<const Folder> folder,
                                         const fs::path& path) {
  return std::make_shared<StoreFile>(std::move(folder), path);
}

}  // namespace zarr

bool is_zarr_node(const std::filesystem::path& path) {
  return zarr::is_node(path);
}

std::shared_ptr<const InputFile> open_zarr_file(const std::filesystem::path& path) {
  return zarr::file_in(std::make_shared<zarr::Folder>(zarr::root_of(path)), path);
}

}  // namespace chunkrun
