#include <fmt/format.h>

#include <chunkrun/algorithms/solve_request.hpp>
#include <chunkrun/core/text.hpp>

#include "algorithms/grid_job.hpp"
#include "arguments/job_arguments.hpp"
#include "commands/commands.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

std::string findings_of(const SolveReport& report) {
  const std::int64_t lake_cells = report.counts.at("lake_cells");
  return fmt::format("solved: {} in {}, to a residual of {:.2g}\n",
                     counted(report.counts.at("unknown_cells"), "cell"),
                     counted(report.iterations, "iteration"), report.residual) +
         (lake_cells == 0 ? ""
                          : fmt::format("lakes:  {} left missing, with no known cell in reach\n",
                                        counted(lake_cells, "cell")));
}

struct SolveCommand {
  GridJobCommand common;
  std::vector<std::string> settings;
  std::optional<std::string> tolerance;
  std::optional<std::string> most_iterations;
  std::string align = "auto";

  void describe(Usage& usage) {
    common.describe_files(usage,
                          "poisson solves laplacian(u) = f, keeping the cells on u's fixed edges.\n"
                          "gap-fill makes each missing cell of u the mean of its four neighbours.\n"
                          "Cells where land is not 0 stay missing, and are never neighbours.",
                          "Where the solution goes",
                          "poisson|gap-fill [u=]FILE [f=FILE] [land=FILE]");
    usage.operands->offers = {"poisson", "gap-fill"};
    usage.texts("--set", "dx=SIZE", settings, "The cell size, for poisson (default 1)");
    usage.text("--tolerance", "T", tolerance,
               "The factor by which the residual's norm must fall (default 1e-8)");
    usage.text("--max-iterations", "N", most_iterations, "When to give up (default 500)");
    usage
        .texts("--boundary", "SPEC", common.boundary,
               "As for run, such as x=wrap,y=fixed or left=constant:100\n"
               "(default: fixed for poisson, and nearest for gap-fill)")
        .offers = {"nearest", "wrap", "reflect", "mirror", "odd", "constant", "fixed"};
    describe_align(usage, align);
    common.describe_device_work(usage);
    common.describe_rest(usage, "the compute type", "NaN, or an integer that no cell has");
    usage.notes =
        "Each FILE may have a :/DATASET and a [SLICE]. A lake with no known cell stays missing.\n"
        "If it does not converge, the result so far is written and the exit status is 3.";
    usage.examples = {
        "chunkrun solve gap-fill sst.nc:/sst land=mask.nc -o filled.nc --boundary x=wrap",
        "chunkrun solve poisson u=edges.h5 f=charge.h5 -o potential.h5 --set dx=0.01"};
  }

  SolveOptions options() const {
    if (common.input.words.empty())
      throw UsageError("solve needs a problem, poisson or gap-fill, and then its inputs.");
    SolveOptions options{
        for_option("the problem", [&] { return parse_problem(common.input.words.front()); })};
    for (const std::string& text : settings) {
      const Setting setting = parse_setting(text);
      for_option("--set", [&] { set_param(options, setting.name, setting.value); });
    }
    if (tolerance) {
      const std::optional<double> factor = parse_real(trimmed(*tolerance));
      if (!factor)
        throw UsageError(fmt::format("--tolerance: {} is not a number.", quote(*tolerance)));
      options.tolerance = *factor;
    }
    if (most_iterations)
      options.most_iterations = parse_count("--max-iterations", *most_iterations, 0, max_steps);
    return options;
  }

  int operator()(const StopSignals& signals) const {
    const SolveOptions chosen = options();
    const std::vector<std::string> words(common.input.words.begin() + 1, common.input.words.end());
    std::optional<std::string> shortfall;
    GridJob job = common.job(solve_needs);
    set_inputs(job, parse_inputs(words));
    job.align = parse_align(align);
    common.run(std::move(job), signals, [&](const GridJob& watched) {
      const SolveReport report = solve(watched, chosen);
      shortfall = shortfall_of(report, chosen);
      return GridJobCommand::Outcome{report, json_of(report), findings_of(report)};
    });
    if (shortfall) warn(*shortfall);
    return shortfall ? not_converged : 0;
  }
};

}  // namespace

Subcommand solve_subcommand(const std::shared_ptr<Ranks>& ranks) {
  return make_subcommand<SolveCommand>(
      "solve", "Solves Poisson's equation, or fills gaps, by multigrid", {{ranks}});
}

}  // namespace chunkrun::tool
