#include "zarr/array_format.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <map>
#include <numeric>

#include "dataset/cell_copy.hpp"
#include "dataset/input_file.hpp"

namespace chunkrun::zarr {
namespace {

constexpr std::size_t most_axes = 32;
constexpr std::size_t most_codecs = 16;
constexpr std::size_t most_chunks_in_shard = 1 << 22;

[[noreturn]] void refuse_member(std::string_view name) {
  throw ReadFailure(fmt::format("its {} is missing or not valid", name));
}

std::string string_in(const Json& value) {
  return value.is_string() ? value.get<std::string>() : "";
}

// An extension is a name, or an object with a name and a configuration.
std::string name_in(const Json& value) {
  return string_in(value.is_object() ? member(value, "name") : value);
}

const Json& setting(const Json& extension, std::string_view name) {
  return member(member(extension, "configuration"), name);
}

Sides sides_in(const Json& list, std::string_view name, std::int64_t least,
               std::optional<std::size_t> count) {
  if (!list.is_array() || list.size() != count.value_or(list.size())) refuse_member(name);
  if (list.size() > most_axes)
    throw ReadFailure(fmt::format("it has {} axes, and the limit is {}", list.size(), most_axes));
  Sides sides;
  for (const Json& side : list) {
    if (!side.is_number_integer() || side.get<std::int64_t>() < least) refuse_member(name);
    sides.push_back(side.get<std::int64_t>());
  }
  return sides;
}

unsigned number_in(const Json& value, unsigned otherwise) {
  return value.is_number_integer() ? static_cast<unsigned>(value.get<std::int64_t>()) : otherwise;
}

std::string time_units_of(const std::string& unit) {
  const std::map<std::string, std::string> names{
      {"D", "days"},          {"h", "hours"},         {"m", "minutes"},     {"s", "seconds"},
      {"ms", "milliseconds"}, {"us", "microseconds"}, {"ns", "nanoseconds"}};
  return names.contains(unit) ? names.at(unit) : "";
}

class ArrayParser {
 public:
  explicit ArrayParser(const Json& document) : document_(document) {}

  ArrayFormat parse(const Json& attributes) {
    array_.sides = sides_in(member(document_, "shape"), "shape", 0, std::nullopt);
    array_.order.resize(rank());
    std::iota(array_.order.begin(), array_.order.end(), 0);
    const Json& version = member(document_, "zarr_format");
    if (version != 2 && version != 3) throw ReadFailure("its zarr_format is not 2 or 3");
    array_.version = version.get<int>();
    if (version == 2) parse_version_2();
    if (version == 3) parse_version_3();
    if (product_of({product_of(array_.shard ? array_.shard->sides : array_.chunk),
                    std::max<std::int64_t>(array_.cell_bytes, 1)}) > std::int64_t{1} << 59)
      throw ReadFailure("its chunks would have over 2^59 bytes");
    if (array_.cell_bytes == 1) array_.is_swapped = false;
    take_fill();
    const Json& names = member(document_, "dimension_names");
    take_dimensions(names.is_array() ? names : member(attributes, "_ARRAY_DIMENSIONS"));
    return std::move(array_);
  }

 private:
  std::size_t rank() const { return array_.sides.size(); }

  void obstruct(std::string_view kind, const std::string& name) {
    if (array_.obstacle.empty()) array_.obstacle = fmt::format("{} {}", kind, quote(name));
  }

  void take_numbers(std::string_view name) {
    for (int index = 0; index <= static_cast<int>(ElementType::float64); ++index) {
      const auto type = static_cast<ElementType>(index);
      if (name != name_of(type)) continue;
      array_.type = type;
      array_.cell_bytes = size_of(type);
    }
  }

  void take_times(const std::string& unit, bool is_instant) {
    const std::string units = time_units_of(unit);
    if (units.empty()) return;
    take_numbers("int64");
    array_.time_units = units + (is_instant ? " since 1970-01-01" : "");
  }

  void take_text(ArrayFormat::Text text, std::int64_t bytes) {
    if (bytes < 1 || bytes > 1 << 20) return;
    array_.text = text;
    array_.cell_bytes = bytes;
  }

