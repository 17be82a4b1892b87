#pragma once

#include <chunkrun/api/simulate.hpp>

#include "handles.hpp"

/// What stands behind the handles that several parts of the API take.
namespace chunkrun::c {

inline std::shared_ptr<ChunkManager> manager_of(const chunkrun_manager* handle) {
  return std::static_pointer_cast<ChunkManager>(find_handle(Kind::manager, handle));
}

inline std::shared_ptr<Locked<Stencil>> stencil_of(const chunkrun_stencil* handle) {
  return std::static_pointer_cast<Locked<Stencil>>(find_handle(Kind::stencil, handle));
}

std::vector<std::string> field_names(const Stencil& stencil);

Grid grid_of(const chunkrun_grid* handle);
const chunkrun_manager* owner_of(const chunkrun_grid* handle);
chunkrun_grid* handle_for(const Grid& grid, const chunkrun_manager* owner);
/// The same after waiting for the calls that make the grid, so that their failure is this call's.
chunkrun_grid* handle_once_made(const Grid& grid, const chunkrun_manager* owner);

struct GivenFields {
  Fields grids;
  /// That of the first grid.
  const chunkrun_manager* owner = nullptr;
};

enum class NullGrids { refused, skipped };

/// Throws unless the names are all there and differ.
std::vector<std::string> names_of(std::span<const chunkrun_field> fields);
/// Throws unless there is a grid too.
GivenFields given_fields(std::span<const chunkrun_field> fields,
                         NullGrids null_grids = NullGrids::refused);

inline chunkrun_report report_of(const RunSummary& run) {
  return {run.steps, run.seconds, run.converged.value_or(false)};
}

}  // namespace chunkrun::c
