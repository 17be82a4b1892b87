#pragma once

#include <chunkrun/paging/manager_options.hpp>

#include "arguments/usage.hpp"

/// The subcommands. Each is a file of its own.
namespace chunkrun::tool {

/// The exit status of a job whose result is written, though it did not converge.
inline constexpr int not_converged = 3;

/// `ranks` is null unless a launcher has started several.
Subcommand run_subcommand(const std::shared_ptr<Ranks>& ranks);
Subcommand solve_subcommand(const std::shared_ptr<Ranks>& ranks);
Subcommand drain_subcommand(const std::shared_ptr<Ranks>& ranks);
Subcommand label_subcommand(const std::shared_ptr<Ranks>& ranks);
Subcommand coarsen_subcommand(const std::shared_ptr<Ranks>& ranks);
Subcommand status_subcommand();
Subcommand update_subcommand();
Subcommand info_subcommand();
Subcommand stats_subcommand();
Subcommand diff_subcommand();
Subcommand plot_subcommand();
Subcommand generate_subcommand();
Subcommand stencils_subcommand();
Subcommand plan_subcommand();
Subcommand demo_subcommand();
Subcommand devices_subcommand();
Subcommand bench_subcommand();
Subcommand completion_subcommand();

/// In the order that help lists them.
inline std::vector<Subcommand> all_subcommands(const std::shared_ptr<Ranks>& ranks = nullptr) {
  std::vector<Subcommand> all;
  all.push_back(run_subcommand(ranks));
  all.push_back(solve_subcommand(ranks));
  all.push_back(drain_subcommand(ranks));
  all.push_back(label_subcommand(ranks));
  all.push_back(coarsen_subcommand(ranks));
  all.push_back(status_subcommand());
  all.push_back(update_subcommand());
  all.push_back(info_subcommand());
  all.push_back(stats_subcommand());
  all.push_back(diff_subcommand());
  all.push_back(plot_subcommand());
  all.push_back(generate_subcommand());
  all.push_back(stencils_subcommand());
  all.push_back(plan_subcommand());
  all.push_back(demo_subcommand());
  all.push_back(devices_subcommand());
  all.push_back(bench_subcommand());
  all.push_back(completion_subcommand());
  return all;
}

}  // namespace chunkrun::tool
