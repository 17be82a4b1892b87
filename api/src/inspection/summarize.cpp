#include <chunkrun/api/algebra.hpp>

#include "datasets/host_shares.hpp"
#include "datasets/read_inputs.hpp"
#include "inspection/stacked_source.hpp"

namespace chunkrun {

DatasetSummary summarize(const DatasetSpec& spec, const ReadOptions& options,
                         ManagerOptions manager) {
  ReadOptions settled = options;
  if (!settled.host_memory) settled.host_memory = manager.host_memory;
  if (!settled.on_warning) settled.on_warning = manager.on_warning;
  const ReadInputs read({spec}, settled, 1);
  const InputDataset& input = read.inputs.front();

  if (!manager.contexts.empty()) manager.devices = {manager.contexts.front()->device()};
  if (manager.devices.empty())
    manager.devices = select_devices(find_devices(), "auto", {read.type, true});
  manager.host_memory =
      std::min(host_budget_beside({.host_memory = settled.host_memory}, input.cache_bytes()),
               ample_for_one_pass);
  if (!manager.device_memory)
    manager.device_memory =
        std::min(ample_for_one_pass, default_device_budget(manager.devices.front()));
  ChunkManager one_pass(std::move(manager));
  const Grid grid = one_pass.attach(stacked_source(input, read.type));
  const Summary figures = summarize(grid, options.stop).get();
  return {read.infos.front(), figures, grid.shape().cells() - figures.count};
}

}  // namespace chunkrun
