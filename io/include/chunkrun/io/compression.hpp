#pragma once

#include <string_view>

namespace chunkrun {

/// How an output's chunks are compressed. Both codecs shuffle the bytes first.
struct Compression {
  enum class Codec { none, gzip, zstd };

  Codec codec = Codec::none;
  int level = 0;

  /// Reads `none`, `gzip[:LEVEL]` or `zstd[:LEVEL]`. Throws UsageError.
  static Compression parse(std::string_view text);

  /// Throws UsageError if the codec has no such level.
  void check() const;

  bool operator==(const Compression&) const = default;
};

}  // namespace chunkrun