  // NumPy's spelling, such as "<f4", "|S8" or "<M8[ns]".
  void take_numpy_type(const Json& value) {
    const std::string& name = array_.type_name = value.is_array() ? "records" : string_in(value);
    if (name.size() < 2) refuse_member("dtype");
    if (std::string_view("<>|").find(name[0]) == std::string_view::npos) return;
    array_.is_swapped = name[0] == '>';
    const std::int64_t size =
        std::clamp<std::int64_t>(parse_integer(name.substr(2)).value_or(0), 0, 1 << 30);
    array_.is_boolean = name[1] == 'b' && size == 1;
    if (name[1] == 'u' || array_.is_boolean) take_numbers(fmt::format("uint{}", 8 * size));
    if (name[1] == 'i') take_numbers(fmt::format("int{}", 8 * size));
    if (name[1] == 'f') take_numbers(fmt::format("float{}", 8 * size));
    if (name[1] == 'S') take_text(ArrayFormat::Text::bytes, size);
    if (name[1] == 'U') take_text(ArrayFormat::Text::utf32, 4 * size);
    if ((name[1] == 'M' || name[1] == 'm') && name.size() > 5)
      take_times(name.substr(4, name.size() - 5), name[1] == 'M');
  }

  void take_named_type(const Json& value) {
    const std::string& name = array_.type_name = name_in(value);
    if (name.empty()) refuse_member("data_type");
    array_.is_boolean = name == "bool";
    take_numbers(array_.is_boolean ? "uint8" : name);
    const unsigned bytes = number_in(setting(value, "length_bytes"), 0);
    if (name == "null_terminated_bytes") take_text(ArrayFormat::Text::bytes, bytes);
    if (name == "fixed_length_utf32" && bytes % 4 == 0) take_text(ArrayFormat::Text::utf32, bytes);
    if ((name == "numpy.datetime64" || name == "numpy.timedelta64") &&
        setting(value, "scale_factor") == 1)
      take_times(string_in(setting(value, "unit")), name == "numpy.datetime64");
  }

  ChunkFilter blosc_filter(const Json& settings) const {
    const Json& shuffle = member(settings, "shuffle");
    const auto width = static_cast<unsigned>(std::max<std::int64_t>(array_.cell_bytes, 1));
    // -1 asks for bits in cells of one byte, and otherwise bytes.
    const bool is_of_bits =
        shuffle == 2 || shuffle == "bitshuffle" || (shuffle == -1 && width == 1);
    const unsigned kind = shuffle == 0 || shuffle == "noshuffle" ? 0 : is_of_bits ? 2 : 1;
    return {FilterKind::blosc,
            "blosc",
            {number_in(member(settings, "clevel"), 5), kind, std::min(width, 255U)},
            string_in(member(settings, "cname"))};
  }

  void take_filter(std::string name, const Json& settings) {
    using enum FilterKind;
    if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
    const std::map<std::string, FilterKind> kinds{
        {"blosc", blosc}, {"crc32c", crc32c}, {"fletcher32", fletcher32}, {"gzip", gzip},
        {"zlib", zlib},   {"zstd", zstd},     {"shuffle", shuffle}};
    // These two only round cells as they are written.
    if (name == "bitround" ||
        (name == "quantize" &&
         (!settings.contains("astype") || member(settings, "astype") == member(settings, "dtype"))))
      return;
    if (name == "vlen-utf8" && !array_.type) {
      array_.text = ArrayFormat::Text::utf8_of_any_length;
      return;
    }
    const bool is_known = kinds.contains(name) && member(settings, "location") != "start";
    if (!is_known) obstruct("the codec", name);
    ChunkFilter filter{is_known ? kinds.at(name) : other, printable(name)};
    if (filter.kind == blosc) filter = blosc_filter(settings);
    if (filter.kind == shuffle) filter.parameters = {number_in(member(settings, "elementsize"), 4)};
    if (filter.kind == gzip || filter.kind == zlib || filter.kind == zstd)
      filter.parameters = {number_in(member(settings, "level"), 1),
                           member(settings, "checksum") == true ? 1U : 0U};
    if (array_.filters.size() == most_codecs) refuse_member("list of codecs");
    array_.filters.push_back(std::move(filter));
  }

