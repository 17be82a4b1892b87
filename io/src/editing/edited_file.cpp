#include "editing/edited_file.hpp"

#include <fmt/format.h>

#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>

#include "chunks/chunk_walk.hpp"
#include "chunks/encoder_pool.hpp"

namespace chunkrun {
namespace {

Attributes with_edits(Attributes attributes, const Edits& edits, const std::string& path) {
  if (!edits.attributes.contains(path)) return attributes;
  for (const auto& [name, value] : edits.attributes.at(path)) {
    erase_attributes(attributes, {name});
    if (value) attributes.push_back(*value);
  }
  return attributes;
}

bool is_below(const std::string& path, const std::string& group) {
  return path != group && (group == "/" || path.starts_with(group + "/"));
}

// The units that a selection touches, by number, so that they need not be listed.
class TouchedUnits {
 public:
  TouchedUnits(const Selection& selection, const Sides& unit) : along_(unit.size()) {
    for (std::size_t axis = 0; axis < unit.size(); ++axis) {
      for (ChunkWalk walk({selection[axis]}, {unit[axis]}); const ChunkPart* part = walk.next();)
        along_[axis].push_back(part->origin[0]);
      count_ = product_of({count_, std::ssize(along_[axis])});
    }
  }

  std::int64_t count() const { return count_; }

  Sides origin(std::int64_t number) const {
    Sides origin(along_.size());
    for (std::size_t axis = origin.size(); axis-- > 0; number /= std::ssize(along_[axis]))
      origin[axis] = along_[axis][static_cast<std::size_t>(number % std::ssize(along_[axis]))];
    return origin;
  }

 private:
  std::vector<Sides> along_;
  std::int64_t count_ = 1;
};

// Turns places of the ascending selection into those of the given one.
Selection as_given(Selection places, const Selection& given) {
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    if (given[axis].step < 0)
      places[axis].start = given[axis].count - places[axis].start - places[axis].count;
  }
  return places;
}

void reverse_descending(std::byte* cells, const Sides& counts, const Selection& given,
                        std::int64_t cell_bytes) {
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    if (given[axis].step < 0) reverse_axis(cells, counts, axis, cell_bytes);
  }
}

template <class Work>
void naming_damage(const std::string& label, Work work) try {
  work();
} catch (const ReadFailure& failure) {
  throw IoError(fmt::format("cannot read {}: {}. The file may be damaged.", label, failure.what()));
}

}  // namespace

class EditedFile::Array final : public Variable {
 public:
  Array(std::shared_ptr<const EditedFile> file, std::shared_ptr<const Variable> committed)
      : Variable(*committed),
        file_(std::move(file)),
        committed_(std::move(committed)),
        attributes_(with_edits(committed_->attributes(), file_->edits_, path)) {}

  Array(std::shared_ptr<const EditedFile> file, const NewArray& added) : file_(std::move(file)) {
    const ArrayLayout& layout = added.layout;
    path = layout.path;
    label = quote(file_->path().string() + ":" + path);
    sides = layout.sides;
    type = layout.type;
    chunk = layout.chunk;
    codec = describe_filters(shuffled_filters(layout.type, layout.compression));
    if (added.marks_missing) attributes_.push_back(fill_attribute(layout.background, layout.type));
    attributes_ = with_edits(std::move(attributes_), file_->edits_, path);
    for (const std::string& name : added.dimensions)
      dimensions_.push_back(name.empty() ? "" : std::filesystem::path(path).replace_filename(name));
  }

  Attributes attributes() const override { return attributes_; }
  std::vector<std::string> dimension_paths() const override {
    return committed_ ? committed_->dimension_paths() : dimensions_;
  }
  std::vector<std::filesystem::path> files() const override {
    return committed_ ? committed_->files() : std::vector{file_->path()};
  }
  std::vector<std::string> warnings() const override {
    return committed_ ? committed_->warnings() : std::vector<std::string>{};
  }
  std::vector<std::string> texts() const override {
    return committed_ ? committed_->texts() : std::vector<std::string>{};
  }
  std::unique_ptr<CellReader> open_reader(const Selection& wanted,
                                          std::int64_t most_cache_bytes) const override {
    return file_->snapshot_of(*this, wanted, most_cache_bytes);
  }

