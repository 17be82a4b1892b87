#pragma once

#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/geometry.hpp>
#include <map>
#include <string>
#include <string_view>
#include <vector>

/// What a checkpoint's files say about themselves. docs/checkpoints.md defines the format.
namespace chunkrun {

/// The newest, which only a job on volumes needs. Any other file has format 2 if it holds a series,
/// or else 1.
inline constexpr std::int64_t checkpoint_format = 3;
inline constexpr std::string_view manifest_attribute = "chunkrun_checkpoint";
inline constexpr std::string_view step_dataset = "/step";

/// Everything that decides a job's cells, as a short text for each named aspect.
using Fingerprint = std::map<std::string, std::string>;

/// One grid, or one stretch of rows: receivers' samples, or a record's values.
struct SavedItem {
  enum class Kind { field, snapshot, receivers, series };

  Kind kind = Kind::field;
  std::string name;
  std::int64_t slice = 0;
  /// The steps taken, as of the grid or of the last row.
  std::int64_t step = 0;
  /// Where it starts along its dataset's first axis, unless the dataset is just this grid.
  std::int64_t place = 0;
  /// The blocks that a grid's checksum adds up. Rows are one block.
  Shape block;
  std::uint64_t checksum = 0;
  /// Whether the stop test held for a field at that step.
  bool converged = false;
  /// The warning that it held with, if any.
  std::string caveat;

  std::string dataset() const;
  bool has_rows() const { return kind == Kind::receivers || kind == Kind::series; }
  ElementType type_in(ElementType compute_type) const {
    return kind == Kind::series ? ElementType::float64 : compute_type;
  }
  bool operator==(const SavedItem&) const = default;
};

struct Manifest {
  std::int64_t slice = 0;
  std::int64_t step = 0;
  std::vector<SavedItem> items;
  /// These two are empty in a part.
  Fingerprint fingerprint;
  /// The CRC of each part's manifest, by the part's number.
  std::map<std::int64_t, std::uint32_t> parts;
  bool has_volumes = false;

  std::int64_t next_part() const { return parts.empty() ? 0 : parts.rbegin()->first + 1; }
  bool operator==(const Manifest&) const = default;
};

class NewerCheckpoint : public UsageError {
 public:
  using UsageError::UsageError;
};

std::string text_of(const Manifest& manifest);

/// Takes any bytes. Throws NewerCheckpoint, or another UsageError, with a clause for a message.
Manifest parse_manifest(std::string_view text);

}  // namespace chunkrun
