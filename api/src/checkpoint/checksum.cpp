#include "checkpoint/checksum.hpp"

#include <libdeflate.h>

#include <atomic>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/cell_layout.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/split_mix.hpp>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "datasets/forwarding_source.hpp"

namespace chunkrun {
namespace {

std::uint64_t placed(const Box& block, std::uint32_t crc) {
  const auto top = static_cast<std::uint64_t>(block.top);
  const auto left = static_cast<std::uint64_t>(block.left);
  return split_mix(split_mix(split_mix(top + 1) + left) + crc);
}

// A grid cut into blocks, numbered row by row. There may be more than a Tiling allows.
struct Blocks {
  Shape grid;
  Shape block;

  std::int64_t across() const { return ceil_div(grid.cols, block.cols); }
  std::int64_t count() const { return ceil_div(grid.rows, block.rows) * across(); }
  Box box(std::int64_t index) const {
    return Box::of(block)
        .moved({index / across() * block.rows, index % across() * block.cols})
        .clipped(Box::of(grid));
  }
};

class BlockReader {
 public:
  std::uint32_t crc(TileSource& source, const Box& block) {
    if (!source.is_uniform(block)) return read(source, block);
    // A sparse grid may be far too large to read.
    const auto [entry, is_new] =
        uniform_crcs_.try_emplace({uniform_bits(source, block), block.cells()});
    if (is_new) entry->second = read(source, block);
    return entry->second;
  }

 private:
  std::uint32_t read(TileSource& source, const Box& block) {
    cells_.resize(static_cast<std::size_t>(block.cells() * cell_of(source).bytes()));
    source.read(block, cells_.data());
    canonicalise_nans(cells_.data(), source.type(), block.cells() * source.size().depth());
    return crc_of(cells_.data(), std::ssize(cells_));
  }

  std::vector<std::byte> cells_;
  std::map<std::pair<std::uint64_t, std::int64_t>, std::uint32_t> uniform_crcs_;
};

// Adds up `term(reader, index)` for each index below `count`. The threads keep together, so that
// they share the chunks that they decode.
template <class Term>
std::uint64_t sum_of_terms(std::int64_t count, bool in_parallel, const std::stop_token& stop,
                           const Term& term) {
  std::atomic<std::int64_t> next = 0;
  std::atomic<std::uint64_t> sum = 0;
  std::exception_ptr failure;
  std::once_flag has_failed;
  const auto work = [&] {
    try {
      BlockReader reader;
      for (std::int64_t index = next++; index < count; index = next++) {
        if (stop.stop_requested()) throw Cancelled();
        sum += term(reader, index);
      }
    } catch (...) {
      next = count;
      std::call_once(has_failed, [&] { failure = std::current_exception(); });
    }
  };
  const auto threads = std::min<std::int64_t>({in_parallel ? host_core_count() : 1, 16, count / 4});
  std::vector<std::jthread> others;
  for (std::int64_t i = 1; i < threads; ++i) others.push_back(start_thread(work));
  work();
  others.clear();
  if (failure) std::rethrow_exception(failure);
  return sum;
}

// Weights are powers of an odd number, so the checksum depends on the order of the slices.
std::uint64_t weight_before(std::int64_t later_slices) {
  std::uint64_t weight = 1;
  for (std::uint64_t factor = 0x9e3779b97f4a7c15; later_slices > 0; later_slices /= 2) {
    if (later_slices % 2 == 1) weight *= factor;
    factor *= factor;
  }
  return weight;
}

class ChecksummedSource final : public ForwardingSource {
 public:
  ChecksummedSource(std::shared_ptr<TileSource> source, std::shared_ptr<PassingChecksum> checksum)
      : ForwardingSource(std::move(source)), checksum_(std::move(checksum)) {}

  void read(const Box& region, void* cells) override {
    ForwardingSource::read(region, cells);
    checksum_->note(region, cells, type());
  }

