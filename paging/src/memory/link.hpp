#pragma once

#include <array>
#include <chunkrun/core/context.hpp>
#include <chunkrun/paging/manager_options.hpp>

#include "memory/block_pool.hpp"

namespace chunkrun {

/// Moves bytes between host memory and one device. One thread may upload while another downloads.
class Link {
 public:
  /// Settles Transfer::automatic, with a brief measurement if `budget` has room for one.
  Link(const Context& context, Transfer transfer, std::int64_t budget);
  ~Link();
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  Transfer transfer() const { return transfer_; }
  /// The speed of an upload alone, if settling the transfer measured it.
  std::optional<double> bytes_per_second() const { return bytes_per_second_; }
  /// The device memory that the link itself takes.
  std::int64_t device_bytes() const;

  /// Readies new host memory for as long as the result is kept. It is slow, so call it in the
  /// background. With Transfer::shared, kernels reach the memory through the result.
  cl::Buffer prepare(const HostMapping& host) const;

  /// Device memory that is known to exist. Throws DeviceMemoryError if there is too little.
  Memory allocate(std::int64_t bytes) const;

  /// Each returns the copy's event, or null if it is already complete.
  cl::Event upload(cl_command_queue queue, const std::byte* from, Place to, std::int64_t bytes);
  cl::Event download(cl_command_queue queue, Place from, std::byte* to, std::int64_t bytes);

 private:
  class Stage;
  /// Two stages, so that the host fills or drains one while the device works on the other.
  using Ring = std::array<std::unique_ptr<Stage>, 2>;

  void make_rings(std::int64_t stage_bytes);
  bool staging_is_much_faster();

  const Context& context_;
  Transfer transfer_;
  std::optional<double> bytes_per_second_;
  cl::Queue queue_;
  /// Slabs are touched side by side, but pinned one at a time.
  mutable std::mutex pinning_;
  std::int64_t stage_bytes_ = 0;
  Ring upload_ring_;
  Ring download_ring_;
};

}  // namespace chunkrun
