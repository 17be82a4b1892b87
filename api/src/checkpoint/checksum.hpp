#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <stop_token>
#include <string_view>

namespace chunkrun {

/// The CRC-32 of zlib, going on from `so_far`.
std::uint32_t crc_of(const void* bytes, std::int64_t count, std::uint32_t so_far = 0);
std::uint32_t crc_of(std::string_view text);

/// A grid's checksum is the sum of this over its blocks, so they may come in any order.
std::uint64_t checksum_term(const Box& block, const void* cells, ElementType type);

/// Reads the whole source, in blocks of that shape. All NaNs count as one value.
/// Throws Cancelled on a request to stop.
std::uint64_t checksum_of(TileSource& source, Shape block, const std::stop_token& stop);

}  // namespace chunkrun