  void take_separator(const Json& value, char otherwise) {
    if (!value.is_null() && value != "." && value != "/") refuse_member("separator");
    array_.separator = value.is_null() ? otherwise : string_in(value).front();
  }

  void parse_version_2() {
    array_.chunk = sides_in(member(document_, "chunks"), "shape of chunks", 1, rank());
    take_numpy_type(member(document_, "dtype"));
    const Json& order = member(document_, "order");
    if (order != "C" && order != "F") refuse_member("order");
    if (order == "F") std::ranges::reverse(array_.order);
    array_.has_key_prefix = false;
    take_separator(member(document_, "dimension_separator"), '.');
    const Json& filters = member(document_, "filters");
    if (!filters.is_null() && !filters.is_array()) refuse_member("list of filters");
    for (const Json& filter : filters) take_filter(string_in(member(filter, "id")), filter);
    if (const Json& compressor = member(document_, "compressor"); !compressor.is_null())
      take_filter(string_in(member(compressor, "id")), compressor);
  }

  void take_transpose(const Json& order) {
    AxisOrder next;
    if (order == "C") return;
    if (order == "F") return void(std::ranges::reverse(array_.order));
    for (const std::int64_t axis : sides_in(order, "transpose", 0, rank())) {
      if (axis >= std::ssize(array_.order)) refuse_member("transpose");
      next.push_back(array_.order[static_cast<std::size_t>(axis)]);
    }
    if (!std::ranges::is_permutation(next, array_.order)) refuse_member("transpose");
    array_.order = std::move(next);
  }

  static bool is_big_endian(const Json& codec) {
    const Json& endian = setting(codec, "endian");
    if (!endian.is_null() && endian != "big" && endian != "little") refuse_member("endian");
    return endian == "big";
  }

  void take_sharding(const Json& codec) {
    if (array_.shard) return obstruct("shards within shards, by the codec", "sharding_indexed");
    Sharding& shard = array_.shard.emplace(Sharding{array_.chunk, array_.order});
    const Sides inner = sides_in(setting(codec, "chunk_shape"), "shape of inner chunks", 1, rank());
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      if (shard.sides[shard.order[axis]] % inner[axis] != 0) refuse_member("shape of inner chunks");
      array_.chunk[shard.order[axis]] = inner[axis];
    }
    if (array_.chunks_in_shard() > most_chunks_in_shard)
      throw ReadFailure(fmt::format("its shards have {} chunks each, and the limit is 2^22",
                                    array_.chunks_in_shard()));
    const Json& location = setting(codec, "index_location");
    if (!location.is_null() && location != "start" && location != "end")
      refuse_member("index_location");
    shard.has_index_first = location == "start";
    const Json& index = setting(codec, "index_codecs");
    if (!index.is_array() || index.empty()) refuse_member("index_codecs");
    for (std::size_t place = 0; place < index.size(); ++place) {
      if (place > 1 || name_in(index[place]) != (place == 0 ? "bytes" : "crc32c"))
        obstruct("an index with the codec", name_in(index[place]));
    }
    shard.index_is_swapped = is_big_endian(index[0]);
    shard.index_has_sum = index.size() > 1;
    take_codecs(setting(codec, "codecs"));
  }

  void take_codecs(const Json& codecs) {
    if (!codecs.is_array() || codecs.empty() || codecs.size() > most_codecs)
      refuse_member("list of codecs");
    bool has_bytes = false;
    bool has_shards = false;
    for (const Json& codec : codecs) {
      const std::string name = name_in(codec);
      if (has_shards) {
        obstruct("whole shards under the codec", name);
      } else if (name == "transpose" && !has_bytes) {
        take_transpose(setting(codec, "order"));
      } else if (name == "sharding_indexed" && !has_bytes && array_.filters.empty()) {
        take_sharding(codec);
        has_shards = true;
      } else if ((name == "bytes" || name == "endian") && !std::exchange(has_bytes, true)) {
        array_.is_swapped = is_big_endian(codec);
      } else {
        take_filter(name, member(codec, "configuration"));
      }
    }
  }

