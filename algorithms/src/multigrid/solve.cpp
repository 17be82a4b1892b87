#include <fmt/format.h>

#include <chrono>
#include <chunkrun/algorithms/solve_request.hpp>
#include <chunkrun/core/text.hpp>
#include <cmath>

#include "multigrid/iteration.hpp"
#include "multigrid/tiles.hpp"

namespace chunkrun::algorithms {
namespace {

constexpr double iterations_weight = 8;
constexpr double delivery_weight = 1;

Boundary sides_of(const GridJob& job, Problem problem) {
  const Boundary sides =
      job.boundary.value_or(problem == Problem::poisson ? Boundary::parse("fixed") : Boundary());
  sides.check();
  for (const Edge& edge : {sides.top, sides.bottom, sides.left, sides.right}) {
    if (edge.mode == EdgeMode::constant && std::isinf(edge.value))
      throw UsageError("a boundary's constant cannot be infinite.");
  }
  return sides;
}

class Solver {
 public:
  Solver(const GridJob& job, OpenGridJob& open, const SolveOptions& options, const Boundary& sides)
      : job_(job),
        open_(open),
        options_(options),
        sides_(sides),
        passes_(job, open, solver_needs(open.shape(), job.manager),
                Survey::weight + iterations_weight + delivery_weight, wraps_of(sides)),
        maps_(passes_.manager(), checked_tile(), job.stop) {}

  SolveReport run() {
    for (std::int64_t slice = 0; slice < open_.slices(); ++slice) solve(slice);
    warn_of_findings();
    static_cast<GridJobReport&>(report_) =
        passes_.commit({{"unknown_cells", unknown_cells_}, {"lake_cells", lake_cells_}});
    return report_;
  }

 private:
  Shape checked_tile() {
    const ManagerOptions& options = passes_.manager().options();
    for (const DeviceInfo& device : options.devices) require_support(device, solve_needs);
    return solver_tile(open_.shape(), job_.manager.tile, passes_.rims().tile(), options);
  }

  std::optional<Grid> other_input(const std::string& name, std::int64_t slice) {
    const std::shared_ptr<TileSource> source = open_.other_source(name, slice);
    return source ? std::optional(passes_.manager().attach(source)) : std::nullopt;
  }

  void solve(std::int64_t slice) {
    std::optional<Statement> statement =
        Statement{passes_.input(slice), other_input("land", slice), other_input("f", slice),
                  options_.problem == Problem::gap_fill, sides_};
    const Survey found = survey(passes_, *statement);
    unknown_cells_ += found.unknown_cells;
    lake_cells_ += found.lake_cells;
    missing_cells_ += found.missing_cells;
    if (found.unknown_cells > 0) giant_cells_ += found.giant_cells;
    has_sea_ = has_sea_ || !statement->land || found.mean || unknown_cells_ + lake_cells_ > 0;
    if (found.unknown_cells == 0) {
      for (const std::shared_ptr<TileSink>& sink : open_.sinks("u", slice))
        found.cells.write_to(sink, job_.stop).get();
      return passes_.add_progress(iterations_weight + delivery_weight);
    }

    const auto start = std::chrono::steady_clock::now();
    const System system = make_system(maps_, *statement, found, options_.dx);
    statement.reset();
    double share = 0;
    const auto reach = [&](double reached) {
      if (reached > share)
        passes_.add_progress(iterations_weight * (reached - std::exchange(share, reached)));
    };
    const Convergence ending = iterate(maps_, system, options_, [&](double residual) {
      // The residual falls geometrically, so its logarithm measures progress.
      reach(
          std::min(1.0, std::log(residual) / std::log(std::clamp(options_.tolerance, 1e-16, 0.5))));
    });
    report_.solving_seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    reach(1);
    note(ending);
    if (!deliver(maps_, system, found, passes_.product("u", slice, open_.type())))
      has_overflowed_ = true;
    passes_.add_progress(delivery_weight);
  }

