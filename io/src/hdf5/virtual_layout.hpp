#pragma once

#include "dataset/guarded_reader.hpp"
#include "hdf5/hdf5_region.hpp"

/// Where a virtual dataset's cells are. libhdf5 would keep every source open, and give the fill
/// value for any that it failed to open, so the sources are found and checked here, one at a time.
/// The caller holds a Lock.
namespace chunkrun::hdf5 {

struct VirtualLayout;

struct VirtualSource {
  std::filesystem::path file;
  std::string dataset;
  Sides sides;
  /// That file, and any others that hold the cells of a source that is not itself virtual.
  std::vector<WatchedFile> files;
  /// Null unless it is virtual.
  std::shared_ptr<const VirtualLayout> layout;
};

struct VirtualLayout {
  struct Mapping {
    std::shared_ptr<const VirtualSource> source;
    Region in_source;
    Region in_virtual;
    /// Where each region stops, if it is unlimited.
    std::int64_t source_end = 0;
    std::int64_t virtual_end = 0;
    /// A box round the cells that it supplies.
    Selection bounds;
  };

  Sides sides;
  /// The bits of the cells that no source supplies.
  std::uint64_t fill = 0;
  /// Where they overlap, the last wins.
  std::vector<Mapping> mappings;
  /// Every file that it reads, nested layouts' too.
  std::vector<std::filesystem::path> files;
  std::vector<std::string> warnings;
};

bool is_virtual(hid_t dataset);

/// For cells of that type. Throws UsageError if a source is missing or does not fit, or Failure.
std::shared_ptr<const VirtualLayout> layout_of(hid_t dataset, ElementType type,
                                               const std::string& label);

/// A virtual dataset's sides, which may depend on how long its sources are now. Throws the same.
Sides virtual_sides_of(hid_t dataset, const std::string& label);

}  // namespace chunkrun::hdf5
