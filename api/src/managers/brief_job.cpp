#include "managers/brief_job.hpp"

#include <chunkrun/core/units.hpp>

namespace chunkrun {

std::optional<Shape> tile_for_brief_job(const Job& job, Shape grid, const ManagerOptions& manager) {
  constexpr Shape tile{128, 512};
  constexpr std::int64_t most_steps = 8;
  constexpr std::int64_t most_cells = std::int64_t{1} << 22;
  constexpr std::int64_t ample = 256 * mebibyte;
  const bool is_brief = job.run.steps <= most_steps && !job.outputs.empty() &&
                        std::ranges::all_of(job.outputs, [](const DatasetSpec& spec) {
                          return spec.cells != nullptr;
                        });
  const bool fits =
      grid.rows >= tile.rows && 2 * grid.cols >= tile.cols && grid.cells() <= most_cells;
  const bool has_room =
      manager.host_memory >= ample && manager.device_memory.value_or(ample) >= ample;
  const bool is_alone = std::max(manager.devices.size(), manager.contexts.size()) == 1;
  return is_brief && fits && has_room && is_alone ? std::optional(tile) : std::nullopt;
}

}  // namespace chunkrun
