#pragma once

#include <chunkrun/io/input_dataset.hpp>
#include <chunkrun/kernels/stencil.hpp>

namespace chunkrun {

/// The datasets that a run starts from.
struct GroundInputs {
  const std::map<std::string, InputDataset>& by_field;
  /// The one with the most axes, and the one that says where the grid lies.
  const InputDataset& leader;
  const InputDataset& placed;
  const StencilOptions& options;
  const Warn& warn;
  std::optional<std::int64_t> planes;  ///< If the grid is a volume.
};

/// Tells the stencil what it asks of the files: `cell_dx`, `cell_dy`, `cell_dz`, `coord_x()`,
/// `coord_y()`, `axes_swapped()` and `metres_in(FIELD)`. Warns of each guess that could change its
/// result. Returns a source for each of those that differs from place to place, and so has become a
/// field.
std::map<std::string, std::shared_ptr<TileSource>> put_on_ground(Stencil& stencil,
                                                                 const GroundInputs& inputs);

/// Serves instead for a run that starts from no dataset.
void warn_of_no_ground(const Stencil& stencil, const Warn& warn);

/// Whether it is a field that put_on_ground() makes of `coord_x()` or `coord_y()`.
bool is_coordinate_field(std::string_view name);

/// The names of its other fields, which checkpoints keep and readers may hold, sorted.
std::vector<std::string> state_fields_of(const Stencil& stencil);

}  // namespace chunkrun
