#pragma once

#include <cstddef>
#include <span>
#include <stdexcept>

namespace chunkrun::algorithms {

/// Hands out arrays from memory that the budget has counted. What is taken from a copy is free
/// again once that copy has gone.
class Arena {
 public:
  /// Enough for the gaps between one function's arrays.
  static constexpr std::int64_t slack_bytes = 256;

  explicit Arena(std::span<std::byte> memory) : rest_(memory) {}

  /// Its items have no particular values.
  template <class Item>
  std::span<Item> take(std::size_t count) {
    constexpr std::size_t alignment = 8;
    const std::size_t bytes = (count * sizeof(Item) + alignment - 1) / alignment * alignment;
    if (bytes > rest_.size()) throw std::logic_error("an algorithm outgrew its memory");
    const std::span items(reinterpret_cast<Item*>(rest_.data()), count);
    rest_ = rest_.subspan(bytes);
    return items;
  }

 private:
  std::span<std::byte> rest_;
};

}  // namespace chunkrun::algorithms
