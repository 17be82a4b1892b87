#pragma once

#include "checkpoint/manifest.hpp"
#include "datasets/watched_cells.hpp"
#include "job/job_inputs.hpp"
#include "job/job_taps.hpp"

namespace chunkrun {

/// What a job computes, once its inputs are open and its stencil is settled.
struct JobSubject {
  const Job& job;
  const JobFields& names;
  const JobInputs& inputs;
  const Stencil& stencil;
  const StencilOptions& options;
  const std::map<std::string, std::shared_ptr<TileSource>>& cell_sizes;
  const JobSources& sources;

  /// Those that are saved as snapshots, sorted and each once.
  std::vector<std::string> snapshot_fields() const;
};

/// Reads every input whole, and notes in `oddities` what it meets there. Throws Cancelled.
Fingerprint fingerprint_of(const JobSubject& subject, const std::shared_ptr<Oddities>& oddities);

/// The aspects that differ, as a clause for a message. Empty if none does.
std::string differences(const Fingerprint& saved, const Fingerprint& given);

/// If the job resumes a checkpoint that an earlier text of its built-in made, that text.
std::optional<Stencil> retired_stencil_to_resume(const Job& job);

}  // namespace chunkrun
