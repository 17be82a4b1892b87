#pragma once

#include <chunkrun/algorithms/solve.hpp>

/// A solve in the terms of the built-in stencils, for the command and the bindings.
namespace chunkrun {

inline constexpr DeviceNeeds solve_needs{.type = ElementType::float64, .has_totals = true};

/// Sets the param `dx`. Throws UsageError for any that the problem lacks.
void set_param(SolveOptions& options, std::string_view name, double value);

/// Takes inputs in any order. The one that is named `u`, or has no name, is the job's first.
/// Throws UsageError.
void set_inputs(GridJob& job, std::vector<DatasetSpec> inputs);

/// A warning, if the solve did not converge.
std::optional<std::string> shortfall_of(const SolveReport& report, const SolveOptions& options);

/// As the command's `--json` prints it.
std::string json_of(const SolveReport& report);

}  // namespace chunkrun
