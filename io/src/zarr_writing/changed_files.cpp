#include "zarr_writing/changed_files.hpp"

#include <mutex>

#include "chunks/encoder_pool.hpp"
#include "files/copies.hpp"
#include "files/drafts.hpp"
#include "zarr/chunk_files.hpp"

namespace chunkrun::zarr {
namespace {

// The changed chunks of one file, by their entries in its index.
using ChangedEntries = std::map<std::size_t, const Sides*>;

std::size_t chunks_inside(const ArrayFormat& array, const Sides& origin) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; array.shard && axis < origin.size(); ++axis) {
    const std::int64_t side = array.shard->sides[axis];
    count *= ceil_div(std::min(side, array.sides[axis] - round_down(origin[axis], side)),
                      array.chunk[axis]);
  }
  return static_cast<std::size_t>(count);
}

// Empty if the chunk can be left out.
std::span<const std::byte> stored_form(const ArrayFormat& array, const ChangedUnits& changed,
                                       const Sides& origin, Workbench& bench) {
  if (array.fill && changed.uniform(origin) == array.fill) return {};
  bench.chunk.resize(static_cast<std::size_t>(array.chunk_bytes()));
  changed.read(origin, bench.chunk.data());
  if (array.is_boolean) {
    for (std::byte& cell : bench.chunk) {
      if (cell > std::byte{1}) throw UsageError("an array of booleans holds only 0 and 1.");
    }
  }
  if (array.is_transposed()) {
    bench.converted.resize(bench.chunk.size());
    array.transpose(bench.chunk.data(), bench.converted.data(), true);
    bench.chunk.swap(bench.converted);
  }
  if (array.is_swapped)
    swap_byte_order(bench.chunk.data(), product_of(array.chunk), array.cell_bytes);
  return bench.encoder.encode(bench.chunk, array.filters);
}

// Returns false, having written nothing, if it would hold no chunk.
bool write_file(const std::filesystem::path& file, const std::filesystem::path& store,
                const ArrayFormat& array, const ChunkFile* old, const ChangedUnits& changed,
                const ChangedEntries& entries, Workbench& bench) {
  ShardIndex index(array.chunks_in_shard());
  const std::int64_t start =
      array.shard && array.shard->has_index_first ? index_bytes_of(array) : 0;
  std::int64_t end = start;
  // Small chunks are gathered, to be written in few calls.
  std::vector<std::byte> gathered;
  const auto flush = [&] {
    if (!gathered.empty())
      require_written(write_into(file, end - std::ssize(gathered), gathered), store);
    gathered.clear();
  };
  for (std::size_t entry = 0; entry < index.size(); ++entry) {
    const std::size_t before = gathered.size();
    if (entries.contains(entry)) {
      const std::span<const std::byte> bytes =
          stored_form(array, changed, *entries.at(entry), bench);
      gathered.insert(gathered.end(), bytes.begin(), bytes.end());
    } else if (old != nullptr && old->index[entry]) {
      const Extent extent = old->index[entry];
      require_possible_size(extent, array.chunk_bytes());
      gathered.resize(before + static_cast<std::size_t>(extent.size));
      old->file->read_bytes(extent.offset, extent.size, &gathered[before]);
    }
    const auto size = static_cast<std::int64_t>(gathered.size() - before);
    if (size > 0) index[entry] = {std::exchange(end, end + size), size};
    if (gathered.size() >= 1 << 20) flush();
  }
  flush();
  if (array.shard && end > start)
    require_written(write_into(file, start > 0 ? 0 : end, encode_index(index, array)), store);
  return end > start;
}

}  // namespace

void draft_changed_files(const Folder& folder, const std::string& path, const ArrayFormat& array,
                         bool is_new, const ChangedUnits& changed, const EditLimits& limits,
                         Journal& journal) {
  std::map<std::string, ChangedEntries> by_key;
  for (const Sides& origin : changed.origins) {
    const ChunkPlace place = array.place_of(origin);
    by_key[key_in(path, place.key)][place.entry] = &origin;
  }
  const std::vector<std::pair<std::string, ChangedEntries>> files(
      std::make_move_iterator(by_key.begin()), std::make_move_iterator(by_key.end()));
  const std::size_t first_number = journal.next_number();
  std::mutex mutex;
  const auto draft_file = [&](std::int64_t place, Workbench& bench) {
    if (limits.stop.stop_requested()) throw Cancelled();
    const auto& [key, entries] = files[static_cast<std::size_t>(place)];
    const std::size_t number = first_number + static_cast<std::size_t>(place);
    const bool keeps_some =
        !is_new && entries.size() < chunks_inside(array, *entries.begin()->second);
    const auto old = keeps_some ? open_chunk_file(folder, array, key) : nullptr;
    const bool is_put = write_file(folder.root() / draft_key(std::to_string(number)), folder.root(),
                                   array, old.get(), changed, entries, bench);
    if (is_put && !is_new)
      copy_access(folder.root() / key, folder.root() / draft_key(std::to_string(number)));
    const bool is_erased = !is_put && !is_new && folder.has(key);
    const std::lock_guard lock(mutex);
    if (is_put) journal.put[key] = number;
    if (is_erased) journal.erased.insert(key);
  };
  for_each_in_parallel(std::ssize(files), threads_within(limits, array.chunk_bytes()), draft_file);
}

}  // namespace chunkrun::zarr
