#pragma once

#include <chrono>
#include <chunkrun/io/compression.hpp>
#include <chunkrun/io/input_dataset.hpp>
#include <stop_token>

namespace chunkrun {

class EditedFile;

/// Stored numbers that are to go into an array.
struct NumberSource {
  std::string label;
  std::vector<std::int64_t> sides;
  ElementType type = ElementType::float32;
  /// These two say what values the numbers stand for.
  Attributes attributes;
  bool has_default_fill = false;
  /// Fills `cells` with a box, given as one range of step 1 for each side. Thread-safe.
  std::function<void(const std::vector<AxisRange>& box, std::byte* cells)> read;
  /// The coordinates of a line's first and last cells, unless its slice has chosen those.
  std::optional<std::pair<double, double>> ends;
};

/// Cells that lie in row-major order with those sides, and are not copied.
NumberSource numbers_in_memory(const std::byte* cells, ElementType type,
                               const std::vector<std::int64_t>& sides);
/// Part of a dataset, if its slice leaves fewer than two axes. Throws UsageError.
std::optional<NumberSource> line_in_file(const std::filesystem::path& path,
                                         const std::string& dataset, const Slice& slice);
/// The input must not be encoded, as one that was opened raw is not.
NumberSource numbers_of(const InputDataset& input);

/// A file or store whose arrays are read and changed by name. Its calls are ArrayStore's, and are
/// made one at a time. An empty name is its only grid.
class OpenStore {
 public:
  struct Options {
    bool writes = false;
    std::int64_t memory = 0;
    std::chrono::duration<double> patience{};
    std::stop_token stop;
    Warn warn;
  };

  /// Cells of one array.
  struct Region {
    std::string path;
    std::vector<AxisRange> ranges;
  };

  OpenStore(const std::filesystem::path& path, Options options);
  ~OpenStore();
  OpenStore(const OpenStore&) = delete;
  OpenStore& operator=(const OpenStore&) = delete;

  std::vector<std::string> arrays() const;
  GridInfo describe(const std::string& name) const;
  /// With no `chunk`, it chooses one.
  void add(const GridInfo& array, Compression compression, std::optional<long double> nodata);
  void remove(const std::string& name);

  /// Of an array or group.
  Attributes attributes(const std::string& name) const;
  /// Returns the path of an array whose numbers may now stand for other values, if there is one.
  std::string edit_attribute(const std::string& owner, const std::string& name,
                             std::optional<Attribute> value);

  Region region(const std::string& name, const Slice& slice) const;
  InputDataset input(const std::string& name, const InputOptions& options) const;
  /// Flips a line whose coordinates are the region's in reverse. Warns of that, or of a mismatch.
  NumberSource lined_up(NumberSource line, const Region& region) const;
  void read(const Region& region, std::byte* cells) const;

  /// The source has the region's sides, but for any that are 1. Unless it is `raw`, its values are
  /// stored as the array's attributes say.
  void write(const Region& region, const NumberSource& source, bool raw);
  /// The same for a source of one cell, which goes everywhere.
  void fill(const Region& region, const NumberSource& source, bool raw);
  /// Takes back what `writes` has done to the array, if it throws.
  void write_as_one(const std::string& path, const std::function<void()>& writes);

  void commit();
  void discard();

 private:
  Options options_;
  std::shared_ptr<EditedFile> file_;
};

}  // namespace chunkrun
