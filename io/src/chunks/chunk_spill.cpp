#include "chunks/chunk_spill.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include <chunkrun/core/text.hpp>

namespace chunkrun {
namespace {

// Tiles and outputs need the disk more, so this leaves them at least as much as it takes.
bool has_room(const Descriptor& file, std::int64_t size) {
  rlimit limit{};
  struct statvfs disk {};
  const auto wanted = static_cast<std::uint64_t>(size);
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && wanted <= limit.rlim_cur &&
         fstatvfs(file.get(), &disk) == 0 && wanted <= disk.f_bavail * disk.f_frsize;
}

}  // namespace

void ChunkSpill::give_up(int code) {
  if (std::exchange(has_given_up_, true) || !warn_) return;
  warn_(fmt::format(
      "an input's chunks do not fit the host's budget, and {} cannot hold them: {}. They will be "
      "decoded many times, which is slow. Choose a scratch folder on a disk.",
      quote(folder_.string()), code == 0 ? "it is in memory" : describe_errno(code)));
}

std::optional<std::int64_t> ChunkSpill::place_for(std::int64_t key, double share_left,
                                                  std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  auto& page = drops_[key / keys_in_page];
  const auto once = static_cast<std::size_t>(2 * (key % keys_in_page));
  // An ordinary job reads a few chunks twice for their edges, which is not worth spilling.
  const bool is_wanted = page[once + 1] || share_left > (page[once] ? 0 : 0.9);
  page[page[once] ? once + 1 : once] = true;
  if (!is_wanted || has_given_up_ || offsets_.contains(key)) return std::nullopt;
  if (!file_) {
    Descriptor opened = open_nameless(folder_);
    if (opened.get() < 0 || is_in_memory(opened)) {
      give_up(opened.get() < 0 ? errno : 0);
      return std::nullopt;
    }
    file_.emplace(std::move(opened), cell_bytes_);
  }
  if (has_room(file_->descriptor(), end_ + bytes)) return std::exchange(end_, end_ + bytes);
  give_up(ENOSPC);
  return std::nullopt;
}

void ChunkSpill::offer(std::int64_t key, const DecodedChunk& chunk, double share_left,
                       ByteBuffer& spare) {
  const auto bytes = static_cast<std::int64_t>(chunk.bytes.size());
  const std::optional<std::int64_t> offset = place_for(key, share_left, bytes);
  if (!offset) return;
  const std::byte* cells = chunk.bytes.data();
  if (chunk.is_shuffled) {
    const CopyAxis all{bytes / cell_bytes_};
    spare.resize(chunk.bytes.size());
    copy_shuffled_cells({&all, 1}, cell_bytes_, cells, all.count, spare.data());
    cells = spare.data();
  }
  const int code = move_all(pwrite, file_->descriptor(), cells, bytes, *offset);
  const std::lock_guard lock(mutex_);
  if (code != 0) return give_up(code);
  offsets_.emplace(key, *offset);
}

std::optional<std::int64_t> ChunkSpill::find(std::int64_t key) const {
  const std::lock_guard lock(mutex_);
  const auto found = offsets_.find(key);
  return found == offsets_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace chunkrun
