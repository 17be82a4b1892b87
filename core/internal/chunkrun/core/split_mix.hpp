#pragma once

#include <cstdint>

namespace chunkrun {

/// The output function of SplitMix64, which maps no two words to one. Checkpoints' checksums and
/// stencils' random numbers depend on it.
constexpr std::uint64_t split_mix(std::uint64_t word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

}  // namespace chunkrun