 private:
  std::shared_ptr<const EditedFile> file_;
  std::shared_ptr<const Variable> committed_;
  Attributes attributes_;
  std::vector<std::string> dimensions_;
};

EditedFile::EditedFile(std::shared_ptr<const InputFile> committed,
                       std::unique_ptr<FileEditor> editor, EditLimits limits)
    : InputFile(committed->path()),
      committed_(std::move(committed)),
      editor_(std::move(editor)),
      limits_(std::move(limits)) {}

std::string EditedFile::format() const {
  const std::lock_guard lock(mutex_);
  return committed_->format();
}

Attributes EditedFile::group_attributes(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return with_edits(committed_->group_attributes(name), edits_, name);
}

std::vector<std::string> EditedFile::variable_paths() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> paths = committed_->variable_paths();
  std::erase_if(paths, [&](const std::string& name) { return edits_.removed.contains(name); });
  for (const auto& entry : edits_.added) paths.push_back(entry.first);
  std::ranges::sort(paths);
  return paths;
}

std::shared_ptr<const Variable> EditedFile::committed_array(const std::string& name) const {
  if (edits_.added.contains(name)) return nullptr;
  std::shared_ptr<const Variable> array = committed_->open(name);
  return array && !edits_.removed.contains(array->path) ? array : nullptr;
}

std::shared_ptr<const Variable> EditedFile::open(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  if (edits_.added.contains(name))
    return std::make_shared<Array>(shared_from_this(), edits_.added.at(name));
  const std::shared_ptr<const Variable> array = committed_array(name);
  return array ? std::make_shared<Array>(shared_from_this(), array) : nullptr;
}

bool EditedFile::is_group(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return committed_->is_group(name) || std::ranges::any_of(edits_.added, [&](const auto& entry) {
           return is_below(entry.first, name);
         });
}

FileEditor& EditedFile::editor() const {
  if (!editor_)
    throw UsageError(fmt::format("{} is not open for writing.", quote(path().string())));
  return *editor_;
}

// An array that is only read needs no unit.
StagedArray EditedFile::staged_or_bare(const Variable& array) const {
  if (staged_.contains(array.path)) return staged_.at(array.path);
  return {*array.type, array.sides, {array.sides}};
}

StagedArray& EditedFile::staged_for_writing(const Variable& array) {
  const FileEditor& writer = editor();
  if (staged_.contains(array.path)) return staged_.at(array.path);
  const StagedArray staged{*array.type, array.sides, writer.unit_of(*committed_array(array.path))};
  if (const std::int64_t room = std::max(limits_.memory / 4, 64 * mebibyte);
      staged.unit_bytes() > room) {
    throw UsageError(
        fmt::format("{} has chunks of {}, and there is room to change {}. Each may take a quarter "
                    "of the host's budget for that.",
                    array.label, format_size(staged.unit_bytes()), format_size(room)));
  }
  return staged_[array.path] = staged;
}

CellReader* EditedFile::committed_reader(const Variable& array) const {
  if (edits_.added.contains(array.path)) return nullptr;
  if (!reader_.second || reader_.first != array.path) {
    reader_ = {};
    reader_ = {array.path,
               committed_array(array.path)->open_reader(all_of(array.sides), limits_.memory / 4)};
  }
  return reader_.second.get();
}

std::unique_ptr<CellReader> EditedFile::snapshot_of(const Variable& array, const Selection& wanted,
                                                    std::int64_t most_cache_bytes) const {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<const Variable> now = open(array.path);
  if (!now || now->sides != array.sides || now->type != array.type)
    throw UsageError(fmt::format("{} has been removed or replaced.", array.label));
  const std::shared_ptr<const Variable> committed = committed_array(array.path);
  const auto snapshot = std::make_shared<Snapshot>(
      staged_or_bare(array),
      committed ? committed->open_reader(wanted, most_cache_bytes) : nullptr);
  std::erase_if(snapshots_, [](const auto& entry) { return entry.second.expired(); });
  snapshots_.emplace(array.path, snapshot);
  return Snapshot::reader_of(snapshot);
}

