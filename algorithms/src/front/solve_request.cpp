#include <fmt/format.h>

#include <chunkrun/algorithms/solve_request.hpp>
#include <chunkrun/api/json.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun {

void set_param(SolveOptions& options, std::string_view name, double value) {
  const bool has_dx = options.problem == Problem::poisson;
  if (name != "dx" || !has_dx) {
    throw UsageError(fmt::format("solve {} has no param {}. {}", name_of(options.problem),
                                 quote(name),
                                 name == "tolerance" ? "Give it as the option tolerance."
                                 : has_dx            ? "Its only one is dx."
                                                     : "It has none."));
  }
  options.dx = value;
}

void set_inputs(GridJob& job, std::vector<DatasetSpec> inputs) {
  const auto is_u = [](const DatasetSpec& spec) { return spec.field.empty() || spec.field == "u"; };
  if (const auto count = std::ranges::count_if(inputs, is_u); count != 1) {
    throw UsageError(count == 0 ? "solve needs the input u, which has the known cells."
                                : "two inputs are both the field 'u'. Name the other f or land.");
  }
  const auto first = std::ranges::find_if(inputs, is_u);
  job.input = *first;
  inputs.erase(first);
  job.other_inputs = std::move(inputs);
}

std::optional<std::string> shortfall_of(const SolveReport& report, const SolveOptions& options) {
  if (report.converged) return std::nullopt;
  return fmt::format(
      "the solve did not converge: after {} iteration{} the residual is {:.2g}, and the tolerance "
      "{:g}. The result so far was written.",
      report.iterations, report.iterations == 1 ? "" : "s", report.residual, options.tolerance);
}

std::string json_of(const SolveReport& report) {
  std::string object = json_of(static_cast<const GridJobReport&>(report));
  object.pop_back();
  return fmt::format(R"({},"iterations":{},"residual":{},"converged":{},"solving_seconds":{}}})",
                     object, report.iterations, report.residual, report.converged,
                     report.solving_seconds);
}

}  // namespace chunkrun
