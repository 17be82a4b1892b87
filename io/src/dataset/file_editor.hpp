#pragma once

#include <chrono>
#include <map>
#include <set>
#include <stop_token>

#include "dataset/input_file.hpp"
#include "dataset/output_target.hpp"

/// What a format implements to be changed in place.
namespace chunkrun {

/// The pieces in which an array's cells are replaced. All have one shape, at the edges too.
struct EditUnit {
  Sides sides;
  /// The bits of cells that were never written.
  std::uint64_t fill = 0;
};

struct NewArray {
  ArrayLayout layout;
  /// Empty where an axis has no name.
  std::vector<std::string> dimensions;
  /// Whether the layout's background stands for missing cells.
  bool marks_missing = false;
};

struct ChangedUnits {
  Sides unit;
  /// Each one's first cell, in row-major order.
  std::vector<Sides> origins;
  /// The bits of a unit's cells, if they are all known to be one value.
  std::function<std::optional<std::uint64_t>(const Sides& origin)> uniform;
  /// Fills a whole unit in the host's byte order. Thread-safe.
  std::function<void(const Sides& origin, std::byte* cells)> read;
};

/// By name. An empty one is to be removed.
using AttributeEdits = std::map<std::string, std::optional<Attribute>>;

/// By path, to be made in this order.
struct Edits {
  std::set<std::string> removed;
  std::map<std::string, NewArray> added;
  std::map<std::string, AttributeEdits> attributes;
  std::map<std::string, ChangedUnits> cells;
};

struct EditLimits {
  /// For the units that are being decoded and encoded.
  std::int64_t memory = 0;
  /// How long a commit waits for readers.
  std::chrono::duration<double> patience{};
  std::stop_token stop;
};

/// While one lasts, it is its file's only writer. Calls are made one at a time.
class FileEditor {
 public:
  virtual ~FileEditor() = default;

  /// As the last commit left it.
  virtual std::shared_ptr<const InputFile> open_file() const = 0;
  /// A folder on the file's own disk, for what is not yet committed.
  virtual std::filesystem::path scratch_folder() const = 0;
  /// Whether a reader that is open during a commit goes on giving the cells from before it.
  virtual bool readers_keep_their_cells() const = 0;

  /// These throw UsageError if a commit could not make such a change.
  virtual EditUnit unit_of(const Variable& array) const = 0;
  virtual void check_new(const NewArray& array) const = 0;
  virtual void check_attribute(const std::string& name) const = 0;

  /// Makes all the edits or none. It sets `is_made` once they are made, after which it may still
  /// fail. Throws UsageError, IoError or Cancelled.
  virtual void commit(const Edits& edits, const EditLimits& limits, bool& is_made) = 0;
};

/// How many threads may each work on a unit of that size.
std::int64_t threads_within(const EditLimits& limits, std::int64_t unit_bytes);

}  // namespace chunkrun