void EditedFile::read(const Variable& array, const Selection& selection, std::byte* cells) const {
  const std::lock_guard lock(mutex_);
  const StagedArray bare{*array.type, array.sides, {array.sides}};
  const StagedArray& staged = staged_.contains(array.path) ? staged_.at(array.path) : bare;
  CellReader* const committed = committed_reader(array);
  const Selection rising = ascending(selection);
  const Sides counts = counts_of(selection);
  const std::int64_t width = size_of(staged.type);
  // Threads take slabs along the first axis that has several places.
  const auto axis = static_cast<std::size_t>(
      std::ranges::find_if(counts, [](std::int64_t count) { return count > 1; }) - counts.begin());
  naming_damage(array.label, [&] {
    if (product_of(counts) * width < 4 * mebibyte) return staged.read(committed, rising, cells);
    const std::int64_t place_bytes = strides_of(counts)[axis] * width;
    const std::int64_t places =
        std::max(ceil_div(mebibyte, place_bytes), array.chunk.empty() ? 1 : array.chunk[axis]);
    for_each_in_parallel(ceil_div(counts[axis], places), threads_within(limits_, 1),
                         [&](std::int64_t slab, Workbench& /*bench*/) {
                           Selection part = rising;
                           part[axis] = part_of(rising[axis], slab * places,
                                                std::min(places, counts[axis] - slab * places));
                           staged.read(committed, part, cells + slab * places * place_bytes);
                         });
  });
  reverse_descending(cells, counts, selection, width);
}

void EditedFile::write(const Variable& array, const Selection& selection, const Supply& supply) {
  write_units(array, selection, supply, std::nullopt);
}

void EditedFile::fill(const Variable& array, const Selection& selection, std::uint64_t bits) {
  const auto supply = [&](const Selection& places, std::byte* cells) {
    fill_cells({{product_of(counts_of(places))}}, size_of(*array.type), bits, cells);
  };
  write_units(array, selection, supply, bits);
}

void EditedFile::write_units(const Variable& array, const Selection& selection,
                             const Supply& supply, std::optional<std::uint64_t> uniform) {
  const std::lock_guard lock(mutex_);
  StagedArray& staged = staged_for_writing(array);
  const std::int64_t width = size_of(staged.type);
  std::shared_ptr<StagingFile>& file = staging_files_[array.path];
  if (!file) file = std::make_shared<StagingFile>(editor().scratch_folder(), width);
  CellReader* const committed = committed_reader(array);
  const Selection rising = ascending(selection);
  const Sides& unit = staged.unit.sides;
  Sides most_along;
  for (std::size_t axis = 0; axis < unit.size(); ++axis)
    most_along.push_back(chunks_along(rising[axis], unit[axis]));
  if (product_of(most_along) + std::ssize(staged.units) > 1 << 24)
    throw UsageError(fmt::format("one commit can change 2^24 chunks of {} at most.", array.label));
  const TouchedUnits touched(rising, unit);
  std::vector<std::shared_ptr<const StagedUnit>> fresh(static_cast<std::size_t>(touched.count()));
  const auto filled = std::make_shared<const StagedUnit>(StagedUnit{uniform});

  const auto write_unit = [&](std::int64_t number, Workbench& bench) {
    if (limits_.stop.stop_requested()) throw Cancelled();
    std::shared_ptr<const StagedUnit>& result = fresh[static_cast<std::size_t>(number)];
    const Sides origin = touched.origin(number);
    Selection places;
    Selection part = part_in_unit(rising, origin, unit, &places);
    const Sides counts = counts_of(part);
    const bool covers = counts == counts_of(staged.inside(origin));
    if (uniform && (counts == unit || (covers && uniform == staged.unit.fill)))
      return void(result = filled);
    bench.converted.resize(static_cast<std::size_t>(product_of(counts) * width));
    supply(as_given(places, selection), bench.converted.data());
    reverse_descending(bench.converted.data(), counts, selection, width);
    if (counts == unit) return void(result = file->stage(bench.converted));
    bench.chunk.resize(static_cast<std::size_t>(staged.unit_bytes()));
    if (covers) fill_cells({{product_of(unit)}}, width, staged.unit.fill, bench.chunk.data());
    if (!covers) staged.read_unit(committed, origin, bench.chunk.data());
    for (std::size_t axis = 0; axis < part.size(); ++axis) part[axis].start -= origin[axis];
    copy_part_in(bench.converted.data(), part, unit, width, bench.chunk.data());
    result = file->stage(bench.chunk);
  };
  naming_damage(array.label, [&] {
    for_each_in_parallel(touched.count(), threads_within(limits_, staged.unit_bytes()), write_unit);
  });
  for (std::int64_t number = 0; number < touched.count(); ++number)
    staged.units[touched.origin(number)] = std::move(fresh[static_cast<std::size_t>(number)]);
}

