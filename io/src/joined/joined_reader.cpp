#include "joined/joined_reader.hpp"

#include <algorithm>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/geometry.hpp>
#include <chunkrun/core/units.hpp>
#include <set>
#include <tuple>

#include "chunks/chunk_walk.hpp"

namespace chunkrun {
namespace {

// Cuts a selection into runs that follow one another in row-major order, of at most so many cells.
void for_each_run(Selection selection, std::int64_t most_cells,
                  const std::function<void(const Selection&)>& visit) {
  const std::int64_t cells = product_of(counts_of(selection));
  if (cells <= most_cells) return visit(selection);
  AxisRange& outer =
      *std::ranges::find_if(selection, [](const AxisRange& range) { return range.count > 1; });
  const AxisRange whole = outer;
  const std::int64_t batch = std::max<std::int64_t>(1, most_cells / (cells / whole.count));
  for (std::int64_t first = 0; first < whole.count; first += batch) {
    outer = part_of(whole, first, std::min(batch, whole.count - first));
    for_each_run(selection, most_cells, visit);
  }
}

void convert_numbers(const CfDecoding& decoding, const std::byte* numbers, std::int64_t count,
                     ElementType type, void* cells) {
  if (!decoding.changes_values()) {
    widen_cells(numbers, decoding.stored_type(), count, cells, type);
  } else if (type == ElementType::float32) {
    decoding.decode(numbers, count, static_cast<float*>(cells));
  } else {
    decoding.decode(numbers, count, static_cast<double*>(cells));
  }
}

}  // namespace

// One member of each kind is opened now, to learn its needs and refuse what cannot be decoded.
JoinedReader::JoinedReader(std::shared_ptr<const Members> members, ElementType type, bool decodes,
                           Selection wanted, std::int64_t most_cache_bytes)
    : members_(std::move(members)),
      type_(type),
      decodes_(decodes),
      wanted_(std::move(wanted)),
      // Threads work on two members at once as they pass from one to the next.
      most_cache_bytes_(most_cache_bytes / 2) {
  std::set<std::tuple<std::string_view, std::int64_t, std::int64_t>> kinds;
  std::int64_t wanted_members = 0;
  for (Selection left = wanted_; left.front().count > 0; ++wanted_members) {
    const Stretch stretch = first_stretch_of(left);
    const std::int64_t start = members_->is_stacked ? 0 : stretch.selection.front().start;
    if (kinds.emplace(members_->all[stretch.member].storage, start, stretch.count).second)
      member_cache_bytes_ =
          std::max(member_cache_bytes_, open(stretch.member).reader->cache_bytes());
    left.front() = part_of(left.front(), stretch.count, left.front().count - stretch.count);
  }
  // Each takes a few descriptors, and libhdf5 gives it caches of its own.
  constexpr std::int64_t few = 4;
  most_open_ =
      std::clamp<std::int64_t>(most_cache_bytes / std::max<std::int64_t>(member_cache_bytes_, 1), 1,
                               std::clamp<std::int64_t>(wanted_members, 1, few));
}

JoinedReader::Stretch JoinedReader::first_stretch_of(Selection selection) const {
  AxisRange& range = selection.front();
  const std::size_t index = members_->index_at(range.start);
  const Member& member = members_->all[index];
  range.start -= member.first;
  const std::int64_t room = range.step > 0 ? member.count - range.start : range.start + 1;
  const std::int64_t count = range.count =
      std::min(range.count, ceil_div(room, std::abs(range.step)));
  if (members_->is_stacked) selection.erase(selection.begin());
  return {index, count, std::move(selection)};
}

Selection JoinedReader::wanted_of(std::size_t member) const {
  Selection rest = wanted_;
  const std::int64_t before = places_before(rest.front(), members_->all[member].first);
  rest.front() = part_of(rest.front(), before, rest.front().count - before);
  return first_stretch_of(std::move(rest)).selection;
}

JoinedReader::OpenMember JoinedReader::open(std::size_t member) const {
  OpenMember opened{member, members_->open(member)};
  const Variable& variable = *opened.source.variable;
  // A chunk that the whole budget allows is not refused for the sake of a second member.
  const std::int64_t chunk_cells =
      std::min(product_of(variable.chunk), 2 * most_cache_bytes_ / size_of(*variable.type));
  opened.reader = variable.open_reader(
      wanted_of(member), std::max(most_cache_bytes_, chunk_cells * size_of(*variable.type)));
  if (scratch_) opened.reader->use_scratch(*scratch_, warn_);
  return opened;
}

std::shared_ptr<JoinedReader::OpenMember> JoinedReader::hold(std::size_t member) const {
  std::unique_lock lock(mutex_);
  const auto find = [&] { return std::ranges::find(open_, member, &OpenMember::index); };
  const auto find_idle = [&] { return std::ranges::find(open_, 0, &OpenMember::users); };
  released_.wait(lock, [&] {
    return find() != open_.end() || std::ssize(open_) < most_open_ || find_idle() != open_.end();
  });
  if (find() == open_.end()) {
    if (std::ssize(open_) == most_open_) {
      chunks_decoded_by_closed_ += find_idle()->reader->chunks_decoded();
      open_.erase(find_idle());
    }
    open_.push_back(open(member));
  }
  open_.splice(open_.end(), open_, find());
  ++open_.back().users;
  OpenMember* held = &open_.back();
  lock.unlock();
  return {held, [this](OpenMember* done) {
            const std::lock_guard releasing(mutex_);
            --done->users;
            released_.notify_all();
          }};
}

void JoinedReader::read_as(const Selection& selection, ElementType type, std::byte* cells) try {
  for (Selection left = selection; left.front().count > 0;) {
    const Stretch stretch = first_stretch_of(left);
    read_stretch(stretch, type, cells);
    cells += product_of(counts_of(stretch.selection)) * size_of(type);
    left.front() = part_of(left.front(), stretch.count, left.front().count - stretch.count);
  }
} catch (const UsageError& error) {
  // The member could be opened before, so this is no fault of the caller's.
  throw IoError(error.what());
}

void JoinedReader::read_stretch(const Stretch& stretch, ElementType type, std::byte* cells) const {
  const std::shared_ptr<OpenMember> held = hold(stretch.member);
  const Variable& variable = *held->source.variable;
  const CfDecoding as_stored({}, *variable.type);
  const CfDecoding& decoding = decodes_ ? members_->all[stretch.member].decoding : as_stored;
  if (type == variable.type && !decoding.changes_values())
    return read_cells(variable, *held->reader, stretch.selection, cells);
  std::vector<std::byte> numbers;
  const std::int64_t width = size_of(*variable.type);
  for_each_run(stretch.selection, 512 * kibibyte / width, [&](const Selection& run) {
    const std::int64_t count = product_of(counts_of(run));
    numbers.resize(static_cast<std::size_t>(count * width));
    read_cells(variable, *held->reader, run, numbers.data());
    convert_numbers(decoding, numbers.data(), count, type, cells);
    cells += count * size_of(type);
  });
}

// Members may differ in what their unwritten cells read as, so the answer is for one at a time.
bool JoinedReader::is_unwritten(const Selection& selection) const try {
  const Stretch stretch = first_stretch_of(selection);
  return stretch.count == selection.front().count &&
         hold(stretch.member)->reader->is_unwritten(stretch.selection);
} catch (const Error&) {
  return false;  // The read will report it.
}

void JoinedReader::use_scratch(const std::filesystem::path& folder, const Warn& warn) {
  scratch_ = folder;
  warn_ = once_each(warn);
}

std::int64_t JoinedReader::chunks_decoded() const {
  const std::lock_guard lock(mutex_);
  std::int64_t count = chunks_decoded_by_closed_;
  for (const OpenMember& member : open_) count += member.reader->chunks_decoded();
  return count;
}

}  // namespace chunkrun
