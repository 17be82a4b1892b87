#pragma once

#include <chunkrun/core/error.hpp>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

/// Messages between ranks, which all run one program on machines of one byte order.
namespace chunkrun {

[[noreturn]] inline void throw_out_of_step() {
  throw Error("the ranks did not all make the same calls, in the same order.");
}

class Packer {
 public:
  template <class Value>
  requires std::is_trivially_copyable_v<Value> Packer& add(const Value& value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  Packer& add(const std::string& text) {
    add(text.size()).bytes_ += text;
    return *this;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Takes values in the order in which they were added. The bytes must outlive it.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : left_(bytes) {}

  template <class Value>
  Value take() {
    if constexpr (std::is_same_v<Value, std::string>) {
      return std::string(next(take<std::size_t>()));
    } else {
      Value value;
      std::memcpy(&value, next(sizeof value).data(), sizeof value);
      return value;
    }
  }

  bool is_done() const { return left_.empty(); }

 private:
  std::string_view next(std::size_t size) {
    if (size > left_.size()) throw_out_of_step();
    const std::string_view part = left_.substr(0, size);
    left_.remove_prefix(size);
    return part;
  }

  std::string_view left_;
};

template <class Value>
std::string packed(const Value& value) {
  return Packer().add(value).bytes();
}

template <class Value>
Value unpacked(std::string_view bytes) {
  return Unpacker(bytes).take<Value>();
}

inline std::string bytes_of(std::span<const std::uint64_t> words) {
  return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
}

inline std::vector<std::uint64_t> words_of(std::string_view bytes, std::size_t count) {
  if (bytes.size() != count * sizeof(std::uint64_t)) throw_out_of_step();
  std::vector<std::uint64_t> words(count);
  bytes.copy(reinterpret_cast<char*>(words.data()), bytes.size());
  return words;
}

}  // namespace chunkrun