void EditedFile::write_as_one(const Variable& array, const std::function<void()>& writes) {
  const std::lock_guard lock(mutex_);
  StagedArray before = staged_for_writing(array);
  try {
    writes();
  } catch (...) {
    staged_[array.path] = std::move(before);
    throw;
  }
}

void EditedFile::add(const NewArray& array) {
  const std::lock_guard lock(mutex_);
  const ArrayLayout& layout = array.layout;
  editor().check_new(array);
  for (std::filesystem::path above = layout.path;; above = above.parent_path()) {
    if (open(above) || (above == layout.path && is_group(above))) {
      throw UsageError(fmt::format("{} cannot be added to {}, which already has {}.",
                                   quote(layout.path), quote(path().string()),
                                   quote(above.string())));
    }
    if (!above.has_relative_path()) break;
  }
  staged_[layout.path] = {layout.type, layout.sides, {layout.chunk, layout.background}};
  edits_.added[layout.path] = array;
}

void EditedFile::remove(const Variable& array) {
  const std::lock_guard lock(mutex_);
  editor();
  if (array.path == "/")
    throw UsageError(
        fmt::format("{} is the store itself, and cannot be removed from it.", array.label));
  if (edits_.added.erase(array.path) == 0) edits_.removed.insert(array.path);
  edits_.attributes.erase(array.path);
  staged_.erase(array.path);
  staging_files_.erase(array.path);
  reader_ = {};
}

void EditedFile::edit_attribute(const std::string& owner, const std::string& name,
                                std::optional<Attribute> value) {
  const std::lock_guard lock(mutex_);
  editor().check_attribute(name);
  edits_.attributes[owner][name] = std::move(value);
}

void EditedFile::keep_for_snapshots() {
  for (const auto& [name, weak] : snapshots_) {
    const std::shared_ptr<Snapshot> snapshot = weak.lock();
    const bool goes = edits_.removed.contains(name);
    if (!snapshot || (!goes && (!staged_.contains(name) || staged_.at(name).units.empty())))
      continue;
    naming_damage(quote(name), [&, &name = name] {
      const StagedArray* replacing = goes ? nullptr : &staged_.at(name);
      snapshot->keep(goes ? editor().unit_of(*committed_->open(name)) : replacing->unit, replacing,
                     editor().scratch_folder());
    });
  }
}

void EditedFile::commit() {
  const std::lock_guard lock(mutex_);
  FileEditor& writer = editor();
  Edits edits = edits_;
  for (const auto& [name, array] : staged_) {
    if (array.units.empty()) continue;
    const StagedArray* staged = &array;
    ChangedUnits& changed = edits.cells[name] = {
        .unit = staged->unit.sides,
        .uniform = [staged](const Sides& origin) { return staged->units.at(origin)->uniform; },
        .read = [staged](const Sides& origin,
                         std::byte* cells) { staged->read_unit(nullptr, origin, cells); }};
    for (const auto& entry : staged->units) changed.origins.push_back(entry.first);
  }
  if (edits.removed.empty() && edits.added.empty() && edits.attributes.empty() &&
      edits.cells.empty())
    return;
  if (!writer.readers_keep_their_cells()) keep_for_snapshots();
  bool is_made = false;
  try {
    naming_damage(quote(path().string()), [&] { writer.commit(edits, limits_, is_made); });
    discard();
    committed_ = writer.open_file();
  } catch (const Error& error) {
    if (!is_made) throw;
    // What the editor knows of the file may now be stale, so it must write no more.
    close();
    throw IoError(
        fmt::format("{} The commit was made all the same. Open it for writing again, to finish the "
                    "commit for other programs.",
                    error.what()));
  }
}

void EditedFile::discard() {
  const std::lock_guard lock(mutex_);
  edits_ = {};
  staged_.clear();
  staging_files_.clear();
  reader_ = {};
}

void EditedFile::close() {
  const std::lock_guard lock(mutex_);
  discard();
  editor_.reset();
}

}  // namespace chunkrun
