#include "chunks/chunk_cache.hpp"

#include <algorithm>

namespace chunkrun {

ChunkCache::ChunkCache(std::int64_t chunk_bytes, std::int64_t most_chunks,
                       std::int64_t most_bytes) {
  constexpr std::int64_t bookkeeping = 256;
  constexpr std::int64_t most_threads = 16;
  const std::int64_t each = chunk_bytes + bookkeeping;
  const std::int64_t fitting = most_bytes / each;
  // The budget goes first to keeping every chunk. If it cannot, a quarter goes to threads that
  // decode.
  const std::int64_t share = fitting > most_chunks ? fitting - most_chunks : fitting / 4;
  const std::int64_t decoders =
      std::clamp<std::int64_t>(share, 1, std::min(most_threads, most_chunks));
  const std::int64_t kept = std::clamp<std::int64_t>(fitting - decoders, 1, most_chunks);
  capacity_ = static_cast<std::size_t>(kept);
  most_bytes_ = (kept + decoders) * each;
  spares_.resize(static_cast<std::size_t>(decoders));
}

std::int64_t ChunkCache::decodes() const {
  const std::lock_guard lock(mutex_);
  return decodes_;
}

bool ChunkCache::has_room() const {
  return !spares_.empty() && in_use_.size() < capacity_;
}

ChunkCache::Entries::iterator ChunkCache::fill(const Request& request, const Decode& decode,
                                               std::unique_lock<std::mutex>& lock) {
  const bool is_full = in_use_.size() + idle_.size() == capacity_;
  const bool replaces = !idle_.empty() && (is_full || idle_.front().cells_left == 0);
  if (replaces) {
    in_use_.splice(in_use_.begin(), idle_, idle_.begin());
  } else {
    in_use_.emplace_front();
  }
  const auto entry = in_use_.begin();
  const std::int64_t old_key = std::exchange(entry->key, request.key);
  const double share_left =
      replaces ? static_cast<double>(entry->cells_left) / static_cast<double>(entry->cells_in_all)
               : 0;
  entry->cells_left = entry->cells_in_all = request.cells_in_all;
  // Until the old chunk is spilled, those who want it find this entry and wait.
  entry->is_ready = false;
  by_key_.emplace(request.key, entry);
  ByteBuffer spare = std::move(spares_.back());
  spares_.pop_back();
  lock.unlock();
  std::exception_ptr failure;
  try {
    if (replaces && spill_) spill_->offer(old_key, entry->chunk, share_left, spare);
    decode(spare, entry->chunk);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  if (replaces) by_key_.erase(old_key);
  spares_.push_back(std::move(spare));
  changed_.notify_all();
  if (failure) {
    // Each thread that was waiting for the chunk will try it, and report its own place.
    by_key_.erase(entry->key);
    in_use_.erase(entry);
    std::rethrow_exception(failure);
  }
  entry->is_ready = true;
  ++decodes_;
  return entry;
}

ChunkCache::Outcome ChunkCache::use(const Request& request, const Decode& decode,
                                    const Take& take) {
  std::unique_lock lock(mutex_);
  auto found = by_key_.find(request.key);
  while (found == by_key_.end() || !found->second->is_ready) {
    if (spill_ && spill_->find(request.key)) return Outcome::is_spilled;
    if (found == by_key_.end() && has_room()) break;
    if (found != by_key_.end() && !request.may_wait) return Outcome::would_wait;
    changed_.wait(lock);
    found = by_key_.find(request.key);
  }
  const bool is_absent = found == by_key_.end();
  const auto entry = is_absent ? fill(request, decode, lock) : found->second;
  if (!is_absent && entry->users == 0) in_use_.splice(in_use_.begin(), idle_, entry);
  ++entry->users;
  // A chunk that is wanted again after all its cells were taken is in another pass.
  if (entry->cells_left == 0) entry->cells_left = request.cells_in_all;
  entry->cells_left = std::max<std::int64_t>(entry->cells_left - request.cells, 0);
  lock.unlock();
  take(entry->chunk);
  lock.lock();
  if (--entry->users == 0) {
    idle_.splice(entry->cells_left == 0 ? idle_.begin() : idle_.end(), in_use_, entry);
    changed_.notify_all();
  }
  return Outcome::taken;
}

}  // namespace chunkrun
