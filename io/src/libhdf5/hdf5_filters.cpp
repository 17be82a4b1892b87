#include "libhdf5/hdf5_filters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <map>

namespace chunkrun::hdf5 {
namespace {

// libhdf5 does not tell a filter how large the result is, so the room is doubled until it fits.
template <FilterKind codec>
std::size_t undo_for_library(unsigned flags, std::size_t /*count*/, const unsigned* /*parameters*/,
                             std::size_t size, std::size_t* capacity, void** buffer) {
  if ((flags & H5Z_FLAG_REVERSE) == 0) return 0;
  constexpr std::size_t largest_chunk = 4 * gibibyte;
  for (std::size_t room = 4 * mebibyte; room <= largest_chunk; room *= 2) {
    std::unique_ptr<void, herr_t (*)(void*)> result(H5allocate_memory(room, false), H5free_memory);
    if (!result) return 0;
    const std::size_t length = decompress(codec, {static_cast<const std::byte*>(*buffer), size},
                                          {static_cast<std::byte*>(result.get()), room});
    if (length == 0) continue;
    H5free_memory(std::exchange(*buffer, result.release()));
    *capacity = room;
    return length;
  }
  return 0;
}

// Both filters are optional, so a write through one of these stores its chunk as it is.
template <FilterKind codec>
void lend_decoder(H5Z_filter_t id, const char* name) {
  const H5Z_class2_t filter{.version = H5Z_CLASS_T_VERS,
                            .id = id,
                            .encoder_present = 1,
                            .decoder_present = 1,
                            .name = name,
                            .filter = undo_for_library<codec>};
  check(H5Zregister(&filter));
}

struct StoredFilter {
  H5Z_filter_t id;
  std::string given_name;
  ChunkFilter filter;
};

ChunkFilter filter_for(H5Z_filter_t id) {
  using enum FilterKind;
  const std::map<H5Z_filter_t, ChunkFilter> known{{1, {zlib, "gzip"}},
                                                  {2, {shuffle, "shuffle"}},
                                                  {3, {fletcher32, "fletcher32"}},
                                                  {4, {other, "szip"}},
                                                  {5, {other, "nbit"}},
                                                  {6, {other, "scaleoffset"}},
                                                  {307, {other, "bzip2"}},
                                                  {lzf_filter, {lzf, "lzf"}},
                                                  {32001, {other, "blosc"}},
                                                  {32004, {other, "lz4"}},
                                                  {32008, {other, "bitshuffle"}},
                                                  {32013, {other, "zfp"}},
                                                  {zstd_filter, {zstd, "zstd"}},
                                                  {32026, {other, "blosc2"}}};
  return known.contains(id) ? known.at(id) : ChunkFilter{other, fmt::format("filter {}", id)};
}

std::vector<StoredFilter> stored_filters_of(hid_t dataset) {
  const Id creation(H5Dget_create_plist(dataset));
  std::vector<StoredFilter> all;
  for (int i = 0; i < check(H5Pget_nfilters(creation.get())); ++i) {
    std::array<char, 64> name{};
    std::array<unsigned, 8> parameters{};
    std::size_t count = parameters.size();
    const H5Z_filter_t id =
        check(H5Pget_filter2(creation.get(), static_cast<unsigned>(i), nullptr, &count,
                             parameters.data(), name.size() - 1, name.data(), nullptr));
    all.push_back({id, name.data(), filter_for(id)});
    all.back().filter.parameters.assign(parameters.begin(),
                                        parameters.begin() + std::min(count, parameters.size()));
  }
  return all;
}

}  // namespace

ChunkFilters filters_of(hid_t dataset) {
  ChunkFilters filters;
  for (const StoredFilter& stored : stored_filters_of(dataset)) filters.push_back(stored.filter);
  return filters;
}

void require_filters(hid_t dataset, const std::string& label) {
  for (const auto& [id, given_name, filter] : stored_filters_of(dataset)) {
    if (H5Zfilter_avail(id) > 0) continue;
    if (id == lzf_filter) {
      lend_decoder<FilterKind::lzf>(id, "lzf");
    } else if (id == zstd_filter) {
      lend_decoder<FilterKind::zstd>(id, "zstd");
    } else {
      std::string name = filter.name;
      if (name.starts_with("filter")) name = given_name.empty() ? "unnamed" : quote(given_name);
      throw UsageError(fmt::format(
          "{} is stored with filter {} ({}), which this libhdf5 lacks. Install its plugin and set "
          "HDF5_PLUGIN_PATH, or where it is installed, run 'h5repack -f GZIP=4 IN OUT'.",
          label, id, name));
    }
  }
}

void require_chunk_within(std::int64_t chunk_bytes, std::int64_t most_bytes,
                          const std::string& label, std::string_view remedy) {
  if (chunk_bytes <= most_bytes) return;
  throw UsageError(fmt::format(
      "{} has compressed chunks of {}, and there is room to decode {}. Give it smaller ones, as "
      "with 'h5repack -l CHUNK=256x256 IN OUT'.{}{}",
      label, format_size(chunk_bytes), format_size(most_bytes), remedy.empty() ? "" : " ", remedy));
}

}  // namespace chunkrun::hdf5
