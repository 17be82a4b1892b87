#include "dataset/cell_copy.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace chunkrun {
namespace {

// Calls `work` with the size as a constant, so that the compiler can vectorise its loops.
template <class Work>
void with_size(std::int64_t cell_bytes, Work work) {
  switch (cell_bytes) {
    case 1: return work(std::integral_constant<std::int64_t, 1>{});
    case 2: return work(std::integral_constant<std::int64_t, 2>{});
    case 4: return work(std::integral_constant<std::int64_t, 4>{});
    default: return work(std::integral_constant<std::int64_t, 8>{});
  }
}

// Calls `visit` with the innermost axis and each pair of places at which a run along it starts.
template <class Visit>
void for_each_run(std::span<const CopyAxis> axes, std::int64_t from, std::int64_t to,
                  const Visit& visit) {
  if (axes.size() <= 1) return visit(axes.empty() ? CopyAxis{} : axes.front(), from, to);
  const CopyAxis outer = axes.front();
  for (std::int64_t i = 0; i < outer.count; ++i)
    for_each_run(axes.subspan(1), from + i * outer.from, to + i * outer.to, visit);
}

template <std::int64_t size>
void interleave(const std::byte* __restrict from, std::int64_t plane, CopyAxis run,
                std::byte* __restrict to) {
  if (run.from == 1 && run.to == 1) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      for (std::int64_t byte = 0; byte < size; ++byte) to[i * size + byte] = from[byte * plane + i];
    }
    return;
  }
  for (std::int64_t i = 0; i < run.count; ++i) {
    for (std::int64_t byte = 0; byte < size; ++byte)
      to[i * run.to * size + byte] = from[byte * plane + i * run.from];
  }
}

template <class Word, class Swap>
void swap_words(std::byte* cells, std::int64_t count, Swap swap) {
  for (std::byte* cell = cells; cell != cells + count * sizeof(Word); cell += sizeof(Word)) {
    Word word{};
    std::memcpy(&word, cell, sizeof word);
    word = swap(word);
    std::memcpy(cell, &word, sizeof word);
  }
}

}  // namespace

void add_axis(std::vector<CopyAxis>& axes, const CopyAxis& axis) {
  if (axis.count == 1) return;
  if (!axes.empty() && axes.back().from == axis.count * axis.from &&
      axes.back().to == axis.count * axis.to) {
    axes.back() = {axes.back().count * axis.count, axis.from, axis.to};
  } else {
    axes.push_back(axis);
  }
}

void copy_cells(std::span<const CopyAxis> axes, std::int64_t cell_bytes, const std::byte* from,
                std::byte* to) {
  with_size(cell_bytes, [&](auto size) {
    for_each_run(axes, 0, 0, [&](CopyAxis run, std::int64_t source, std::int64_t target) {
      const std::byte* in = from + source * size;
      std::byte* out = to + target * size;
      if (run.from == 1 && run.to == 1) {
        std::memcpy(out, in, static_cast<std::size_t>(run.count * size));
        return;
      }
      for (std::int64_t i = 0; i < run.count; ++i)
        std::memcpy(out + i * run.to * size, in + i * run.from * size, size);
    });
  });
}

void copy_shuffled_cells(std::span<const CopyAxis> axes, std::int64_t cell_bytes,
                         const std::byte* from, std::int64_t plane, std::byte* to) {
  with_size(cell_bytes, [&](auto size) {
    for_each_run(axes, 0, 0, [&](CopyAxis run, std::int64_t source, std::int64_t target) {
      interleave<decltype(size)::value>(from + source, plane, run, to + target * size);
    });
  });
}

void fill_cells(std::vector<CopyAxis> axes, std::int64_t cell_bytes, std::uint64_t bits,
                std::byte* cells) {
  for (CopyAxis& axis : axes) axis.from = 0;
  copy_cells(axes, cell_bytes, reinterpret_cast<const std::byte*>(&bits), cells);
}

void swap_byte_order(std::byte* cells, std::int64_t count, std::int64_t cell_bytes) {
  if (cell_bytes == 2)
    swap_words<std::uint16_t>(cells, count, [](auto word) { return __builtin_bswap16(word); });
  if (cell_bytes == 4)
    swap_words<std::uint32_t>(cells, count, [](auto word) { return __builtin_bswap32(word); });
  if (cell_bytes == 8)
    swap_words<std::uint64_t>(cells, count, [](auto word) { return __builtin_bswap64(word); });
}

void reverse_axis(std::byte* cells, const Sides& sides, std::size_t axis, std::int64_t cell_bytes) {
  const std::int64_t count = sides[axis];
  const std::int64_t item = strides_of(sides)[axis] * cell_bytes;
  const std::byte* end = cells + product_of(sides) * cell_bytes;
  const auto reverse_lines = [&](auto bytes) {
    for (std::byte* line = cells; line != end; line += count * bytes) {
      for (std::int64_t i = 0; i < count / 2; ++i)
        std::swap_ranges(line + i * bytes, line + (i + 1) * bytes, line + (count - 1 - i) * bytes);
    }
  };
  if (item == cell_bytes) return with_size(cell_bytes, reverse_lines);
  reverse_lines(item);
}

}  // namespace chunkrun
