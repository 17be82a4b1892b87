#pragma once

#include <chunkrun/api/input_opener.hpp>
#include <chunkrun/api/shared_job.hpp>

#include "job_fields.hpp"

namespace chunkrun {

/// A job's open inputs, which have one grid shape. Those with more axes have the same ones.
class JobInputs {
 public:
  /// Throws UsageError.
  JobInputs(const Job& job, const JobFields& names);

  const std::map<std::string, Hdf5Input>& by_field() const { return inputs_; }
  /// The first with the most axes, which gives its dimensions to fields that have no input.
  const Hdf5Input& leader() const { return inputs_.at(leader_); }

  /// The step of each field that comes from a running job.
  const std::map<std::string, std::int64_t>& shared_steps() const { return shared_steps_; }
  /// Lets those jobs drop their steps, which can then no longer be read.
  void release_shared() const { opener_.release(); }

  Shape shape() const { return leader().shape(); }
  std::int64_t slice_count() const { return leader().slice_count(); }
  /// The axes before the grid's.
  std::vector<std::int64_t> leading_sides() const;
  /// float64 if any input needs it, else float32.
  ElementType compute_type() const;
  std::int64_t cache_bytes() const;
  /// From the first input that has coordinates.
  const std::optional<CellSizes>& cell_sizes() const { return cell_sizes_; }

  /// Gives `cell_dx` and `cell_dy` their values if the stencil needs them. Returns a source for
  /// each that differs from row to row, and so has become a field.
  std::map<std::string, std::shared_ptr<TileSource>> bind_cell_sizes(Stencil& stencil,
                                                                     ElementType type) const;

 private:
  void require_alike(const std::string& field) const;

  InputOpener opener_;
  std::map<std::string, Hdf5Input> inputs_;
  std::map<std::string, std::int64_t> shared_steps_;
  std::string leader_;
  std::optional<CellSizes> cell_sizes_;
};

}  // namespace chunkrun
