#include "checkpoint/saved_work.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/file_unavailable.hpp>
#include <cstring>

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
    for (const SavedItem& item : manifest_.items)
      current_datasets_.emplace(item.dataset(), open_saved_dataset(current_, item.dataset()));
  });
}

void SavedWork::add(const Path& file, const Manifest& manifest) {
  for (const SavedItem& item : manifest.items) {
    entries_[item.slice].push_back({item, file});
    if (item.kind == SavedItem::Kind::field) progress_[item.slice] = item;
  }
}

std::shared_ptr<TileSource> SavedWork::source_of(const Entry& entry) const {
  const SavedItem& item = entry.item;
  const std::int64_t layer = item.has_rows() ? 0 : item.place;
  const ElementType type = item.type_in(type_);
  const auto cells_in = [&](const InputDataset& dataset) {
    return size_.planes && !item.has_rows() ? dataset.volume_source(type, *size_.planes, layer)
                                            : dataset.source(type, layer);
  };
  if (entry.file == current_) return cells_in(current_datasets_.at(item.dataset()));
  const std::pair key(entry.file, item.dataset());
  if (!recent_datasets_.contains(key)) {
    constexpr std::size_t most_open = 4;
    if (recent_datasets_.size() == most_open) recent_datasets_.clear();
    recent_datasets_.emplace(key, open_saved_dataset(key.first, key.second));
  }
  return cells_in(recent_datasets_.at(key));
}

void SavedWork::read_rows(const Entry& entry, const std::function<void(const void*)>& take) const {
  const std::shared_ptr<TileSource> source = source_of(entry);
  const Box all = Box::of(entry.item.block).moved({entry.item.place, 0});
  if (all.bottom > source->shape().rows || all.right != source->shape().cols)
    throw UsageError(fmt::format("{} has the wrong shape", quote(entry.item.dataset())));
  const std::int64_t row_bytes = all.cols() * size_of(source->type());
  const std::int64_t rows = std::clamp<std::int64_t>(mebibyte / row_bytes, 1, all.rows());
  std::vector<std::byte> cells(static_cast<std::size_t>(rows * row_bytes));
  for (std::int64_t top = all.top; top < all.bottom; top += rows) {
    const Box band = Box{top, 0, top + rows, all.right}.clipped(all);
    source->read(band, cells.data());
    for (std::int64_t row = 0; row < band.rows(); ++row) take(cells.data() + row * row_bytes);
  }
}

std::uint64_t SavedWork::checksum_found(const Entry& entry, const std::stop_token& stop) const {
  const SavedItem& item = entry.item;
  if (item.has_rows()) {
    std::uint32_t crc = 0;
    read_rows(entry, [&](const void* row) {
      crc = crc_of(row, item.block.cols * size_of(item.type_in(type_)), crc);
    });
    return crc;
  }
  const std::shared_ptr<TileSource> source = source_of(entry);
  if (source->size() != size_)
    throw UsageError(fmt::format("{} has the wrong shape", quote(item.dataset())));
  return checksum_of(*source, item.block, stop);
}

void SavedWork::verify(const GridSize& size, ElementType type,
                       const std::vector<std::string>& fields, const std::stop_token& stop) {
  trust(size, type);
  for (const auto& slice : entries_) {
    for (const Entry& entry : slice.second) {
      reading(entry.file, [&] {
        if (checksum_found(entry, stop) != entry.item.checksum)
          throw UsageError(fmt::format("{} fails its checksum", quote(entry.item.dataset())));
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
    if (entry.item.kind == SavedItem::Kind::field && entry.item.step == saved.step)
      saved.fields[entry.item.name] = source_of(entry);
  }
  return saved;
}

// A slice that was left midway while earlier ones were taken further has some steps twice.
void SavedWork::for_each_snapshot(
    std::int64_t slice, std::int64_t steps,
    const std::function<void(const SavedItem&, const std::shared_ptr<TileSource>&)>& take) const {
  std::map<std::string, std::int64_t> latest;
  for (const Entry& entry : entries_.at(slice)) {
    const SavedItem& item = entry.item;
    if (item.kind != SavedItem::Kind::snapshot || item.step > steps ||
        item.step <= latest[item.name])
      continue;
    latest[item.name] = item.step;
    take(item, source_of(entry));
  }
}

void SavedWork::read_in_order(const SavedItem& wanted, std::int64_t every, std::int64_t next,
                              std::int64_t end,
                              const std::function<void(std::int64_t, const void*)>& take) const {
  for (const Entry& entry : entries_.at(wanted.slice)) {
    if (entry.item.kind != wanted.kind || entry.item.name != wanted.name) continue;
    std::int64_t index = entry.item.step / every - entry.item.block.rows;
    read_rows(entry, [&](const void* row) {
      if (index++ == next && next < end) take(next++, row);
    });
  }
  reading(current_, [&] {
    if (next < end) throw UsageError(fmt::format("it lacks rows of {}", quote(wanted.name)));
  });
}

void SavedWork::for_each_row(
    std::int64_t slice, std::int64_t steps, const std::string& name,
    const std::function<void(std::int64_t step, const void* samples)>& take) const {
  read_in_order({SavedItem::Kind::receivers, name, slice}, 1, 0, steps, take);
}

void SavedWork::for_each_value(
    std::int64_t slice, std::int64_t first_step, std::int64_t steps, std::int64_t every,
    const std::string& name,
    const std::function<void(std::int64_t step, double value)>& take) const {
  read_in_order({SavedItem::Kind::series, name, slice}, every, first_step / every, steps / every,
                [&](std::int64_t index, const void* row) {
                  double value = 0;
                  std::memcpy(&value, row, sizeof value);
                  take((index + 1) * every, value);
                });
}

}  // namespace chunkrun
