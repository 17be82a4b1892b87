#pragma once

#include <chunkrun/io/input_dataset.hpp>
#include <stop_token>

#include "checkpoint/folder.hpp"
#include "checkpoint/manifest.hpp"

namespace chunkrun {

/// As far as earlier jobs took one slice.
struct SavedSlice {
  std::int64_t step = 0;
  bool converged = false;
  std::string caveat;
  std::map<std::string, std::shared_ptr<TileSource>> fields;
};

/// A checkpoint and its parts, open for reading. Damage throws a UsageError that names the file.
class SavedWork {
 public:
  /// Reads only the manifests.
  explicit SavedWork(const CheckpointFolder& folder);

  const Manifest& manifest() const { return manifest_; }
  /// The latest item of a field for each slice that has any.
  const std::map<std::int64_t, SavedItem>& progress() const { return progress_; }

  /// Reads every cell, and checks that each slice has all of those fields. To be called before the
  /// functions below. Throws Cancelled on a request to stop.
  void verify(const GridSize& size, ElementType type, const std::vector<std::string>& fields,
              const std::stop_token& stop);
  /// Serves instead, if another rank has verified these files.
  void trust(const GridSize& size, ElementType type) {
    size_ = size;
    type_ = type;
  }

  std::optional<SavedSlice> slice(std::int64_t slice) const;
  /// These three give each step once and in order, up to `steps`.
  void for_each_snapshot(
      std::int64_t slice, std::int64_t steps,
      const std::function<void(const SavedItem&, const std::shared_ptr<TileSource>&)>& take) const;
  void for_each_row(std::int64_t slice, std::int64_t steps, const std::string& name,
                    const std::function<void(std::int64_t step, const void* samples)>& take) const;
  /// A record's values, which are `every` steps apart, from the first after `first_step`.
  void for_each_value(std::int64_t slice, std::int64_t first_step, std::int64_t steps,
                      std::int64_t every, const std::string& name,
                      const std::function<void(std::int64_t step, double value)>& take) const;

 private:
  using Path = std::filesystem::path;

  struct Entry {
    SavedItem item;
    Path file;
  };

  void add(const Path& file, const Manifest& manifest);
  std::shared_ptr<TileSource> source_of(const Entry& entry) const;
  void read_rows(const Entry& entry, const std::function<void(const void*)>& take) const;
  /// Rows `next` up to `end` of the items like `wanted`. Row n is of step (n + 1) * `every`.
  void read_in_order(const SavedItem& wanted, std::int64_t every, std::int64_t next,
                     std::int64_t end,
                     const std::function<void(std::int64_t, const void*)>& take) const;
  std::uint64_t checksum_found(const Entry& entry, const std::stop_token& stop) const;

  Path current_;
  Manifest manifest_;
  std::map<std::int64_t, std::vector<Entry>> entries_;
  std::map<std::int64_t, SavedItem> progress_;
  GridSize size_;
  ElementType type_ = ElementType::float32;
  /// The checkpoint's own datasets stay open, since the next checkpoint takes its name.
  std::map<std::string, InputDataset> current_datasets_;
  mutable std::map<std::pair<Path, std::string>, InputDataset> recent_datasets_;
};

}  // namespace chunkrun
