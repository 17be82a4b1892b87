#pragma once

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/warnings.hpp>
#include <chunkrun/io/metadata.hpp>
#include <filesystem>
#include <memory>
#include <stdexcept>

#include "dataset/selection.hpp"

/// What a format implements to be read. Everything here is thread-safe.
namespace chunkrun {

/// Cells could not be read. The message is the cause, for the caller to put in context.
class ReadFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class BrokenLink : public UsageError {
 public:
  using UsageError::UsageError;
};

/// Reads a variable's stored numbers. The selections that it is given have positive steps.
class CellReader {
 public:
  virtual ~CellReader() = default;

  /// Fills `cells` in row-major order and the host's byte order. Throws ReadFailure.
  virtual void read(const Selection& selection, std::byte* cells) = 0;
  /// Whether the cells are known to be the fill value, since nothing was ever written there.
  virtual bool is_unwritten(const Selection& /*selection*/) const { return false; }

  /// Lets it keep decoded chunks there. Call it before any read.
  virtual void use_scratch(const std::filesystem::path& /*folder*/, const Warn& /*warn*/) {}

  virtual std::int64_t cache_bytes() const { return 0; }
  virtual std::int64_t chunks_decoded() const { return 0; }
};

/// A dataset of any shape and type.
class Variable {
 public:
  virtual ~Variable() = default;

  /// Those that can be read, without the format's own bookkeeping.
  virtual Attributes attributes() const = 0;
  /// For each axis, the path at which its coordinate would be. Empty if the axis has no name.
  virtual std::vector<std::string> dimension_paths() const = 0;
  /// The files that hold its cells. Throws UsageError if one is missing.
  virtual std::vector<std::filesystem::path> files() const = 0;
  /// A reader for the cells of `wanted`, whose steps are positive. Throws UsageError.
  virtual std::unique_ptr<CellReader> open_reader(const Selection& wanted,
                                                  std::int64_t most_cache_bytes) const = 0;

  /// What makes its stored numbers doubtful, beside its own attributes.
  virtual std::vector<std::string> warnings() const { return {}; }

  /// The same with its stored numbers, if the format decodes them itself. Otherwise null.
  virtual std::shared_ptr<const Variable> undecoded() const { return nullptr; }

  /// Its strings, if it `is_text`. With `has_character_axis`, its last axis runs along each string.
  /// Throws UsageError.
  virtual std::vector<std::string> texts() const { return {}; }

  std::string path;   ///< From the file's root.
  std::string label;  ///< The file and the path, quoted for messages.
  Sides sides;
  std::optional<ElementType> type;  ///< If it holds numbers.
  std::string contents;             ///< What it holds otherwise, such as "strings".
  Sides chunk;                      ///< Empty if it has none.
  std::string codec = "none";
  bool is_text = false;
  bool has_character_axis = false;
  /// Whether NetCDF wrote it, and so marks missing cells even if no attribute says how.
  bool has_default_fill = false;
};

class InputFile {
 public:
  explicit InputFile(std::filesystem::path path) : path_(std::move(path)) {}
  virtual ~InputFile() = default;

  const std::filesystem::path& path() const { return path_; }

  virtual std::string format() const = 0;
  /// The root's.
  virtual Attributes attributes() const = 0;
  /// Empty if there is no such group.
  virtual Attributes group_attributes(const std::string& path) const {
    return path == "/" ? attributes() : Attributes{};
  }
  /// The paths of its variables, and of its broken links. Throws UsageError.
  virtual std::vector<std::string> variable_paths() const = 0;
  /// Null if there is no such variable. Throws UsageError if it is damaged, or BrokenLink.
  virtual std::shared_ptr<const Variable> open(const std::string& path) const = 0;
  virtual bool is_group(const std::string& /*path*/) const { return false; }

  /// Differs after each commit, in a format whose commits leave a file under its identity.
  virtual std::string commit_stamp() const { return ""; }

  /// Like open(), but null in all of those cases.
  std::shared_ptr<const Variable> find(const std::string& path) const;
  /// Whether there is something at that path which open() refuses.
  bool fails_to_open(const std::string& path) const;

  /// The variable that an attribute of the one at `from` means by `name`: the nearest in its group
  /// or those above. Null if there is none.
  std::shared_ptr<const Variable> find_near(const std::string& from, const std::string& name) const;

 private:
  std::filesystem::path path_;
};

/// Reads with steps of either sign. Throws IoError, which names the place.
void read_cells(const Variable& variable, CellReader& reader, const Selection& selection,
                void* cells);

/// A dataset's or group's name with one slash before each part, so that equal paths are equal
/// strings. The root is "/". It leaves "..", which some formats must refuse.
std::string path_from_root(const std::string& name);

/// What follows the last slash.
std::string base_name(const std::string& path);

/// Joins characters into strings of that length, which end at a zero or at trailing spaces.
std::vector<std::string> strings_of(std::string_view characters, std::size_t length);

}  // namespace chunkrun
