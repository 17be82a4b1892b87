#include "dataset/chunk_filters.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace chunkrun {

std::string describe_filters(const ChunkFilters& filters) {
  using enum FilterKind;
  std::vector<std::string> names;
  for (const ChunkFilter& filter : filters) {
    names.push_back(filter.compressor.empty() ? filter.name
                                              : filter.name + "-" + filter.compressor);
    const bool has_level =
        filter.kind == zlib || filter.kind == gzip || filter.kind == zstd || filter.kind == blosc;
    if (has_level && !filter.parameters.empty())
      names.back() += fmt::format(":{}", static_cast<int>(filter.parameters.front()));
  }
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, "+"));
}

ChunkFilters shuffled_filters(ElementType type, Compression compression) {
  if (compression.codec == Compression::Codec::none) return {};
  const bool is_gzip = compression.codec == Compression::Codec::gzip;
  return {{FilterKind::shuffle, "shuffle", {static_cast<unsigned>(size_of(type))}},
          {is_gzip ? FilterKind::zlib : FilterKind::zstd,
           is_gzip ? "gzip" : "zstd",
           {static_cast<unsigned>(compression.level)}}};
}

}  // namespace chunkrun
