#pragma once

#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <chunkrun/kernels/stencil.hpp>
#include <chunkrun/paging/chunk_manager.hpp>

namespace chunkrun {

/// A run from files to files: what `chunkrun run` does.
struct Job {
  std::vector<DatasetSpec> inputs;
  std::vector<DatasetSpec> outputs;
  /// A picture of the first output, or of the field that an output would be by default.
  std::optional<std::filesystem::path> preview;
  IfExists if_exists = IfExists::refuse;

  /// May be left out only to copy, with 0 steps.
  std::optional<Stencil> stencil;
  Boundary boundary;
  /// The compute type. By default float64 if any input needs it, else float32.
  std::optional<ElementType> precision;
  KernelChoice kernel = KernelChoice::automatic;

  /// Its host budget covers the inputs' caches of decoded chunks too.
  ManagerOptions manager;
  RunOptions run;
};

struct JobReport {
  Shape shape;
  ElementType type = ElementType::float32;
  /// The whole job, from opening the inputs to committing the outputs.
  double seconds = 0;
  RunSummary run;
  Statistics statistics;
};

/// The most that each of that many inputs may take to cache decoded chunks.
std::int64_t input_cache_budget(const ManagerOptions& options, std::int64_t input_count);

/// What is left of the host's budget for tiles, beside inputs' caches of that total size.
std::int64_t host_budget_beside(const ManagerOptions& options, std::int64_t cache_bytes);

/// Inputs are never modified, and each output is complete or absent. A UsageError comes before the
/// first step.
JobReport run_job(const Job& job);

}  // namespace chunkrun
