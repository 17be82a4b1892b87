#include "chunks/cell_file.hpp"

#include <fcntl.h>
#include <unistd.h>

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

// The cells from the first that is read to the last.
std::int64_t extent_of(std::span<const CopyAxis> axes) {
  std::int64_t extent = 1;
  for (const CopyAxis& axis : axes) extent += (axis.count - 1) * axis.from;
  return extent;
}

}  // namespace

CellFile::CellFile(int descriptor, std::int64_t cell_bytes)
    : file_(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)), cell_bytes_(cell_bytes) {
  if (file_.get() < 0) throw IoError("cannot read an input: " + describe_errno(errno) + ".");
}

void CellFile::read_bytes(std::int64_t offset, std::int64_t count, std::byte* to) const {
  const int code = move_all(pread, file_, to, count, offset);
  if (code == end_of_file) throw ReadFailure("the file ends before them");
  if (code != 0) throw ReadFailure(std::generic_category().message(code));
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
