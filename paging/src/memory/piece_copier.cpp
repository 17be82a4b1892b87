#include "memory/piece_copier.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <paging_kernels.hpp>

namespace chunkrun {
namespace {

// OpenCL promises room for 1024 bytes of arguments.
constexpr std::ptrdiff_t pieces_in_launch = 28;
constexpr std::int64_t gpu_lanes = 128;
// Wide pieces are cut across too, or a few of them would leave most of a GPU idle.
constexpr std::int64_t words_in_group = 2048;

constexpr std::int64_t rows_in_group(bool is_cpu) {
  return is_cpu ? 32 : 8;
}

std::string kernel_source(bool is_cpu) {
  std::string source = fmt::format(
      "#define WIDTH {}\n#define ROWS {}\n#define COLUMNS {}\n#define FOR_EACH_PIECE(X)",
      is_cpu ? 16 : 1, rows_in_group(is_cpu), words_in_group);
  for (std::ptrdiff_t i = 0; i < pieces_in_launch; ++i) source += fmt::format(" X({})", i);
  return fmt::format("{}\n{}", source, embedded_text(paging_kernels, "copy_pieces"));
}

cl_ulong4 as_argument(const PieceCopy& copy) {
  const auto words = [](std::int64_t bytes) { return static_cast<cl_ulong>(bytes / 4); };
  return {{copy.from.memory == nullptr ? copy.pattern : words(copy.from.offset),
           words(copy.to.offset), words(copy.from_pitch) << 32 | words(copy.to_pitch),
           static_cast<cl_ulong>(copy.rows) << 32 | words(copy.row_bytes)}};
}

auto memories(const PieceCopy& copy) {
  return std::pair(reinterpret_cast<std::uintptr_t>(copy.from.memory),
                   reinterpret_cast<std::uintptr_t>(copy.to.memory));
}

}  // namespace

PieceCopier::PieceCopier(Context& context, std::size_t device)
    : device_(device),
      is_cpu_(context.device().kind == DeviceKind::cpu),
      kernel_(context.make_kernel(kernel_source(is_cpu_), "", "copy_pieces")) {}

void PieceCopier::enqueue(cl_command_queue queue, std::vector<PieceCopy> copies) {
  const auto by_memories = [](const PieceCopy& a, const PieceCopy& b) {
    return memories(a) < memories(b);
  };
  std::stable_sort(copies.begin(), copies.end(), by_memories);
  for (auto first = copies.begin(); first != copies.end();) {
    const std::ptrdiff_t count = std::min(
        pieces_in_launch, std::upper_bound(first, copies.end(), *first, by_memories) - first);
    cl::Arguments arguments(kernel_.get());
    arguments.add(first->from.memory == nullptr ? nullptr : first->from.buffer_on(device_));
    arguments.add(first->to.buffer_on(device_));
    std::int64_t most_rows = 0;
    std::int64_t most_words = 0;
    for (std::ptrdiff_t i = 0; i < pieces_in_launch; ++i) {
      arguments.add(i < count ? as_argument(first[i]) : cl_ulong4{});
      if (i >= count) continue;
      most_rows = std::max(most_rows, first[i].rows);
      most_words = std::max(most_words, first[i].row_bytes / 4);
    }
    const std::int64_t groups_across = ceil_div(most_words, words_in_group);
    arguments.add(static_cast<cl_uint>(groups_across));
    cl::launch(queue, kernel_.get(),
               {ceil_div(most_rows, rows_in_group(is_cpu_)) * groups_across, count},
               {is_cpu_ ? 1 : gpu_lanes, 1});
    first += count;
  }
}

}  // namespace chunkrun
