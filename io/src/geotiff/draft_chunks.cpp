#include "geotiff/draft_chunks.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <chunkrun/core/geometry.hpp>
#include <chunkrun/core/units.hpp>
#include <utility>

#include "chunks/chunk_encoder.hpp"
#include "dataset/cell_copy.hpp"
#include "files/drafts.hpp"

namespace chunkrun {

Descriptor ChunkHeap::open_draft() {
  Descriptor draft(open(file_.draft().c_str(), O_RDWR | O_CLOEXEC));
  struct stat status {};
  require_written(draft.get() < 0 || fstat(draft.get(), &status) != 0 ? errno : 0, file_.target());
  if (!end_) end_ = status.st_size;
  return draft;
}

std::int64_t ChunkHeap::reserve(std::int64_t size) {
  const std::lock_guard lock(mutex_);
  if (!end_) open_draft();
  return std::exchange(end_, end_.value() + size).value();
}

void ChunkHeap::write(std::int64_t offset, std::span<const std::byte> bytes) {
  std::unique_lock lock(mutex_);
  // A BulkWriter takes all the room before what it writes, which a sparse grid must not.
  constexpr std::int64_t slack = 128 * mebibyte;
  bytes_written_ += std::ssize(bytes);
  if (rests_ || offset > 2 * bytes_written_ + slack) {
    const Descriptor draft = open_draft();
    lock.unlock();
    return require_written(move_all(pwrite, draft, bytes.data(), std::ssize(bytes), offset),
                           file_.target());
  }
  if (!writer_) writer_ = std::make_shared<BulkWriter>(open_draft(), file_.draft_path());
  const std::shared_ptr<BulkWriter> writer = writer_;
  lock.unlock();
  require_written(writer->write(offset, bytes), file_.target());
}

void ChunkHeap::read(std::int64_t offset, std::span<std::byte> bytes) {
  std::unique_lock lock(mutex_);
  const auto reader = reader_ ? reader_ : std::make_shared<const Descriptor>(open_draft());
  if (!rests_) reader_ = reader;
  lock.unlock();
  require_written(move_all(pread, *reader, bytes.data(), std::ssize(bytes), offset),
                  file_.target());
}

void ChunkHeap::settle() {
  const std::lock_guard lock(mutex_);
  if (const auto writer = std::exchange(writer_, nullptr))
    require_written(writer->trim(end_.value()), file_.target());
}

std::string ChunkHeap::leave_draft() {
  settle();
  const std::lock_guard lock(mutex_);
  reader_ = std::make_shared<const Descriptor>(open_draft());
  const char* const name = file_.draft_path().c_str();
  struct stat status {};
  require_written(fstat(reader_->get(), &status) != 0 || unlink(name) != 0 ? errno : 0,
                  file_.target());
  const Descriptor empty(open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  require_written(empty.get() < 0 ? errno : 0, file_.target());
  // Not every file system has permissions.
  fchmod(empty.get(), status.st_mode & 0777);
  return fmt::format("/proc/self/fd/{}", reader_->get());
}

void ChunkHeap::release() {
  settle();
  const std::lock_guard lock(mutex_);
  reader_.reset();
}

HeapedArray::HeapedArray(ChunkHeap& heap, ArrayLayout layout, ChunkFilters filters,
                         std::vector<std::int64_t> tile_offsets)
    : heap_(heap),
      layout_(std::move(layout)),
      strides_(strides_of(chunk_counts())),
      filters_(std::move(filters)),
      tile_offsets_(std::move(tile_offsets)),
      outer_axes_(layout_.growing_axis.value_or(0)) {}

Sides HeapedArray::chunk_counts() const {
  Sides counts;
  for (std::size_t axis = 0; axis < layout_.sides.size(); ++axis)
    counts.push_back(ceil_div(layout_.sides[axis], layout_.chunk[axis]));
  return counts;
}

std::int64_t HeapedArray::chunk_count() const {
  return product_of(chunk_counts());
}

std::size_t HeapedArray::number_of(const Sides& origin) const {
  std::int64_t number = 0;
  for (std::size_t axis = outer_axes_; axis < origin.size(); ++axis)
    number += origin[axis] / layout_.chunk[axis] * strides_[axis];
  return static_cast<std::size_t>(number);
}

HeapedArray::Place HeapedArray::place_of(const Sides& origin) {
  const std::lock_guard lock(mutex_);
  const std::vector<Place>& places = places_[Sides(origin.data(), origin.data() + outer_axes_)];
  const std::size_t number = number_of(origin);
  return number < places.size() ? places[number] : Place{};
}

void HeapedArray::put(const Sides& origin, std::span<const std::byte> bytes) {
  const std::size_t number = number_of(origin);
  Place place = place_of(origin);
  if (is_laid_out()) {
    place.offset = tile_offsets_.at(number);
  } else if (place.size < std::ssize(bytes)) {
    place.offset = heap_.reserve(std::ssize(bytes));
  }
  place.size = std::ssize(bytes);
  heap_.write(place.offset, bytes);
  const std::lock_guard lock(mutex_);
  std::vector<Place>& places = places_[Sides(origin.data(), origin.data() + outer_axes_)];
  places.resize(std::max(places.size(), number + 1));
  places[number] = place;
}

bool HeapedArray::has(const Sides& origin) {
  return place_of(origin).size > 0;
}

bool HeapedArray::get(const Sides& origin, std::vector<std::byte>& bytes) {
  const Place place = place_of(origin);
  if (place.size == 0) return false;
  bytes.resize(static_cast<std::size_t>(place.size));
  heap_.read(place.offset, bytes);
  return true;
}

bool HeapedArray::get_cells(const Sides& origin, std::vector<std::byte>& cells) {
  if (filters_.empty()) return get(origin, cells);
  std::vector<std::byte> encoded;
  if (!get(origin, encoded)) return false;
  cells.resize(static_cast<std::size_t>(product_of(layout_.chunk) * size_of(layout_.type)));
  ChunkEncoder::decode(encoded, filters_, cells);
  return true;
}

std::vector<std::byte> HeapedArray::background_cells() const {
  const std::int64_t count = product_of(layout_.chunk);
  std::vector<std::byte> cells(static_cast<std::size_t>(count * size_of(layout_.type)));
  fill_cells({{count}}, size_of(layout_.type), layout_.background, cells.data());
  return cells;
}

void HeapedArray::for_each_chunk(const std::function<void(const Sides&)>& visit) const {
  if (chunk_count() == 0) return;
  const Sides counts = chunk_counts();
  Sides index(counts.size());
  Sides origin(counts.size());
  do {
    for (std::size_t axis = 0; axis < index.size(); ++axis)
      origin[axis] = index[axis] * layout_.chunk[axis];
    visit(origin);
  } while (advance(index, counts));
}

}  // namespace chunkrun
