#pragma once

#include <map>

#include "dataset/output_target.hpp"
#include "zarr/array_format.hpp"

/// The names of a store's arrays and groups, and the documents that describe them. A path is as in
/// "/group/array", and a key names a file from the store's folder, as in "group/array/zarr.json".
namespace chunkrun::zarr {

/// By key. A null one is to be removed.
using Documents = std::map<std::string, Json>;

/// Holds a writer's lock and its commits. It is there only while one is at work, or was killed.
inline constexpr std::string_view work_folder = ".chunkrun";

inline constexpr std::int64_t most_document_bytes = std::int64_t{16} << 20;

/// Why an array or group cannot have that path, as a clause. Empty if it can.
std::string fault_in_path(std::string_view path);

/// The key of `name` in the folder of the array or group at `path`.
std::string key_in(std::string_view path, std::string_view name);

/// The file that has the attributes of an array or group.
std::string attributes_key(std::string_view path, int version);

/// How chunkrun stores a new array. Many chunks are put in shards, if the version has them.
ArrayFormat format_for_new(const ArrayLayout& layout, int version);
ChunkFilters filters_for_new(ElementType type, Compression compression);

/// Each adds its documents. A `_FillValue` among the attributes is stored as xarray stores it.
void describe_array(Documents& documents, const std::string& path, const ArrayFormat& array,
                    const Attributes& attributes);
void describe_group(Documents& documents, const std::string& path, int version,
                    const Attributes& attributes);

/// Sets an attribute in the JSON object of them, unless it is the bookkeeping of a format.
void put_attribute(Json& object, const Attribute& attribute, std::optional<ElementType> type);
bool is_bookkeeping(std::string_view attribute);

/// The bits of the `_FillValue`, if there is one and the type holds it.
std::optional<std::uint64_t> declared_fill(const Attributes& attributes, ElementType type);

/// Brings the list of a group's consolidated metadata up to date with the documents below it.
void consolidate(Json& list, const std::string& group, int version, const Documents& documents);

}  // namespace chunkrun::zarr
