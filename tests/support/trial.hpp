#pragma once

#include "support/grids.hpp"

namespace chunkrun::test {

/// A run with any of its trimmings, to be compared with the host interpreter.
struct Trial {
  Stencil stencil;
  Arrays inputs;
  std::vector<std::string> boundaries;
  /// Its boundary, and its receivers' and records' callbacks, are filled in.
  StencilOptions options;
  ManagerOptions manager;
  std::size_t devices = 1;
  /// Each has that many devices, and those budgets.
  int ranks = 1;
  /// Without this the manager's own budget stands. It is a multiple of the smallest that works.
  std::optional<double> budget_over_least;
  /// With `every`, the snapshots are of `u`. The inputs stand for the fields at `first_step`.
  RunOptions run;
  /// If set, the run stops when no more cells of `u` than this changed.
  std::optional<std::int64_t> settled_at;
  std::int64_t check_every = 1;
  bool is_sparse = false;
  /// The type of the inputs' sources, if it is narrower than the run's.
  std::optional<ElementType> input_type;
  /// The run is queued as this many calls. It must then have nothing that counts from its start.
  std::int64_t calls = 1;

  /// Set by fault().
  Outcome outcome;

  /// Runs it both ways. Returns "", or the first difference or broken budget, and the whole trial.
  std::string fault();
};

}  // namespace chunkrun::test
