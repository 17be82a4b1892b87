#include "simulation/ground.hpp"

#include <fmt/format.h>

#include <chunkrun/core/computed_source.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/stacks.hpp>
#include <chunkrun/io/volumes.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>
#include <cmath>
#include <limits>

namespace chunkrun {
namespace {

constexpr const char* axes_swapped = "axes_swapped()";

struct CoordinateCall {
  std::string_view name;
  InputDataset::Along along;
  const char* letter;
  const char* index;
};

constexpr std::array coordinate_calls{
    CoordinateCall{coordinate_names[0], InputDataset::Along::x, "x", "column"},
    CoordinateCall{coordinate_names[1], InputDataset::Along::y, "y", "row"}};

using Sources = std::map<std::string, std::shared_ptr<TileSource>>;

std::string metres_fact(const std::string& field) {
  return fmt::format("metres_in({})", field);
}

std::shared_ptr<TileSource> source_of_sizes(std::vector<double> sizes, bool varies_along_rows,
                                            const GroundInputs& inputs) {
  return computed_source(inputs.placed.shape(), inputs.options.type,
                         [sizes = std::move(sizes), varies_along_rows](
                             std::int64_t row, std::int64_t first_col, std::span<double> cells) {
                           if (varies_along_rows) {
                             std::copy_n(sizes.begin() + first_col, cells.size(), cells.begin());
                           } else {
                             std::fill(cells.begin(), cells.end(),
                                       sizes[static_cast<std::size_t>(row)]);
                           }
                         });
}

void warn_of_axes(const Stencil& stencil, const GroundInputs& inputs) {
  if (!reads_neighbours(stencil)) return;
  if (const std::optional<std::string> warning = inputs.leader.axis_order_warning();
      warning && !inputs.planes)
    inputs.warn(*warning);
  if (!inputs.placed.is_transposed()) return;
  for (const Stencil::Field& field : stencil.fields()) {
    const Boundary sides = boundary_of(stencil, field.name, inputs.options.boundary);
    if (sides.left.mode != EdgeMode::wrap || sides.top.mode == EdgeMode::wrap) continue;
    inputs.warn(
        fmt::format("{} is stored as (x, y), and a boundary's x is always the last axis, so north "
                    "wraps round to south. For east and west, give the boundary y=wrap.",
                    inputs.placed.label()));
  }
}

void warn_of_sizes(const Stencil& stencil, const Ground& ground, const GroundInputs& inputs) {
  const std::string& label = inputs.placed.label();
  for (const std::string& guess : ground.guesses) {
    // A guess that ends in a full stop already names its remedy.
    const char* const remedy =
        guess.ends_with('.') ? ""
                             : ". Give the sizes as the params cell_dx and cell_dy, in metres.";
    inputs.warn(fmt::format("{} {}{}", label, guess, remedy));
  }
  if (ground.is_transposed && !has_param(stencil, axes_swapped)) {
    inputs.warn(fmt::format(
        "{} is stored as (x, y), so cell_dx, the step along its last axis, is northwards, and "
        "cell_dy is eastwards. Allow for that with axes_swapped(), or give both as params.",
        label));
  }
  if (ground.metres_in_coordinate.value_or(1) == 1) return;
  for (const auto& [field, input] : inputs.by_field) {
    if (has_param(stencil, metres_fact(field)) ||
        input.metres_in_value() != ground.metres_in_coordinate)
      continue;
    inputs.warn(
        fmt::format("{} is in the units of its coordinates, but cell_dx and cell_dy are in metres. "
                    "Multiply it by {}, or give both as params.",
                    input.label(), metres_fact(field)));
  }
}

void bind_height_units(Stencil& stencil, const std::string& field, const InputDataset& input,
                       const Warn& warn) {
  const std::string fact = metres_fact(field);
  if (!depends_on_default(stencil, fact)) return;
  if (const std::optional<double> metres = input.metres_in_value())
    return stencil.set(fact, *metres);
  // Heights with no units are metres nearly everywhere, but not where the ground is measured in
  // feet.
  const std::string units = units_in(input.metadata().attributes);
  if (units.empty() && input.ground().metres_in_coordinate.value_or(1) >= 1) return;
  warn(fmt::format(
      "{} {}, so its values are taken as metres. Give the metres in one as the param {}.",
      input.label(),
      units.empty() ? "has no units, and coordinates that are not in metres"
                    : fmt::format("is in {}, which is not a length", quote(units)),
      shell_word(param_that_settles(stencil, fact) + "=METRES")));
}

// Whether the first cell's coordinate differs from a neighbour's by less than float32 resolves.
bool merges_in_float32(TileSource& exact) {
  const Box corner = Box{0, 0, 2, 2}.clipped(Box::of(exact.shape()));
  std::vector<double> values(static_cast<std::size_t>(corner.cells()));
  exact.read(corner, values.data());
  double spacing = 0;
  for (const double value : values) spacing = std::max(spacing, std::abs(value - values.front()));
  return spacing > 0 && spacing < std::abs(values.front()) * std::numeric_limits<float>::epsilon();
}

Sources bind_coordinates(Stencil& stencil, const GroundInputs& inputs) {
  const InputDataset& placed = inputs.placed;
  Sources sources;
  for (const CoordinateCall& call : coordinate_calls) {
    if (!needs_coordinate(stencil, call.name)) continue;
    const std::shared_ptr<TileSource> source =
        placed.coordinate_source(call.along, inputs.options.type);
    if (!source) {
      inputs.warn(fmt::format("{} has no coordinate along {}, so {} is the {}'s index.",
                              placed.label(), call.letter, call.name, call.index));
      continue;
    }
    if (inputs.options.type == ElementType::float32 &&
        merges_in_float32(*placed.coordinate_source(call.along, ElementType::float64))) {
      inputs.warn(
          fmt::format("{} has cells whose {} float32 cannot tell apart. Compute in float64.",
                      placed.label(), call.name));
    }
    const std::string name(call.name);
    stencil.vary_cell_size(name);
    sources[name] = source;
  }
  return sources;
}

// Null unless it has become a field.
std::shared_ptr<TileSource> bind_plane_steps(Stencil& stencil, const GroundInputs& inputs) {
  if (!stencil.needs_cell_size(plane_step_name)) return nullptr;
  std::vector<double> steps = inputs.leader.plane_steps();
  if (steps.empty()) {
    inputs.warn(
        fmt::format("{} has no coordinate of lengths along its planes, so they are taken to be 1 m "
                    "apart. Give that as the param cell_dz, in metres.",
                    inputs.leader.label()));
    return nullptr;
  }
  if (steps.size() == 1) {
    stencil.set(plane_step_name, steps.front());
    return nullptr;
  }
  stencil.vary_cell_size(std::string(plane_step_name));
  const Shape shape = inputs.leader.shape();
  const std::int64_t planes = std::ssize(steps);
  const auto formula = [steps = std::move(steps), shape](
                           std::int64_t row, std::int64_t /*first_col*/, std::span<double> cells) {
    std::ranges::fill(cells, steps[static_cast<std::size_t>(row / shape.rows)]);
  };
  return volume_of(computed_source({planes * shape.rows, shape.cols}, inputs.options.type, formula),
                   planes);
}

Sources bind_within_plane(Stencil& stencil, const GroundInputs& inputs) {
  warn_of_axes(stencil, inputs);
  if (depends_on_default(stencil, axes_swapped))
    stencil.set(axes_swapped, inputs.placed.is_transposed() ? 1 : 0);
  for (const auto& [field, input] : inputs.by_field)
    bind_height_units(stencil, field, input, inputs.warn);
  Sources sources = bind_coordinates(stencil, inputs);
  if (!stencil.needs_cell_size("cell_dx") && !stencil.needs_cell_size("cell_dy")) return sources;

  const Ground ground = inputs.placed.ground();
  warn_of_sizes(stencil, ground, inputs);
  // With nothing to go by, x rises with its index and y falls.
  const CellSizes sizes = ground.cell_sizes.value_or(ground.is_transposed ? CellSizes{{-1}, {1}}
                                                                          : CellSizes{{1}, {-1}});
  for (const auto& [name, values] : {std::pair{"cell_dx", &sizes.dx}, {"cell_dy", &sizes.dy}}) {
    if (!stencil.needs_cell_size(name)) continue;
    if (values->size() == 1) {
      stencil.set(name, values->front());
    } else {
      stencil.vary_cell_size(name);
      sources[name] = source_of_sizes(*values, ground.is_transposed, inputs);
    }
  }
  return sources;
}

}  // namespace

std::map<std::string, std::shared_ptr<TileSource>> put_on_ground(Stencil& stencil,
                                                                 const GroundInputs& inputs) {
  Sources sources = bind_within_plane(stencil, inputs);
  if (!inputs.planes) return sources;
  for (auto& entry : sources)
    entry.second = volume_of(repeated(entry.second, *inputs.planes), *inputs.planes);
  if (auto steps = bind_plane_steps(stencil, inputs))
    sources[std::string(plane_step_name)] = std::move(steps);
  return sources;
}

void warn_of_no_ground(const Stencil& stencil, const Warn& warn) {
  if (stencil.needs_cell_size(plane_step_name))
    warn(
        "no grid of the run has coordinates, so its planes are taken to be 1 m apart. Give that as "
        "the param cell_dz, in metres.");
  if (stencil.needs_cell_size("cell_dx") || stencil.needs_cell_size("cell_dy")) {
    warn(
        "no grid of the run has coordinates, so its cells are taken as 1 metre wide. Give the "
        "sizes as the params cell_dx and cell_dy, in metres.");
  }
  for (const CoordinateCall& call : coordinate_calls) {
    if (needs_coordinate(stencil, call.name))
      warn(fmt::format("no grid of the run has coordinates, so {} is the {}'s index.", call.name,
                       call.index));
  }
}

bool is_coordinate_field(std::string_view name) {
  return contains(coordinate_names, name);
}

std::vector<std::string> state_fields_of(const Stencil& stencil) {
  std::vector<std::string> names;
  for (const Stencil::Field& field : stencil.fields()) {
    if (!is_coordinate_field(field.name)) names.push_back(field.name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace chunkrun
