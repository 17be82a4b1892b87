#include "job/slice_batch.hpp"

#include <chunkrun/core/tiling.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>
#include <chunkrun/paging/ranks.hpp>

namespace chunkrun {
namespace {

// A larger slice keeps a device busy by itself.
constexpr std::int64_t largest_slice = std::int64_t{1} << 21;
constexpr std::int64_t most_in_batch = std::int64_t{1} << 18;

// Each of these has to follow the slices one at a time.
bool tells_slices_apart(const Job& job, const std::optional<Stencil>& stencil,
                        const StencilOptions& options) {
  return job.checkpoints || job.share || !job.sources.empty() || !job.receivers.empty() ||
         job.manager.ranks->count() > 1 || (stencil && !can_stack_slices(*stencil, options));
}

}  // namespace

std::optional<SliceBatch> batch_for(const Job& job, const JobInputs& inputs,
                                    const std::optional<Stencil>& stencil,
                                    const StencilOptions& options, const ManagerOptions& manager) {
  const Shape slice = inputs.shape();
  const std::int64_t count = inputs.slice_count();
  if (count < 2 || inputs.size().planes || slice.cells() > largest_slice || manager.tile ||
      !inputs.shared_steps().empty() || tells_slices_apart(job, stencil, options))
    return std::nullopt;
  std::vector<DeviceInfo> devices = manager.devices;
  for (const auto& context : manager.contexts) devices.push_back(context->device());
  std::int64_t budget = manager.host_memory.value();
  for (const DeviceInfo& device : devices) {
    const std::int64_t usual = default_device_budget(device) / std::ssize(devices);
    budget = std::min({budget, usual, manager.device_memory.value_or(usual)});
  }
  std::int64_t fields = 1;
  if (stencil) {
    fields = std::ssize(stencil->fields());
    const Footprint footprint = stencil->step_operator(options).rule->footprint();
    // A batch that wraps cannot fuse steps, so a long run is faster one slice at a time.
    const std::int64_t most_updates = std::int64_t{1}
                                      << (devices.front().kind == DeviceKind::cpu ? 21 : 28);
    if ((footprint.wraps_rows || footprint.wraps_cols) &&
        job.run.steps > most_updates / slice.cells())
      return std::nullopt;
  }
  // Inits, snapshots and epochs keep a batch's old and new cells, which must not need the disk.
  const std::int64_t slice_bytes = fields * slice.cells() * size_of(options.type);
  const std::int64_t most_slices =
      std::min({count, most_in_batch, *manager.host_memory / 4 / slice_bytes});
  if (most_slices < 2) return std::nullopt;
  const Shape stack{slice.rows * most_slices, slice.cols};
  const std::int64_t slices_in_tile = std::clamp<std::int64_t>(
      default_tile(stack, budget, std::ssize(devices)).cells() / slice.cells(), 1, most_slices);
  const Shape tile{slices_in_tile * slice.rows, slice.cols};
  // Each field's buffers in a window, and some tiles beside them.
  constexpr std::int64_t tiles_a_field = 12;
  const std::int64_t tile_bytes =
      tile.rows * (round_up(tile.cols, pitch_multiple) + pitch_multiple) * size_of(options.type);
  if (tiles_a_field * fields * tile_bytes > budget) return std::nullopt;
  // Each tile's record takes memory too.
  return SliceBatch{
      std::min(most_slices, slices_in_tile * std::max<std::int64_t>(1024, budget / 4096)), tile};
}

}  // namespace chunkrun
