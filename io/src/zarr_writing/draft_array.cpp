#include "zarr_writing/draft_array.hpp"

#include <fcntl.h>

#include <chunkrun/core/descriptor.hpp>

#include "chunks/chunk_encoder.hpp"
#include "chunks/chunk_walk.hpp"
#include "files/drafts.hpp"

namespace chunkrun::zarr {

void DraftArray::put(const Sides& origin, std::span<const std::byte> bytes) {
  const ChunkPlace place = format.place_of(origin);
  std::unique_lock lock(mutex_);
  File& file = files_[place.key];
  file.index.resize(format.chunks_in_shard());
  Extent& extent = file.index[place.entry];
  const bool is_cut = !format.shard && extent.size > std::ssize(bytes);
  if (!format.shard) {
    extent.offset = 0;
  } else if (extent.size < std::ssize(bytes)) {
    extent.offset = std::exchange(file.end, file.end + std::ssize(bytes));
  }
  extent.size = std::ssize(bytes);
  const std::int64_t offset = extent.offset;
  lock.unlock();
  const std::filesystem::path path = folder_ / place.key;
  if (is_cut && truncate(path.c_str(), 0) != 0) require_written(errno, store_);
  require_written(write_into(path, offset, bytes), store_);
}

void DraftArray::get(const Sides& origin, std::vector<std::byte>& bytes) {
  const ChunkPlace place = format.place_of(origin);
  std::unique_lock lock(mutex_);
  const Extent extent = files_.at(place.key).index[place.entry];
  lock.unlock();
  bytes.resize(static_cast<std::size_t>(extent.size));
  const Descriptor file(open((folder_ / place.key).c_str(), O_RDONLY | O_CLOEXEC));
  require_written(
      file.get() < 0 ? errno : move_all(pread, file, bytes.data(), extent.size, extent.offset),
      store_);
}

void DraftArray::move_aside() {
  const std::filesystem::path aside = draft_for(folder_);
  if (!files_.empty() && rename(folder_.c_str(), aside.c_str()) != 0)
    require_written(errno, store_);
  folder_ = aside;
  is_aside_ = true;
}

void DraftArray::close(bool syncs) {
  if (is_aside_) {
    std::error_code error;
    std::filesystem::remove_all(folder_, error);
    return require_written(error.value(), store_);
  }
  std::vector<std::filesystem::path> paths;
  for (const auto& [key, file] : std::exchange(files_, {})) {
    if (format.shard)
      require_written(write_into(folder_ / key, file.end, encode_index(file.index, format)),
                      store_);
    if (syncs) paths.push_back(folder_ / key);
  }
  require_written(sync_paths(paths), store_);
}

void DraftArray::fill_absent(std::uint64_t bits) {
  if (product_of(format.sides) == 0) return;
  std::vector<std::byte> cells(static_cast<std::size_t>(format.chunk_bytes()));
  fill_cells({{product_of(format.chunk)}}, format.cell_bytes, bits, cells.data());
  ChunkEncoder encoder;
  const std::span<const std::byte> bytes = encoder.encode(cells, format.filters);
  for (ChunkWalk walk(all_of(format.sides), format.chunk); const ChunkPart* part = walk.next();) {
    const std::filesystem::path path = folder_ / format.place_of(part->origin).key;
    if (access(path.c_str(), F_OK) != 0)
      require_written(errno == ENOENT ? write_into(path, 0, bytes) : errno, store_);
  }
}

}  // namespace chunkrun::zarr
