#pragma once

#include "checkpoint/checksum.hpp"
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
  const std::map<std::string, std::shared_ptr<TileSource>>& ground_sources;
  const JobSources& sources;

  /// Those that are saved as snapshots, sorted and each once.
  std::vector<std::string> snapshot_fields() const;
};

/// A job's fingerprint, whose inputs' checksums may be left to the run that reads them.
class JobFingerprint {
 public:
  /// Reads each input whole, unless a run in `tile`s is sure to read it soon, and notes in
  /// `oddities` what it meets there. Throws Cancelled.
  JobFingerprint(const JobSubject& subject, const std::shared_ptr<Oddities>& oddities,
                 std::optional<Shape> tile);

  /// The source through which the run must read an input.
  std::shared_ptr<TileSource> for_run(const std::string& field,
                                      std::shared_ptr<TileSource> source) const;

  /// Reads whatever the run has not.
  Fingerprint whole() const;

 private:
  Fingerprint known_;
  std::map<std::string, std::shared_ptr<PassingChecksum>> awaited_;
};

/// The aspects that differ, as a clause for a message. Empty if none does.
std::string differences(const Fingerprint& saved, const Fingerprint& given);

/// If the job resumes a checkpoint that an earlier text of its built-in made, that text.
std::optional<Stencil> retired_stencil_to_resume(const Job& job);

}  // namespace chunkrun
