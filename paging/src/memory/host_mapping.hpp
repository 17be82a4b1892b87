#pragma once

#include <boost/interprocess/mapped_region.hpp>
#include <cstddef>
#include <cstdint>

namespace chunkrun {

/// Zeroed, page-aligned memory of the process's own, in huge pages where the system has them.
class HostMapping {
 public:
  HostMapping() = default;
  /// Throws Error if the system refuses.
  explicit HostMapping(std::int64_t bytes);

  std::byte* data() const { return static_cast<std::byte*>(region_.get_address()); }
  std::int64_t size() const { return static_cast<std::int64_t>(region_.get_size()); }

  /// Makes the pages real, after which a driver pins them many times faster.
  void touch() const { touch(0, 1); }
  /// The same for one of that many parts.
  void touch(std::int64_t part, std::int64_t parts) const;

 private:
  boost::interprocess::mapped_region region_;
};

}  // namespace chunkrun
