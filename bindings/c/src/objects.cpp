#include "objects.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>

namespace chunkrun::c {
namespace {

struct OwnedGrid {
  Grid grid;
  const chunkrun_manager* owner;
};

std::shared_ptr<OwnedGrid> owned_grid(const chunkrun_grid* handle) {
  return std::static_pointer_cast<OwnedGrid>(find_handle(Kind::grid, handle));
}

}  // namespace

std::vector<std::string> field_names(const Stencil& stencil) {
  std::vector<std::string> names;
  for (const Stencil::Field& field : stencil.fields()) names.push_back(field.name);
  return names;
}

Grid grid_of(const chunkrun_grid* handle) {
  return owned_grid(handle)->grid;
}

const chunkrun_manager* owner_of(const chunkrun_grid* handle) {
  return owned_grid(handle)->owner;
}

chunkrun_grid* handle_for(const Grid& grid, const chunkrun_manager* owner) {
  return static_cast<chunkrun_grid*>(
      add_handle(Kind::grid, std::make_shared<OwnedGrid>(OwnedGrid{grid, owner}), owner));
}

chunkrun_grid* handle_once_made(const Grid& grid, const chunkrun_manager* owner) {
  grid.step().get();
  return handle_for(grid, owner);
}

std::vector<std::string> names_of(std::span<const chunkrun_field> fields) {
  std::vector<std::string> names;
  for (const chunkrun_field& field : fields) {
    const std::string name = required(field.name, "a field's name");
    if (contains(names, name))
      throw UsageError(fmt::format("the field {} is given twice.", quote(name)));
    names.push_back(name);
  }
  return names;
}

GivenFields given_fields(std::span<const chunkrun_field> fields, NullGrids null_grids) {
  const std::vector<std::string> names = names_of(fields);
  GivenFields given;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].grid == nullptr && null_grids == NullGrids::skipped) continue;
    try {
      given.grids.emplace(names[i], grid_of(fields[i].grid));
    } catch (const BadHandle& error) {
      throw BadHandle(fmt::format("for the field {}, {}", quote(names[i]), error.what()));
    }
    if (given.owner == nullptr) given.owner = owner_of(fields[i].grid);
  }
  if (given.grids.empty()) throw UsageError("at least one field must have a grid.");
  return given;
}

}  // namespace chunkrun::c
