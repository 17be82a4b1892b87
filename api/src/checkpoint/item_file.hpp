#pragma once

#include <chunkrun/io/output_file.hpp>
#include <deque>
#include <map>
#include <mutex>

#include "checkpoint/manifest.hpp"
#include "datasets/row_writer.hpp"

namespace chunkrun {

/// A checkpoint or one of its parts, while it is written. Thread-safe.
class ItemFile : public std::enable_shared_from_this<ItemFile> {
 public:
  /// A part stacks the grids of one name along a first axis.
  enum class Role { checkpoint, part };

  /// `planes` is set if its grids are volumes.
  ItemFile(const std::filesystem::path& path, Role role, ElementType type,
           std::optional<std::int64_t> planes);

  /// A sink for the grid. The item's place, block and checksum are filled in.
  std::shared_ptr<TileSink> add_grid(SavedItem item);
  /// Adds a row of `count` cells. `item` has its kind, name, slice and step.
  void add_row(SavedItem item, const void* cells, std::int64_t count);

  /// Adds the items to the manifest, and gives the file its name. Every sink must have had its
  /// grid. Returns the CRC of the manifest.
  std::uint32_t commit(Manifest manifest);
  void discard() { file_.discard(); }

 private:
  class Sink;

  struct Stack {
    std::shared_ptr<OutputDataset> dataset;
    std::int64_t length = 0;
    /// For rows.
    std::optional<RowWriter> rows;
    SavedItem* last = nullptr;
  };

  Role role_;
  ElementType type_;
  std::optional<std::int64_t> planes_;
  OutputFile file_;
  std::mutex mutex_;
  std::map<std::string, Stack> stacks_;
  std::deque<SavedItem> items_;
  std::vector<std::byte> row_;
};

}  // namespace chunkrun
