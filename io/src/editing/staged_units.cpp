#include "editing/staged_units.hpp"

#include <cstring>

#include "chunks/chunk_walk.hpp"
#include "files/drafts.hpp"

namespace chunkrun {
namespace {

Descriptor nameless_file_in(const std::filesystem::path& folder) {
  Descriptor file = open_nameless(folder);
  if (file.get() < 0) require_written(errno, folder);
  return file;
}

}  // namespace

StagingFile::StagingFile(const std::filesystem::path& folder, std::int64_t cell_bytes)
    : folder_(folder), cell_bytes_(cell_bytes), file_(nameless_file_in(folder), cell_bytes) {}

// All the units of one file have one size.
std::shared_ptr<const StagedUnit> StagingFile::stage(std::span<const std::byte> cells) {
  const auto width = static_cast<std::size_t>(cell_bytes_);
  if (std::memcmp(cells.data(), cells.data() + width, cells.size() - width) == 0) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, cells.data(), width);
    return std::make_shared<StagedUnit>(StagedUnit{bits});
  }
  std::unique_lock lock(mutex_);
  if (free_.empty()) free_.push_back(std::exchange(end_, end_ + std::ssize(cells)));
  const std::int64_t offset = free_.back();
  free_.pop_back();
  lock.unlock();
  const auto owner =
      std::make_shared<StagedUnit>(StagedUnit{std::nullopt, shared_from_this(), offset});
  std::shared_ptr<const StagedUnit> unit(owner.get(), [owner](const StagedUnit* gone) {
    const std::lock_guard guard(gone->file->mutex_);
    gone->file->free_.push_back(gone->offset);
  });
  require_written(move_all(pwrite, file_.descriptor(), cells.data(), std::ssize(cells), offset),
                  folder_);
  return unit;
}

Selection part_in_unit(const Selection& selection, const Sides& origin, const Sides& unit,
                       Selection* places) {
  Selection part;
  for (std::size_t axis = 0; axis < selection.size(); ++axis) {
    const std::int64_t first = places_before(selection[axis], origin[axis]);
    const std::int64_t count = places_before(selection[axis], origin[axis] + unit[axis]) - first;
    part.push_back(part_of(selection[axis], first, count));
    if (places != nullptr) places->push_back({first, count});
  }
  return part;
}

void copy_part_in(const std::byte* part, const Selection& place, const Sides& sides,
                  std::int64_t cell_bytes, std::byte* whole) {
  ChunkWalk as_one_chunk(place, sides);
  ChunkPart where = *as_one_chunk.next();
  for (CopyAxis& axis : where.axes) std::swap(axis.from, axis.to);
  copy_cells(where.axes, cell_bytes, part, whole + where.from * cell_bytes);
}

void copy_part_out(const std::byte* whole, const Selection& place, const Sides& sides,
                   std::int64_t cell_bytes, std::byte* part) {
  ChunkWalk as_one_chunk(place, sides);
  const ChunkPart& where = *as_one_chunk.next();
  copy_cells(where.axes, cell_bytes, whole + where.from * cell_bytes, part);
}

Selection StagedArray::inside(const Sides& origin) const {
  return part_in_unit(all_of(sides), origin, unit.sides);
}

void StagedArray::read(CellReader* committed, const Selection& selection, std::byte* cells) const {
  if (committed != nullptr && units.empty()) return committed->read(selection, cells);
  const std::int64_t width = size_of(type);
  std::vector<std::byte> buffer;
  for (ChunkWalk walk(selection, unit.sides); const ChunkPart* part = walk.next();) {
    const auto found = units.find(part->origin);
    const StagedUnit* staged = found == units.end() ? nullptr : found->second.get();
    std::byte* const to = cells + part->to * width;
    if (staged != nullptr && staged->file) {
      staged->file->cells().read(part->axes, staged->offset + part->from * width, to);
    } else if (staged != nullptr || committed == nullptr) {
      fill_cells(part->axes, width, staged != nullptr ? *staged->uniform : unit.fill, to);
    } else {
      Selection places;
      buffer.resize(static_cast<std::size_t>(part->cells * width));
      committed->read(part_in_unit(selection, part->origin, unit.sides, &places), buffer.data());
      copy_part_in(buffer.data(), places, counts_of(selection), width, cells);
    }
  }
}

void StagedArray::read_unit(CellReader* committed, const Sides& origin, std::byte* cells) const {
  const Selection within = inside(origin);
  const Sides counts = counts_of(within);
  if (counts == unit.sides) return read(committed, within, cells);
  std::vector<std::byte> buffer(static_cast<std::size_t>(product_of(counts) * size_of(type)));
  read(committed, within, buffer.data());
  fill_cells({{product_of(unit.sides)}}, size_of(type), unit.fill, cells);
  copy_part_in(buffer.data(), all_of(counts), unit.sides, size_of(type), cells);
}

class Snapshot::Reader final : public CellReader {
 public:
  explicit Reader(std::shared_ptr<Snapshot> snapshot) : of_(std::move(snapshot)) {}

  void read(const Selection& selection, std::byte* cells) override {
    const std::shared_lock lock(of_->mutex_);
    of_->staged_.read(of_->committed_.get(), selection, cells);
  }

  bool is_unwritten(const Selection& selection) const override {
    const std::shared_lock lock(of_->mutex_);
    const StagedArray& staged = of_->staged_;
    for (ChunkWalk walk(selection, staged.unit.sides);
         const ChunkPart* part = staged.units.empty() ? nullptr : walk.next();) {
      if (staged.units.contains(part->origin)) return false;
    }
    return !of_->committed_ || of_->committed_->is_unwritten(selection);
  }

  void use_scratch(const std::filesystem::path& folder, const Warn& warn) override {
    if (of_->committed_) of_->committed_->use_scratch(folder, warn);
  }

 private:
  std::shared_ptr<Snapshot> of_;
};

std::unique_ptr<CellReader> Snapshot::reader_of(std::shared_ptr<Snapshot> snapshot) {
  return std::make_unique<Reader>(std::move(snapshot));
}

void Snapshot::keep(const EditUnit& unit, const StagedArray* replacing,
                    const std::filesystem::path& folder) {
  const std::unique_lock lock(mutex_);
  if (!committed_) return;
  staged_.unit = unit;
  if (!kept_) kept_ = std::make_shared<StagingFile>(folder, size_of(staged_.type));
  std::vector<std::byte> cells(static_cast<std::size_t>(staged_.unit_bytes()));
  const auto keep_unit = [&](const Sides& origin) {
    if (staged_.units.contains(origin)) return;
    if (!committed_->is_unwritten(staged_.inside(origin))) {
      staged_.read_unit(committed_.get(), origin, cells.data());
      staged_.units.emplace(origin, kept_->stage(cells));
    } else if (replacing != nullptr) {
      staged_.units.emplace(origin, std::make_shared<StagedUnit>(StagedUnit{staged_.unit.fill}));
    }
  };
  if (replacing != nullptr) {
    for (const auto& entry : replacing->units) keep_unit(entry.first);
    return;
  }
  for (ChunkWalk walk(all_of(staged_.sides), staged_.unit.sides);
       const ChunkPart* part = walk.next();)
    keep_unit(part->origin);
  committed_.reset();
}

}  // namespace chunkrun
