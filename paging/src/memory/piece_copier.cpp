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

std::string conversion_definitions(ElementType from, ElementType to) {
  constexpr std::array names{"char", "uchar", "short", "ushort", "int",   "uint",
                             "long", "ulong", "half",  "float",  "double"};
  return fmt::format(
      "#define FROM {}\n#define TO {}\n#define FROM_HALF {:d}\n#define TO_HALF {:d}\n",
      names.at(static_cast<std::size_t>(from)), names.at(static_cast<std::size_t>(to)),
      from == ElementType::float16, to == ElementType::float16);
}

// The kernel counts in cells if it converts, and otherwise in words.
std::int64_t unit_of(const PieceCopy& copy, ElementType type) {
  return copy.from_type == copy.to_type ? 4 : size_of(type);
}

cl_ulong4 as_argument(const PieceCopy& copy) {
  const auto from = [&](std::int64_t bytes) {
    return static_cast<cl_ulong>(bytes / unit_of(copy, copy.from_type));
  };
  const auto to = [&](std::int64_t bytes) {
    return static_cast<cl_ulong>(bytes / unit_of(copy, copy.to_type));
  };
  return {{copy.from.memory == nullptr ? copy.pattern : from(copy.from.offset), to(copy.to.offset),
           from(copy.from_pitch) << 32 | to(copy.to_pitch),
           static_cast<cl_ulong>(copy.rows) << 32 | to(copy.row_bytes)}};
}

// Pieces can share a launch if these are equal.
auto kind_of(const PieceCopy& copy) {
  return std::tuple(reinterpret_cast<std::uintptr_t>(copy.from.memory),
                    reinterpret_cast<std::uintptr_t>(copy.to.memory), copy.from_type, copy.to_type);
}

// Rows without gaps on both sides are one run, which is cut into rows of a better length.
void add_recut(PieceCopy copy, std::vector<PieceCopy>& copies) {
  const std::int64_t from_unit = unit_of(copy, copy.from_type);
  const std::int64_t to_unit = unit_of(copy, copy.to_type);
  const std::int64_t length = copy.row_bytes / to_unit;
  const bool is_fill = copy.from.memory == nullptr;
  const bool is_run = copy.rows == 1 || (copy.to_pitch == copy.row_bytes &&
                                         (is_fill || copy.from_pitch == length * from_unit));
  if (!is_run || length * copy.rows < words_in_group) return copies.push_back(copy);
  const std::int64_t all = length * copy.rows;
  constexpr std::int64_t row = words_in_group / 2;
  copy.rows = all / row;
  copy.from_pitch = is_fill ? 0 : row * from_unit;
  copy.to_pitch = copy.row_bytes = row * to_unit;
  copies.push_back(copy);
  if (all % row == 0) return;
  copy.from.offset += copy.rows * copy.from_pitch;
  copy.to.offset += copy.rows * copy.to_pitch;
  copy.rows = 1;
  copy.row_bytes = all % row * to_unit;
  copies.push_back(copy);
}

}  // namespace

PieceCopier::PieceCopier(Context& context, std::size_t device)
    : context_(context),
      device_(device),
      is_cpu_(context.device().kind == DeviceKind::cpu),
      plain_(context.make_kernel(kernel_source(is_cpu_), "", "copy_pieces")) {}

cl_kernel PieceCopier::kernel_for(ElementType from, ElementType to) {
  if (from == to) return plain_.get();
  cl::Kernel& kernel = converting_[{from, to}];
  if (!kernel)
    kernel = context_.make_kernel(conversion_definitions(from, to) + kernel_source(is_cpu_), "",
                                  "copy_pieces");
  return kernel.get();
}

void PieceCopier::enqueue(cl_command_queue queue, const std::vector<PieceCopy>& given) {
  std::vector<PieceCopy> copies;
  for (const PieceCopy& copy : given) add_recut(copy, copies);
  const auto by_kind = [](const PieceCopy& a, const PieceCopy& b) {
    return kind_of(a) < kind_of(b);
  };
  std::stable_sort(copies.begin(), copies.end(), by_kind);
  for (auto first = copies.begin(); first != copies.end();) {
    const std::ptrdiff_t count =
        std::min(pieces_in_launch, std::upper_bound(first, copies.end(), *first, by_kind) - first);
    cl_kernel kernel = kernel_for(first->from_type, first->to_type);
    cl::Arguments arguments(kernel);
    arguments.add(first->from.memory == nullptr ? nullptr : first->from.buffer_on(device_));
    arguments.add(first->to.buffer_on(device_));
    std::int64_t most_rows = 0;
    std::int64_t most_words = 0;
    for (std::ptrdiff_t i = 0; i < pieces_in_launch; ++i) {
      arguments.add(i < count ? as_argument(first[i]) : cl_ulong4{});
      if (i >= count) continue;
      most_rows = std::max(most_rows, first[i].rows);
      most_words = std::max(most_words, first[i].row_bytes / unit_of(*first, first->to_type));
    }
    const std::int64_t groups_across = ceil_div(most_words, words_in_group);
    arguments.add(static_cast<cl_uint>(groups_across));
    context_.launch(queue, kernel,
                    {ceil_div(most_rows, rows_in_group(is_cpu_)) * groups_across, count},
                    {is_cpu_ ? 1 : gpu_lanes, 1});
    first += count;
  }
}

}  // namespace chunkrun
