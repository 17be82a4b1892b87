#pragma once

#include <mutex>
#include <shared_mutex>

#include "chunks/cell_file.hpp"
#include "dataset/file_editor.hpp"

/// Cells that have been written and not committed. They wait in a file with no name, so they take
/// no memory, and go with the process however that ends.
namespace chunkrun {

class StagingFile;

/// One version of one unit. It never changes, so readers can share it.
struct StagedUnit {
  std::optional<std::uint64_t> uniform;
  std::shared_ptr<StagingFile> file;
  std::int64_t offset = 0;
};

/// Thread-safe. Calls throw IoError.
class StagingFile : public std::enable_shared_from_this<StagingFile> {
 public:
  StagingFile(const std::filesystem::path& folder, std::int64_t cell_bytes);

  /// The unit's room is used again when it has gone.
  std::shared_ptr<const StagedUnit> stage(std::span<const std::byte> cells);
  const CellFile& cells() const { return file_; }

 private:
  std::filesystem::path folder_;
  std::int64_t cell_bytes_;
  CellFile file_;
  std::mutex mutex_;
  std::int64_t end_ = 0;
  std::vector<std::int64_t> free_;
};

/// An array's staged units, by their first cells, over the cells that are committed.
struct StagedArray {
  ElementType type = ElementType::float32;
  Sides sides;
  EditUnit unit;
  std::map<Sides, std::shared_ptr<const StagedUnit>> units;

  std::int64_t unit_bytes() const { return product_of({product_of(unit.sides), size_of(type)}); }
  /// The array's cells in the unit that starts there.
  Selection inside(const Sides& origin) const;

  /// `committed` is null for a new array. Both throw ReadFailure.
  void read(CellReader* committed, const Selection& selection, std::byte* cells) const;
  void read_unit(CellReader* committed, const Sides& origin, std::byte* cells) const;
};

/// The part of `selection`, whose steps are positive, in the unit that starts at `origin`. `places`
/// gets where that part lies within the selection.
Selection part_in_unit(const Selection& selection, const Sides& origin, const Sides& unit,
                       Selection* places = nullptr);

/// Copies between a whole array with those sides and a part of it that lies without gaps.
void copy_part_in(const std::byte* part, const Selection& place, const Sides& sides,
                  std::int64_t cell_bytes, std::byte* whole);
void copy_part_out(const std::byte* whole, const Selection& place, const Sides& sides,
                   std::int64_t cell_bytes, std::byte* part);

/// An array's cells as they were when this was made, whatever is written or committed later.
class Snapshot {
 public:
  Snapshot(StagedArray staged, std::unique_ptr<CellReader> committed)
      : staged_(std::move(staged)), committed_(std::move(committed)) {}

  static std::unique_ptr<CellReader> reader_of(std::shared_ptr<Snapshot> snapshot);

  /// Takes copies of the committed units that are about to be replaced, or with null of them all.
  /// Throws ReadFailure or IoError.
  void keep(const EditUnit& unit, const StagedArray* replacing,
            const std::filesystem::path& folder);

 private:
  class Reader;

  mutable std::shared_mutex mutex_;
  StagedArray staged_;
  std::unique_ptr<CellReader> committed_;
  std::shared_ptr<StagingFile> kept_;
};

}  // namespace chunkrun
