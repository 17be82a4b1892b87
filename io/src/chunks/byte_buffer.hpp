#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace chunkrun {

/// Bytes that are reused from chunk to chunk. Unlike a vector's, they are never cleared or copied.
class ByteBuffer {
 public:
  /// The contents are lost if it has to grow.
  void resize(std::size_t size) {
    if (!bytes_ || size > capacity_) {
      bytes_.reset();
      bytes_ = std::make_unique_for_overwrite<std::byte[]>(size);
      capacity_ = size;
    }
    size_ = size;
  }

  std::byte* data() const { return bytes_.get(); }
  std::size_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data(), size_}; }

 private:
  std::unique_ptr<std::byte[]> bytes_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace chunkrun
