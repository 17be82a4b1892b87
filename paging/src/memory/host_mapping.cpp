#include "memory/host_mapping.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <boost/interprocess/file_mapping.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/quantities.hpp>

namespace chunkrun {

namespace ipc = boost::interprocess;

HostMapping::HostMapping(std::int64_t bytes) {
  try {
    // A private mapping of /dev/zero can have huge pages, which anonymous_shared_memory cannot.
    region_ = ipc::mapped_region(ipc::file_mapping("/dev/zero", ipc::read_only), ipc::copy_on_write,
                                 0, static_cast<std::size_t>(bytes));
  } catch (const ipc::interprocess_exception& error) {
    throw Error(fmt::format("could not get {} more of host memory: {}.{}", format_size(bytes),
                            error.what(), note_on_tight_limits()));
  }
  madvise(data(), region_.get_size(), MADV_HUGEPAGE);
}

void HostMapping::touch(std::int64_t part, std::int64_t parts) const {
  const auto page = static_cast<std::int64_t>(ipc::mapped_region::get_page_size());
  volatile std::byte* bytes = data();
  const std::int64_t each = round_up(ceil_div(size(), parts), page);
  const std::int64_t end = std::min(size(), (part + 1) * each);
  for (std::int64_t offset = part * each; offset < end; offset += page)
    bytes[offset] = std::byte{0};
}

}  // namespace chunkrun
