#include "zarr/documents.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <climits>
#include <numeric>

namespace chunkrun::zarr {
namespace {

Json extension(std::string_view name, Json configuration) {
  return {{"name", name}, {"configuration", std::move(configuration)}};
}

Json settings_of(const ChunkFilter& filter, int version) {
  if (filter.kind == FilterKind::gzip) return {{"level", filter.parameter(0, 0)}};
  Json settings{{"cname", filter.compressor}, {"clevel", filter.parameter(0, 0)}, {"blocksize", 0}};
  settings["shuffle"] = version == 2 ? Json(1) : Json("shuffle");
  if (version == 3) settings["typesize"] = filter.parameter(2, 1);
  return settings;
}

Json version_2_document(const ArrayFormat& array) {
  Json document{{"zarr_format", 2},      {"shape", array.sides},  {"chunks", array.chunk},
                {"order", "C"},          {"compressor", nullptr}, {"filters", nullptr},
                {"fill_value", nullptr}, {"dtype", "|O"}};
  if (!array.type) document["filters"] = Json::array({Json{{"id", "vlen-utf8"}}});
  if (array.type) {
    document["dtype"] = fmt::format("{}{}{}", array.cell_bytes == 1 ? '|' : '<',
                                    name_of(*array.type).front(), array.cell_bytes);
    if (array.fill) document["fill_value"] = json_of_cell(*array.fill, *array.type);
  }
  for (const ChunkFilter& filter : array.filters)
    (document["compressor"] = settings_of(filter, 2))["id"] = filter.name;
  return document;
}

Json version_3_document(const ArrayFormat& array) {
  const Json bytes = extension("bytes", {{"endian", "little"}});
  Json codecs = Json::array({array.type ? bytes : extension("vlen-utf8", Json::object())});
  for (const ChunkFilter& filter : array.filters)
    codecs.push_back(extension(filter.name, settings_of(filter, 3)));
  if (array.shard) {
    codecs = Json::array({extension(
        "sharding_indexed", {{"chunk_shape", array.chunk},
                             {"codecs", codecs},
                             {"index_codecs", Json::array({bytes, Json{{"name", "crc32c"}}})},
                             {"index_location", "end"}})});
  }
  Json names = Json::array();
  for (const std::string& name : array.dimensions)
    names.push_back(name.empty() ? Json() : Json(name));
  return {{"zarr_format", 3},
          {"node_type", "array"},
          {"shape", array.sides},
          {"data_type", array.type ? name_of(*array.type) : "string"},
          {"fill_value", array.type ? json_of_cell(array.fill.value_or(0), *array.type) : Json("")},
          {"chunk_grid",
           extension("regular", {{"chunk_shape", array.shard ? array.shard->sides : array.chunk}})},
          {"chunk_key_encoding", extension("default", {{"separator", "/"}})},
          {"codecs", codecs},
          {"dimension_names", names}};
}

// Of several with one name, the first is taken.
Json object_of(const Attributes& attributes, std::optional<ElementType> type) {
  Json object = Json::object();
  for (const Attribute& attribute : attributes) {
    if (!object.contains(attribute.name)) put_attribute(object, attribute, type);
  }
  return object;
}

// A commit writes whole shards, so they grow past 16 MiB only to bound the number of files.
std::optional<Sides> shard_for(const ArrayLayout& layout) {
  constexpr std::int64_t most_loose_chunks = 256;
  constexpr std::int64_t most_files = 1 << 18;
  constexpr std::int64_t most_chunks = 1 << 14;
  const std::size_t rank = layout.sides.size();
  Sides counts;
  for (std::size_t axis = 0; axis < rank; ++axis)
    counts.push_back(
        axis == layout.growing_axis ? 1024 : ceil_div(layout.sides[axis], layout.chunk[axis]));
  if (product_of(counts) <= most_loose_chunks) return std::nullopt;
  Sides shard = layout.chunk;
  for (std::int64_t chunks = 1; chunks < most_chunks; chunks *= 2) {
    const bool is_full = product_of({product_of(shard), size_of(layout.type)}) > 8 * mebibyte;
    if (product_of(counts) == 1 || (is_full && product_of(counts) <= most_files)) break;
    // The grid's axes come first, and of those the shorter.
    std::size_t axis = rank - 1;
    while (counts[axis] == 1) --axis;
    if (axis + 1 == rank && axis > 0 && counts[axis - 1] > 1 && shard[axis - 1] < shard[axis])
      --axis;
    shard[axis] *= 2;
    counts[axis] = ceil_div(counts[axis], 2);
  }
  return shard == layout.chunk ? std::nullopt : std::optional(shard);
}

}  // namespace

std::string fault_in_path(std::string_view path) {
  constexpr std::array<std::string_view, 6> reserved{"zarr.json", ".zarray",    ".zgroup",
                                                     ".zattrs",   ".zmetadata", work_folder};
  for (const std::filesystem::path& part : std::filesystem::path(path).relative_path()) {
    const std::string& name = part.native();
    if (name == ".." || name.find('\\') != std::string::npos)
      return "it could reach outside the store's folder";
    if (name == "." || contains(reserved, name)) return fmt::format("{} is reserved", quote(name));
    if (name.size() > NAME_MAX || name.find('\0') != std::string::npos)
      return "no folder can have that name";
  }
  return "";
}

std::string key_in(std::string_view path, std::string_view name) {
  return (std::filesystem::path(path).relative_path() / name).string();
}

std::string attributes_key(std::string_view path, int version) {
  return key_in(path, version == 2 ? ".zattrs" : "zarr.json");
}

// Zarr has a shuffle only within Blosc, whose levels are about half of zstd's own. With our large
// blocks, the level below makes smaller files than other writers' do, and twice as fast.
ChunkFilters filters_for_new(ElementType type, Compression compression) {
  const auto level = static_cast<unsigned>(compression.level);
  switch (compression.codec) {
    case Compression::Codec::gzip: return {{FilterKind::gzip, "gzip", {level}}};
    case Compression::Codec::zstd:
      return {{FilterKind::blosc,
               "blosc",
               {std::clamp(level / 2, 1U, 9U), 1, static_cast<unsigned>(size_of(type))},
               "zstd"}};
    default: return {};
  }
}

ArrayFormat format_for_new(const ArrayLayout& layout, int version) {
  AxisOrder order(layout.sides.size());
  std::iota(order.begin(), order.end(), 0);
  ArrayFormat array{.version = version,
                    .sides = layout.sides,
                    .chunk = layout.chunk,
                    .dimensions = std::vector<std::string>(order.size()),
                    .type = layout.type,
                    .cell_bytes = size_of(layout.type),
                    .fill = layout.background,
                    .order = order,
                    .filters = filters_for_new(layout.type, layout.compression),
                    .has_key_prefix = version == 3,
                    .separator = version == 3 ? '/' : '.'};
  if (const std::optional<Sides> sides = version == 3 ? shard_for(layout) : std::nullopt)
    array.shard = Sharding{*sides, order};
  return array;
}

bool is_bookkeeping(std::string_view attribute) {
  constexpr std::array names{"_ARRAY_DIMENSIONS", "_NCProperties", "chunkrun_format"};
  return contains(names, attribute) || lower_case(attribute).starts_with("_nczarr");
}

std::optional<std::uint64_t> declared_fill(const Attributes& attributes, ElementType type) {
  const auto found = std::ranges::find(attributes, "_FillValue", &Attribute::name);
  return found == attributes.end() ? std::nullopt : cell_in(json_of(*found), type);
}

void put_attribute(Json& object, const Attribute& attribute, std::optional<ElementType> type) {
  if (attribute.name.empty() || is_bookkeeping(attribute.name)) return;
  const Json value = json_of(attribute);
  if (attribute.name == "_FillValue" && type) {
    if (const std::optional<std::uint64_t> bits = cell_in(value, *type))
      object[attribute.name] = json_of_marker(*bits, *type);
    return;
  }
  // JSON has no NaN, and xarray would compare cells with the word. NaN is missing in any case.
  if (attribute.name != "missing_value" || value != "NaN") object[attribute.name] = value;
}

void describe_array(Documents& documents, const std::string& path, const ArrayFormat& array,
                    const Attributes& attributes) {
  Json object = object_of(attributes, array.type);
  if (array.version == 3) {
    (documents[key_in(path, "zarr.json")] = version_3_document(array))["attributes"] = object;
    return;
  }
  object.erase("_FillValue");
  if (!contains(array.dimensions, "")) object["_ARRAY_DIMENSIONS"] = array.dimensions;
  documents[key_in(path, ".zarray")] = version_2_document(array);
  documents[key_in(path, ".zattrs")] = object;
}

void describe_group(Documents& documents, const std::string& path, int version,
                    const Attributes& attributes) {
  // The version of what chunkrun adds to Zarr's own conventions.
  constexpr int output_format = 1;
  Json object = object_of(attributes, std::nullopt);
  if (path == "/") object["chunkrun_format"] = output_format;
  if (version == 2) documents[key_in(path, ".zgroup")] = {{"zarr_format", 2}};
  documents[attributes_key(path, version)] =
      version == 2 ? object
                   : Json{{"zarr_format", 3}, {"node_type", "group"}, {"attributes", object}};
}

void consolidate(Json& list, const std::string& group, int version, const Documents& documents) {
  const std::string start = key_in(group, "");
  for (const auto& [key, document] : documents) {
    if (!key.starts_with(start) || key.ends_with(".zmetadata")) continue;
    // Version 2 lists files, and version 3 folders.
    const std::filesystem::path below = key.substr(start.size());
    const std::string name = version == 2 ? below : below.parent_path();
    if (name.empty()) continue;
    list.erase(name);
    if (document.is_null()) continue;
    list[name] = document;
    if (version == 3) list[name].erase("consolidated_metadata");
  }
}

}  // namespace chunkrun::zarr