  void parse_version_3() {
    take_named_type(member(document_, "data_type"));
    const Json& grid = member(document_, "chunk_grid");
    if (name_in(grid) != "regular")
      throw ReadFailure(
          fmt::format("its chunk grid is {}, and only 'regular' is known", quote(name_in(grid))));
    array_.chunk = sides_in(setting(grid, "chunk_shape"), "shape of chunks", 1, rank());
    const Json& keys = member(document_, "chunk_key_encoding");
    array_.has_key_prefix = name_in(keys) != "v2";
    if (array_.has_key_prefix && name_in(keys) != "default")
      obstruct("the key encoding", name_in(keys));
    take_separator(setting(keys, "separator"), array_.has_key_prefix ? '/' : '.');
    take_codecs(member(document_, "codecs"));
    for (const Json& transformer : member(document_, "storage_transformers"))
      obstruct("the storage transformer", name_in(transformer));
    constexpr std::array known{
        "attributes", "chunk_grid",           "chunk_key_encoding", "codecs",
        "data_type",  "dimension_names",      "fill_value",         "node_type",
        "shape",      "storage_transformers", "zarr_format"};
    for (const auto& item : document_.items()) {
      if (!contains(known, item.key()) && member(item.value(), "must_understand") != false)
        obstruct("the extension", item.key());
    }
  }

  void take_fill() {
    const Json& fill = member(document_, "fill_value");
    if (!array_.type || fill.is_null()) return;
    array_.fill =
        cell_in(fill == "NaT" && !array_.time_units.empty() ? Json(INT64_MIN) : fill, *array_.type);
    if (!array_.fill) refuse_member("fill_value");
  }

  void take_dimensions(const Json& names) {
    array_.dimensions.resize(rank());
    if (!names.is_array() || names.size() != rank()) return;
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      array_.dimensions[axis] = string_in(names[axis]);
      std::ranges::replace(array_.dimensions[axis], '/', '_');
    }
  }

  const Json& document_;
  ArrayFormat array_;
};

}  // namespace

std::size_t ArrayFormat::chunks_in_shard() const {
  Sides counts;
  for (std::size_t axis = 0; shard && axis < chunk.size(); ++axis)
    counts.push_back(shard->sides[axis] / chunk[axis]);
  return static_cast<std::size_t>(product_of(counts));
}

ChunkPlace ArrayFormat::place_of(const Sides& origin) const {
  const Sides& outer = shard ? shard->sides : chunk;
  ChunkPlace place{has_key_prefix ? "c" : origin.empty() ? "0" : ""};
  for (std::size_t axis = 0; axis < origin.size(); ++axis) {
    if (!place.key.empty()) place.key += separator;
    place.key += std::to_string(origin[axis] / outer[axis]);
  }
  if (!shard) return place;
  for (const std::size_t axis : shard->order) {
    place.entry = place.entry * static_cast<std::size_t>(outer[axis] / chunk[axis]) +
                  static_cast<std::size_t>(origin[axis] % outer[axis] / chunk[axis]);
  }
  return place;
}

void ArrayFormat::transpose(const std::byte* from, std::byte* to, bool to_stored) const {
  Sides stored_strides(chunk.size());
  std::int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); stride *= chunk[*axis++])
    stored_strides[*axis] = stride;
  const Sides strides = strides_of(chunk);
  std::vector<CopyAxis> axes;
  for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
    CopyAxis along{chunk[axis], stored_strides[axis], strides[axis]};
    if (to_stored) std::swap(along.from, along.to);
    add_axis(axes, along);
  }
  copy_cells(axes, cell_bytes, from, to);
}

ArrayFormat parse_array(const Json& document, const Json& attributes) {
  return ArrayParser(document).parse(attributes);
}

}  // namespace chunkrun::zarr
