#pragma once

#include <cstdint>

namespace chunkrun::tool {

/// Scrambles the bits of `value`, one to one.
constexpr std::uint64_t scrambled(std::uint64_t value) {
  value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9;
  return value ^ (value >> 32);
}

/// A number from 0 up to 1 that depends only on the arguments, so tiles can be made in any order.
constexpr double noise(std::int64_t seed, std::int64_t index) {
  const std::uint64_t bits = scrambled(static_cast<std::uint64_t>(index) +
                                       scrambled(static_cast<std::uint64_t>(seed) + 1));
  return static_cast<double>(static_cast<std::int64_t>(bits >> 11)) * 0x1p-53;
}

}  // namespace chunkrun::tool
