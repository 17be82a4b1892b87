#pragma once

#include <atomic>
#include <chunkrun/api/checkpoint_options.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/paging/run_observer.hpp>

#include "checkpoint/folder.hpp"
#include "checkpoint/item_file.hpp"

namespace chunkrun {

/// Writes checkpoints when it is told to, and decides nothing.
///
/// What a job makes between two checkpoints goes into a part, which is committed just before the
/// second. The thread that writes sinks runs behind the manager's, so each has its own idea of
/// which part is open.
class CheckpointWriter {
 public:
  /// `base` has the parts so far, and `fingerprint` is called at the first commit. `fields` are the
  /// observed grids' names.
  CheckpointWriter(const CheckpointFolder& folder, Manifest base,
                   std::function<Fingerprint()> fingerprint, std::int64_t first_part,
                   std::vector<std::string> fields, ElementType type,
                   std::optional<std::int64_t> planes);

  /// These two on the manager's thread.
  std::shared_ptr<TileSink> add_snapshot(const std::string& field, std::int64_t slice,
                                         std::int64_t step);
  void add_value(const std::string& record, std::int64_t slice, std::int64_t step, double value);
  /// On the thread that writes sinks.
  void add_row(const std::string& name, std::int64_t slice, std::int64_t step, const void* samples,
               std::int64_t count);
  /// At the barrier after a slice's last step, puts its fields into the open part.
  void add_slice(RunView& view, std::int64_t slice);

  /// At a barrier, starts a checkpoint, which goes on behind the run.
  void save(RunView& view, std::int64_t slice);
  /// Between runs, makes a checkpoint of the parts alone.
  void save_parts(std::int64_t slice, std::int64_t step);

  /// Any thread may call it. Whatever is added later throws Cancelled.
  void discard_drafts();

  bool is_writing() const { return under_way_ > 0; }
  /// What the latest checkpoint took.
  std::optional<double> last_seconds() const;
  /// Valid between runs.
  const CheckpointReport& report() const { return report_; }

 private:
  /// Made on first use, so a number is skipped if there is nothing to keep.
  std::shared_ptr<ItemFile> part(std::int64_t number);
  std::shared_ptr<ItemFile> new_file(const std::filesystem::path& path, ItemFile::Role role);
  void write_fields(RunView& view, std::int64_t slice, ItemFile& file) const;
  void commit(ItemFile& file, std::int64_t slice, std::int64_t step, const Stopwatch& watch);

  const CheckpointFolder& folder_;
  Manifest manifest_;
  std::function<Fingerprint()> fingerprint_;
  std::vector<std::string> fields_;
  ElementType type_;
  std::optional<std::int64_t> planes_;
  std::int64_t managers_part_;
  std::int64_t writers_part_;
  std::mutex mutex_;
  std::map<std::int64_t, std::shared_ptr<ItemFile>> parts_;
  /// Guards the next two.
  std::mutex drafts_mutex_;
  std::vector<std::weak_ptr<ItemFile>> drafts_;
  bool is_discarded_ = false;
  std::atomic<int> under_way_ = 0;
  std::atomic<double> last_seconds_ = -1;
  CheckpointReport report_;
};

}  // namespace chunkrun