  void note(const Convergence& ending) {
    report_.iterations = std::max(report_.iterations, ending.iterations);
    report_.residual = std::max(report_.residual, ending.residual);
    if (ending.residual <= options_.tolerance) return;
    // The residual of a vast grid's rounded solution can be above the default tolerance.
    if (!ending.is_at_rounding || options_.tolerance < SolveOptions().tolerance)
      report_.converged = false;
    is_at_rounding_ = is_at_rounding_ || ending.is_at_rounding;
  }

  void warn_of_findings() const {
    const auto& warn = job_.manager.on_warning;
    if (!warn) return;
    if (giant_cells_ > 0) {
      warn(fmt::format(
          "the inputs dwarf their other cells in {} places, and the result is right only to a "
          "share of the largest. If those are fill values, make them missing or land.",
          giant_cells_));
    }
    if (!has_sea_) {
      warn(
          "every cell is land, so all stay missing. A missing cell of 'land' counts as land, so "
          "its nodata must not be 0.");
    }
    if (has_overflowed_) {
      warn(fmt::format(
          "the solution is too large for {}, so some cells are infinite. {}", name_of(open_.type()),
          open_.type() == ElementType::float32 ? "Solve in float64." : "Scale the inputs down."));
    }
    if (is_at_rounding_) {
      warn(
          fmt::format("rounding to float64 keeps the residual at {:.2g} of the start's, so the "
                      "result is as good as it can be.",
                      report_.residual));
    }
    if (unknown_cells_ == 0 && lake_cells_ > 0) {
      warn(options_.problem == Problem::poisson
               ? "no cell is joined to a known one, so all stay missing. Give a side the boundary "
                 "fixed or constant."
               : "no missing cell is joined to a known one, so none was filled.");
    } else if (options_.problem == Problem::poisson && missing_cells_ > 0) {
      warn(
          fmt::format("u is missing in {} of the cells that are solved for. If those are land, "
                      "mark them in the input 'land'.",
                      missing_cells_));
    }
  }

  const GridJob& job_;
  OpenGridJob& open_;
  const SolveOptions& options_;
  Boundary sides_;
  Passes passes_;
  QuadMaps maps_;
  SolveReport report_;
  std::int64_t unknown_cells_ = 0;
  std::int64_t lake_cells_ = 0;
  std::int64_t missing_cells_ = 0;
  std::int64_t giant_cells_ = 0;
  bool has_sea_ = false;
  bool has_overflowed_ = false;
  bool is_at_rounding_ = false;
};

}  // namespace
}  // namespace chunkrun::algorithms

namespace chunkrun {

std::string_view name_of(Problem problem) {
  return problem == Problem::poisson ? "poisson" : "gap-fill";
}

Problem parse_problem(std::string_view name) {
  std::vector<std::string> names;
  for (const Problem problem : {Problem::poisson, Problem::gap_fill}) {
    if (name == names.emplace_back(name_of(problem))) return problem;
  }
  throw UsageError(fmt::format("there is no problem {} to solve. There are {}.{}", quote(name),
                               quote_all(names), suggestion(name, names)));
}

SolveReport solve(const GridJob& job, const SolveOptions& options) {
  using namespace algorithms;
  if (!(options.dx > 0) || std::isinf(options.dx))
    throw UsageError("dx must be finite, and above 0.");
  if (!(options.tolerance >= 0)) throw UsageError("the tolerance must be 0 or more.");
  if (options.most_iterations < 0) throw UsageError("the most iterations cannot be negative.");
  const Boundary sides = sides_of(job, options.problem);
  std::vector<std::string> others{"land"};
  if (options.problem == Problem::poisson) others.emplace_back("f");
  OpenGridJob open(job, others);
  open.open_outputs({{.name = "u", .type = open.type(), .blends_cells = true}});
  return Solver(job, open, options, sides).run();
}

}  // namespace chunkrun
