#include "checkpoint/saved_work.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/file_unavailable.hpp>

#include "checkpoint/checksum.hpp"
#include "checkpoint/manifest_file.hpp"

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

// Says of a failure in `read` that the file is damaged, unless the system was at fault.
template <class Read>
auto reading(const fs::path& file, Read read) {
  try {
    return read();
  } catch (const Cancelled&) {
    throw;
  } catch (const FileUnavailable& error) {
    throw UsageError(fmt::format(
        "{} The checkpoint is as it was, so resume once that is put right.", error.what()));
  } catch (const IoError& error) {
    throw UsageError(fmt::format(
        "{} The checkpoint is as it was, so try again before you give it up.", error.what()));
  } catch (const NewerCheckpoint& error) {
    throw UsageError(fmt::format("the checkpoint {} {}. Resume it with a newer chunkrun.",
                                 quote(file.string()), error.what()));
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    throw UsageError(fmt::format(
        "the checkpoint file {} is damaged: {}{} Restore the folder from a copy, or start again "
        "by asking to replace it and not to resume.",
        quote(file.string()), cause, cause.ends_with('.') ? "" : "."));
  }
}

}  // namespace

SavedWork::SavedWork(const CheckpointFolder& folder)
    : current_(folder.current()),
      manifest_(reading(current_, [&] { return parse_manifest(manifest_text(current_)); })) {
  for (const auto& part : manifest_.parts) {
    const fs::path file = folder.part(part.first);
    reading(file, [&] {
      const std::string text = manifest_text(file);
      if (crc_of(text) != part.second)
        throw UsageError("it is not the part that the checkpoint lists");
      add(file, parse_manifest(text));
    });
  }
  add(current_, manifest_);
  reading(current_, [&] {
    for (const Record& record : manifest_.records)
      current_datasets_.emplace(record.dataset(), open_saved_dataset(current_, record.dataset()));
  });
}

void SavedWork::add(const Path& file, const Manifest& manifest) {
  for (const Record& record : manifest.records) {
    entries_[record.slice].push_back({record, file});
    if (record.kind == Record::Kind::field) progress_[record.slice] = record;
  }
}

std::shared_ptr<TileSource> SavedWork::source_of(const Entry& entry) const {
  const Record& record = entry.record;
  const std::int64_t layer = record.kind == Record::Kind::receivers ? 0 : record.place;
  if (entry.file == current_) return current_datasets_.at(record.dataset()).source(type_, layer);
  const std::pair key(entry.file, record.dataset());
  if (!recent_datasets_.contains(key)) {
    constexpr std::size_t most_open = 4;
    if (recent_datasets_.size() == most_open) recent_datasets_.clear();
    recent_datasets_.emplace(key, open_saved_dataset(key.first, key.second));
  }
  return recent_datasets_.at(key).source(type_, layer);
}

void SavedWork::read_rows(const Entry& entry, const std::function<void(const void*)>& take) const {
  const std::shared_ptr<TileSource> source = source_of(entry);
  const Box all = Box::of(entry.record.block).moved({entry.record.place, 0});
  if (all.bottom > source->shape().rows || all.right != source->shape().cols)
    throw UsageError(fmt::format("{} has the wrong shape", quote(entry.record.dataset())));
  const std::int64_t row_bytes = all.cols() * size_of(type_);
  const std::int64_t rows = std::clamp<std::int64_t>(mebibyte / row_bytes, 1, all.rows());
  std::vector<std::byte> cells(static_cast<std::size_t>(rows * row_bytes));
  for (std::int64_t top = all.top; top < all.bottom; top += rows) {
    const Box band = Box{top, 0, top + rows, all.right}.clipped(all);
    source->read(band, cells.data());
    for (std::int64_t row = 0; row < band.rows(); ++row) take(cells.data() + row * row_bytes);
  }
}

std::uint64_t SavedWork::checksum_found(const Entry& entry, Shape grid,
                                        const std::stop_token& stop) const {
  const Record& record = entry.record;
  if (record.kind == Record::Kind::receivers) {
    std::uint32_t crc = 0;
    read_rows(entry,
              [&](const void* row) { crc = crc_of(row, record.block.cols * size_of(type_), crc); });
    return crc;
  }
  const std::shared_ptr<TileSource> source = source_of(entry);
  if (source->shape() != grid)
    throw UsageError(fmt::format("{} has the wrong shape", quote(record.dataset())));
  return checksum_of(*source, record.block, stop);
}

void SavedWork::verify(Shape grid, ElementType type, const std::vector<std::string>& fields,
                       const std::stop_token& stop) {
  type_ = type;
  for (const auto& slice : entries_) {
    for (const Entry& entry : slice.second) {
      reading(entry.file, [&] {
        if (checksum_found(entry, grid, stop) != entry.record.checksum)
          throw UsageError(fmt::format("{} fails its checksum", quote(entry.record.dataset())));
      });
    }
  }
  reading(current_, [&] {
    for (const auto& reached : progress_) {
      const SavedSlice saved = *slice(reached.first);
      std::vector<std::string> found;
      for (const auto& field : saved.fields) found.push_back(field.first);
      if (found != fields) throw UsageError("it lacks some of the stencil's fields");
    }
  });
}

std::optional<SavedSlice> SavedWork::slice(std::int64_t slice) const {
  const auto reached = progress_.find(slice);
  if (reached == progress_.end()) return std::nullopt;
  SavedSlice saved{reached->second.step, reached->second.converged, reached->second.caveat};
  for (const Entry& entry : entries_.at(slice)) {
    if (entry.record.kind == Record::Kind::field && entry.record.step == saved.step)
      saved.fields[entry.record.name] = source_of(entry);
  }
  return saved;
}

// A slice that was left midway while earlier ones were taken further has some steps twice.
void SavedWork::for_each_snapshot(
    std::int64_t slice, std::int64_t steps,
    const std::function<void(const Record&, const std::shared_ptr<TileSource>&)>& take) const {
  std::map<std::string, std::int64_t> latest;
  for (const Entry& entry : entries_.at(slice)) {
    const Record& record = entry.record;
    if (record.kind != Record::Kind::snapshot || record.step > steps ||
        record.step <= latest[record.name])
      continue;
    latest[record.name] = record.step;
    take(record, source_of(entry));
  }
}

void SavedWork::for_each_row(
    std::int64_t slice, std::int64_t steps, const std::string& name,
    const std::function<void(std::int64_t step, const void* samples)>& take) const {
  std::int64_t next = 0;
  for (const Entry& entry : entries_.at(slice)) {
    if (entry.record.kind != Record::Kind::receivers || entry.record.name != name) continue;
    std::int64_t step = entry.record.step - entry.record.block.rows;
    read_rows(entry, [&](const void* row) {
      if (step++ == next && next < steps) take(next++, row);
    });
  }
  reading(current_, [&] {
    if (next < steps) throw UsageError(fmt::format("it lacks rows of {}", quote(name)));
  });
}

}  // namespace chunkrun
