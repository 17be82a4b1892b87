#pragma once

#include <chunkrun/api/shared_job.hpp>

#include "datasets/input_opener.hpp"
#include "job/job_fields.hpp"

namespace chunkrun {

/// A job's open inputs, which have one grid shape. Those with more axes have the same ones.
class JobInputs {
 public:
  /// Lines them up, and warns of what it assumes. The job must outlive it. Throws UsageError.
  JobInputs(const Job& job, const JobFields& names);

  const std::map<std::string, InputDataset>& by_field() const { return inputs_; }
  /// Whether the job has only a size. It then has no leader() and nothing placed().
  bool is_empty() const { return inputs_.empty(); }
  /// The first with the most axes, which gives its dimensions to fields that have no input.
  const InputDataset& leader() const { return inputs_.at(leader_); }

  /// The step of each field that comes from a running job.
  const std::map<std::string, std::int64_t>& shared_steps() const { return shared_steps_; }
  /// Lets those jobs drop their steps, which can then no longer be read.
  void release_shared() const { opener_.release(); }

  Shape shape() const { return is_empty() ? job_.size.value() : leader().shape(); }
  GridSize size() const { return {shape(), planes_}; }
  /// Whether the job's size gives planes that no input has.
  bool adds_planes() const { return adds_planes_; }
  /// Here and below, a volume counts as one slice.
  std::int64_t slice_count() const { return is_empty() ? 1 : slices_in(leader()); }
  std::int64_t slices_in(const InputDataset& input) const {
    return std::max<std::int64_t>(1, input.slice_count() / planes_.value_or(1));
  }
  /// `count` of the job's slices of that field, one below another.
  std::shared_ptr<TileSource> source_of(const std::string& field, ElementType type,
                                        std::int64_t first, std::int64_t count) const;
  /// The axes before the grid's or the volume's.
  std::vector<std::int64_t> leading_sides() const;
  /// The job's, or else float64 if any input needs it, or else float32.
  ElementType compute_type() const;
  DeviceNeeds needs() const;
  std::int64_t cache_bytes() const;

  /// The first that has coordinates along the grid, or else the first. It says where the grid lies.
  const InputDataset& placed() const { return inputs_.at(placed_); }

  /// The type that a field has when it is saved, unless another is asked for. A copy keeps its own.
  ElementType natural_type(const std::string& field) const;
  /// Whether a copy takes the field's stored numbers to its outputs without decoding them.
  bool copies_stored_numbers(const std::string& field) const;

 private:
  void line_up(const JobFields& names);
  void find_planes();
  void require_alike(const std::string& field) const;
  bool is_plain_copy(const std::string& field) const;

  const Job& job_;
  bool has_records_;
  InputOpener opener_;
  std::map<std::string, InputDataset> inputs_;
  std::map<std::string, std::int64_t> shared_steps_;
  std::string placed_;
  std::string leader_;
  std::optional<std::int64_t> planes_;
  bool adds_planes_ = false;
};

/// The most that each input, and all of the sources' series together, may take for decoded chunks.
std::int64_t cache_share_of(const Job& job);

}  // namespace chunkrun
