#include "chunks/cell_file.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/units.hpp>
#include <system_error>

#include "dataset/input_file.hpp"

namespace chunkrun {
namespace {

// Small enough to stay in the processor's cache, and for the allocator to reuse.
constexpr std::int64_t buffer_bytes = 120 * kibibyte;
// Reading through a gap this wide takes about as long as another system call.
constexpr std::int64_t widest_gap = 2 * kibibyte;
// Shorter rows cost the system more than a second copy does.
constexpr std::int64_t shortest_scattered_row = 512;

// The cells from the first that is read to the last.
std::int64_t extent_of(std::span<const CopyAxis> axes) {
  std::int64_t extent = 1;
  for (const CopyAxis& axis : axes) extent += (axis.count - 1) * axis.from;
  return extent;
}

}  // namespace

void CellFile::read_bytes(std::int64_t offset, std::int64_t count, std::byte* to) const {
  const int code = move_all(pread, file_, to, count, offset);
  if (code == end_of_file) throw ReadFailure("the file ends before them");
  if (code != 0) throw ReadFailure(std::generic_category().message(code));
}

// Rows that follow one another in the file go straight to their places.
void CellFile::read_rows(CopyAxis rows, std::int64_t row_bytes, std::int64_t offset,
                         std::byte* to) const {
  std::array<iovec, 512> places{};
  for (std::int64_t row = 0; row < rows.count;) {
    const std::int64_t count = std::min(std::ssize(places), rows.count - row);
    const auto place_of = [&](std::int64_t index) { return to + index * rows.to * cell_bytes_; };
    for (std::int64_t i = 0; i < count; ++i)
      places[static_cast<std::size_t>(i)] = {place_of(row + i),
                                             static_cast<std::size_t>(row_bytes)};
    const ssize_t moved =
        preadv(file_.get(), places.data(), static_cast<int>(count), offset + row * row_bytes);
    if (moved < 0 && errno != EINTR) throw ReadFailure(std::generic_category().message(errno));
    if (moved >= row_bytes) {
      row += moved / row_bytes;
    } else {
      read_bytes(offset + row * row_bytes, row_bytes, place_of(row));
      ++row;
    }
  }
}

void CellFile::read(std::span<const CopyAxis> axes, std::int64_t offset, std::byte* to) const {
  std::vector<std::byte> buffer;
  read(axes, offset, to, buffer);
}

void CellFile::read(std::span<const CopyAxis> axes, std::int64_t offset, std::byte* to,
                    std::vector<std::byte>& buffer) const {
  const CopyAxis outer = axes.empty() ? CopyAxis{} : axes.front();
  if (axes.size() <= 1 && outer.from == 1 && outer.to == 1)
    return read_bytes(offset, outer.count * cell_bytes_, to);
  const std::span<const CopyAxis> inner = axes.subspan(1);
  const std::int64_t pitch = outer.from * cell_bytes_;
  if (inner.size() == 1 && inner[0].from == 1 && inner[0].to == 1 && inner[0].count == outer.from &&
      pitch >= shortest_scattered_row)
    return read_rows(outer, pitch, offset, to);
  const std::int64_t batch = buffer_bytes / pitch;
  if (batch < 2 || pitch - extent_of(inner) * cell_bytes_ > widest_gap) {
    for (std::int64_t i = 0; i < outer.count; ++i)
      read(inner, offset + i * pitch, to + i * outer.to * cell_bytes_, buffer);
    return;
  }
  std::vector<CopyAxis> part(axes.begin(), axes.end());
  for (std::int64_t first = 0; first < outer.count; first += batch) {
    part.front().count = std::min(batch, outer.count - first);
    const std::int64_t bytes = extent_of(part) * cell_bytes_;
    if (std::ssize(buffer) < bytes) buffer.resize(static_cast<std::size_t>(bytes));
    read_bytes(offset + first * pitch, bytes, buffer.data());
    copy_cells(part, cell_bytes_, buffer.data(), to + first * outer.to * cell_bytes_);
  }
}

}  // namespace chunkrun
