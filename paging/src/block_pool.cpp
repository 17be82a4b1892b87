#include "block_pool.hpp"

namespace chunkrun {

BlockPool::Slab& BlockPool::add(Memory memory, std::int64_t block_bytes, std::int64_t count) {
  Slab& slab = slabs_.emplace_back(Slab{.memory = std::move(memory)});
  for (std::int64_t i = 0; i < count; ++i) {
    slab.blocks.push_back({.place = {&slab.memory, i * block_bytes}, .bytes = block_bytes});
  }
  for (Block& block : slab.blocks) free_by_size_[block_bytes].push_back(&block);
  bytes_ += slab.bytes();
  return slab;
}

void BlockPool::remove(const Slab& slab) {
  for (const Block& block : slab.blocks) block.users.wait();
  std::erase_if(free_by_size_[slab.blocks.front().bytes],
                [&](const Block* block) { return block->place.memory == &slab.memory; });
  bytes_ -= slab.bytes();
  slabs_.remove_if([&](const Slab& other) { return &other == &slab; });
}

BlockRef BlockPool::take(std::int64_t block_bytes) {
  std::deque<Block*>& free = free_by_size_[block_bytes];
  if (free.empty()) return nullptr;
  Block* block = free.front();
  free.pop_front();
  bytes_taken_ += block_bytes;
  peak_bytes_taken_ = std::max(peak_bytes_taken_, bytes_taken_);
  return {block, [this, &free](Block* returned) {
            bytes_taken_ -= returned->bytes;
            free.push_back(returned);
          }};
}

bool BlockPool::has_free(std::int64_t block_bytes) const {
  const auto free = free_by_size_.find(block_bytes);
  return free != free_by_size_.end() && !free->second.empty();
}

std::int64_t BlockPool::bytes_in_blocks_of(std::int64_t block_bytes) const {
  std::int64_t total = 0;
  for (const Slab& slab : slabs_) {
    if (slab.blocks.front().bytes == block_bytes) total += slab.bytes();
  }
  return total;
}

}  // namespace chunkrun
