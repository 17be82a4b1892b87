#include "language/program.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/plan.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun {

void Program::require_among(const std::vector<std::string>& names, std::string_view kind,
                            std::string_view name) const {
  if (contains(names, name)) return;
  throw UsageError(fmt::format("{} has no {} {}. It has {}.{}", source.origin, kind, quote(name),
                               names.empty() ? "none" : quote_all(names), suggestion(name, names)));
}

bool Program::is_cell_size(std::string_view name) const {
  return contains(cell_size_names, name) || (is_volume && name == plane_step_name);
}

void require_interval(std::int64_t steps, std::string_view between) {
  if (steps >= 1 && steps <= max_steps) return;
  throw UsageError(
      fmt::format("the steps between {} must be from 1 to {}, not {}.", between, max_steps, steps));
}

}  // namespace chunkrun
