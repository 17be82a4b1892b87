#pragma once

#include "tiers/device_tier.hpp"

namespace chunkrun {

/// A buffer of 64-bit words that counts against a device's budget while it lives. It must
/// outlive the store's next barrier. With no words, it is null.
class WordBuffer {
 public:
  WordBuffer(DeviceTier& device, std::int64_t count)
      : device_(device), bytes_(8 * count), memory_(count > 0 ? device.lend(bytes_) : Memory{}) {}
  ~WordBuffer() { device_.end_loan(bytes_, std::move(memory_)); }
  WordBuffer(const WordBuffer&) = delete;
  WordBuffer& operator=(const WordBuffer&) = delete;

  cl_mem get() const { return memory_.buffer.get(); }
  const Memory& memory() const { return memory_; }

 private:
  DeviceTier& device_;
  std::int64_t bytes_;
  Memory memory_;
};

}  // namespace chunkrun
