#include "files/bulk_writer.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include <algorithm>
#include <chunkrun/core/geometry.hpp>
#include <chunkrun/core/units.hpp>
#include <cstring>

namespace chunkrun {
namespace {

// A small output is better left in the cache, for whatever reads it next.
constexpr std::int64_t first_direct_offset = 32 * mebibyte;
constexpr std::int64_t bytes_sent_at_once = 8 * mebibyte;

// Over a network, each direct write would wait for a round trip.
bool is_on_local_disk(const Descriptor& file) {
  struct statfs system {};
  return fstatfs(file.get(), &system) == 0 &&
         (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
          system.f_type == OVERLAYFS_SUPER_MAGIC);
}

}  // namespace

BulkWriter::BulkWriter(Descriptor file, const std::filesystem::path& path)
    : file_(std::move(file)), uses_mappings_(is_in_memory(file_)) {
  if (is_on_local_disk(file_))
    direct_ = Descriptor(open(path.c_str(), O_WRONLY | O_DIRECT | O_CLOEXEC));
  may_bypass_cache_ = direct_.get() >= 0;
}

// Direct writes that lengthen a file take turns, and those into reserved room do not.
bool BulkWriter::reserve(std::int64_t end) {
  const std::lock_guard lock(mutex_);
  if (end <= reserved_) return end <= usable_;
  const std::int64_t start = std::max(reserved_, first_direct_offset);
  const std::int64_t wanted = round_up(end + std::min(end / 4, 256 * mebibyte), page);
  rlimit limit{};
  // To pass the limit would raise a signal, though the file itself may fit.
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || static_cast<rlim_t>(wanted) > limit.rlim_cur)
    return false;
  // A failure may leave part of it reserved.
  reserved_ = wanted;
  const bool is_reserved =
      uses_mappings_ ? map_up_to(wanted) : fallocate(file_.get(), 0, start, wanted - start) == 0;
  if (is_reserved) usable_ = wanted;
  return is_reserved;
}

// The file is only lengthened, so that the threads fill its pages between them. Mappings are few,
// since each change to them stops every thread.
bool BulkWriter::map_up_to(std::int64_t end) {
  const std::int64_t start = std::max(usable_, first_direct_offset);
  const auto size = static_cast<std::size_t>(end - start);
  if (fallocate(file_.get(), 0, end - 1, 1) != 0) return false;
  void* place = mmap(nullptr, size, PROT_WRITE, MAP_SHARED, file_.get(), start);
  if (place == MAP_FAILED) return false;
  mappings_[end] = {start,
                    {static_cast<std::byte*>(place), [size](void* all) { munmap(all, size); }}};
  return true;
}

bool BulkWriter::copy_into_mapping(std::int64_t offset, std::span<const std::byte> bytes) {
  std::unique_lock lock(mutex_);
  const Mapping mapping = mappings_.lower_bound(offset + std::ssize(bytes))->second;
  lock.unlock();
  if (offset < mapping.start) return false;
  std::byte* const place = mapping.bytes.get() + (offset - mapping.start);
  // MADV_POPULATE_WRITE fails if memory is short, where a plain store would raise SIGBUS.
  constexpr int populate_for_writing = 23;
  if (madvise(place, bytes.size(), populate_for_writing) != 0) return false;
  std::memcpy(place, bytes.data(), bytes.size());
  // The pages stay in the file, and no longer count as this process's.
  madvise(place, bytes.size(), MADV_DONTNEED);
  return true;
}

int BulkWriter::write(std::int64_t offset, std::span<const std::byte> bytes) {
  const std::int64_t size = std::ssize(bytes);
  const auto address = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(bytes.data()));
  if (uses_mappings_ && offset >= first_direct_offset && offset % page == 0 &&
      reserve(offset + size) && copy_into_mapping(offset, bytes))
    return 0;
  if (may_bypass_cache_ && offset >= first_direct_offset && (offset | size | address) % page == 0) {
    const int code =
        reserve(offset + size) ? move_all(pwrite, direct_, bytes.data(), size, offset) : EINVAL;
    if (code != EINVAL) return code;
    may_bypass_cache_ = false;
  }
  const int code = move_all(pwrite, file_, bytes.data(), size, offset);
  // The last sync reports any error of this.
  if ((unsent_bytes_ += size) >= bytes_sent_at_once &&
      unsent_bytes_.exchange(0) >= bytes_sent_at_once)
    sync_file_range(file_.get(), 0, std::max(page, offset - mebibyte), SYNC_FILE_RANGE_WRITE);
  return code;
}

int BulkWriter::trim(std::int64_t size) {
  return reserved_ > size && ftruncate(file_.get(), size) != 0 ? errno : 0;
}

}  // namespace chunkrun