 private:
  std::shared_ptr<PassingChecksum> checksum_;
};

}  // namespace

std::uint32_t crc_of(const void* bytes, std::int64_t count, std::uint32_t so_far) {
  return libdeflate_crc32(so_far, bytes, static_cast<std::size_t>(count));
}

std::uint32_t crc_of(std::string_view text) {
  return crc_of(text.data(), std::ssize(text));
}

std::uint64_t checksum_term(const Box& block, const void* cells, CellLayout cell) {
  return placed(block, crc_of(cells, block.cells() * cell.bytes()));
}

std::uint64_t checksum_of(TileSource& source, Shape block, const std::stop_token& stop) {
  const auto unowned = [&](std::int64_t /*slice*/) {
    return std::shared_ptr<TileSource>(std::shared_ptr<void>(), &source);
  };
  return checksum_of(unowned, 1, block, stop);
}

std::uint64_t checksum_of(const SliceSources& source_of, std::int64_t slices, Shape block,
                          const std::stop_token& stop) {
  const std::shared_ptr<TileSource> first = source_of(0);
  const Blocks blocks{first->shape(), block};
  return sum_of_terms(slices * blocks.count(), first->reads_in_parallel(), stop,
                      [&](BlockReader& reader, std::int64_t index) {
                        const std::int64_t slice = index / blocks.count();
                        const Box box = blocks.box(index % blocks.count());
                        return weight_before(slices - 1 - slice) *
                               placed(box,
                                      reader.crc(slice == 0 ? *first : *source_of(slice), box));
                      });
}

PassingChecksum::PassingChecksum(std::shared_ptr<TileSource> source, Shape block)
    : source_(std::move(source)),
      block_(block),
      has_passed_(static_cast<std::size_t>(Blocks{source_->shape(), block}.count())) {}

void PassingChecksum::note(const Box& region, const void* cells, ElementType type) {
  const Blocks blocks{source_->shape(), block_};
  const ElementType wide = source_->type();
  std::vector<std::byte> row(static_cast<std::size_t>(block_.cols * size_of(wide)));
  for (std::int64_t y = ceil_div(region.top, block_.rows); y * block_.rows < region.bottom; ++y) {
    for (std::int64_t x = ceil_div(region.left, block_.cols); x * block_.cols < region.right; ++x) {
      const std::int64_t index = y * blocks.across() + x;
      const Box box = blocks.box(index);
      const auto place = static_cast<std::size_t>(index);
      if (const std::lock_guard lock(mutex_); has_passed_[place] || box.clipped(region) != box)
        continue;
      const auto* next = static_cast<const std::byte*>(cells) +
                         box.relative_to(region).offset(region.cols()) * size_of(type);
      std::uint32_t crc = 0;
      for (std::int64_t i = 0; i < box.rows(); ++i, next += region.cols() * size_of(type)) {
        widen_cells(next, type, box.cols(), row.data(), wide);
        canonicalise_nans(row.data(), wide, box.cols());
        crc = crc_of(row.data(), box.cols() * size_of(wide), crc);
      }
      const std::lock_guard lock(mutex_);
      if (!has_passed_[place]) sum_ += placed(box, crc);
      has_passed_[place] = true;
    }
  }
}

std::uint64_t PassingChecksum::finish() {
  const Blocks blocks{source_->shape(), block_};
  std::unique_lock lock(mutex_);
  const std::vector<bool> has_passed =
      std::exchange(has_passed_, std::vector<bool>(has_passed_.size(), true));
  lock.unlock();
  return sum_ += sum_of_terms(blocks.count(), source_->reads_in_parallel(), {},
                              [&](BlockReader& reader, std::int64_t index) {
                                const Box box = blocks.box(index);
                                return has_passed[static_cast<std::size_t>(index)]
                                           ? 0
                                           : placed(box, reader.crc(*source_, box));
                              });
}

std::shared_ptr<TileSource> checksummed(std::shared_ptr<TileSource> source,
                                        std::shared_ptr<PassingChecksum> checksum) {
  return std::make_shared<ChecksummedSource>(std::move(source), std::move(checksum));
}

}  // namespace chunkrun
