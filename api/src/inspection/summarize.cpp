#include <chunkrun/api/algebra.hpp>
#include <chunkrun/kernels/reductions.hpp>
#include <cstring>
#include <mutex>

#include "datasets/forwarding_source.hpp"
#include "datasets/host_shares.hpp"
#include "datasets/read_inputs.hpp"
#include "inspection/block_scan.hpp"

namespace chunkrun {
namespace {

// The cores that read the cells take less time over them than a device takes to open.
Summary summarize_on_host(const std::shared_ptr<TileSource>& source, const ScanOptions& options) {
  using Words = std::vector<std::uint64_t>;
  const auto reduction = summary_reduction(source->type(), true);
  const auto words_of = [&](const BlockCells& block, std::int64_t count) {
    Words words(static_cast<std::size_t>(reduction->word_count()));
    const HostCells cells{block.cells, source->type(), block.is_uniform};
    reduction->reduce_on_host({&cells, 1}, count, words);
    return words;
  };
  std::mutex mutex;
  // A sparse grid may be far too large to go through.
  std::map<std::pair<std::uint64_t, std::int64_t>, Words> of_uniform;
  scan_blocks({source}, options, [&](const Box& box, const std::vector<BlockCells>& blocks) {
    const BlockCells& block = blocks.front();
    Words words = block.is_uniform ? Words() : words_of(block, box.cells());
    const std::lock_guard lock(mutex);
    if (block.is_uniform) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, block.cells, static_cast<std::size_t>(size_of(source->type())));
      Words& known = of_uniform[{bits, box.cells()}];
      if (known.empty()) known = words_of(block, box.cells());
      words = known;
    }
    reduction->add(words);
  });
  return reduction->result();
}

Summary summarize_on_devices(const std::shared_ptr<TileSource>& source, const ScanOptions& options,
                             ManagerOptions manager) {
  if (!manager.contexts.empty()) manager.devices = {manager.contexts.front()->device()};
  manager.host_memory = std::min(options.host_memory.value(), ample_for_one_pass);
  if (!manager.device_memory)
    manager.device_memory =
        std::min(ample_for_one_pass, default_device_budget(manager.devices.front()));
  ChunkManager one_pass(std::move(manager));
  return summarize(one_pass.attach(std::make_shared<ForwardingSource>(source)), options.stop).get();
}

}  // namespace

DatasetSummary summarize(const DatasetSpec& spec, const ReadOptions& options,
                         ManagerOptions manager) {
  ReadOptions settled = options;
  if (!settled.host_memory) settled.host_memory = manager.host_memory;
  if (!settled.on_warning) settled.on_warning = manager.on_warning;
  if (!settled.scratch) settled.scratch = manager.scratch;
  const ReadInputs read({spec}, settled, 1);
  const InputDataset& input = read.inputs.front();

  const std::shared_ptr<TileSource> source = input.stacked_source(read.type);
  const ScanOptions scan{
      host_budget_beside({.host_memory = settled.host_memory}, input.cache_bytes()),
      input.chunk_shape(), options.stop};
  const Summary figures = manager.devices.empty() && manager.contexts.empty()
                              ? summarize_on_host(source, scan)
                              : summarize_on_devices(source, scan, std::move(manager));
  return {read.infos.front(), figures, source->shape().cells() - figures.count};
}

}  // namespace chunkrun
