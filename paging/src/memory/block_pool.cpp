#include "memory/block_pool.hpp"

namespace chunkrun {

BlockPool::Slab& BlockPool::add(Memory memory, std::int64_t block_bytes, std::int64_t count,
                                std::int64_t first_offset) {
  Slab& slab = slabs_.emplace_back(Slab{.memory = std::move(memory)});
  for (std::int64_t i = 0; i < count; ++i) {
    slab.blocks.push_back(
        {.place = {&slab.memory, first_offset + i * block_bytes}, .bytes = block_bytes});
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
  return {block, [this, &free](Block* returned) {
            bytes_taken_ -= returned->bytes;
            free.push_back(returned);
          }};
}

std::int64_t BlockPool::count(std::int64_t block_bytes) const {
  std::int64_t sum = 0;
  for (const Slab& slab : slabs_)
    sum += slab.blocks.front().bytes == block_bytes ? std::ssize(slab.blocks) : 0;
  return sum;
}

std::int64_t BlockPool::free_count(std::int64_t block_bytes) const {
  const auto free = free_by_size_.find(block_bytes);
  return free == free_by_size_.end() ? 0 : std::ssize(free->second);
}

bool BlockPool::is_free(const Slab& slab) const {
  const std::deque<Block*>& free = free_by_size_.at(slab.blocks.front().bytes);
  return std::ssize(slab.blocks) ==
         std::count_if(free.begin(), free.end(),
                       [&](const Block* block) { return block->place.memory == &slab.memory; });
}

}  // namespace chunkrun
