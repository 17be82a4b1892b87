#include "coarsening/stage.hpp"

#include <fmt/format.h>

namespace chunkrun::algorithms {
namespace {

constexpr const char* source = R"(
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// The first and the end of a part's cells. `cuts` is a Cuts.
long2 cells_of(long part, long4 cuts) {
  const long block = cuts.z == 1 ? part : part / cuts.z;
  const long first = block * cuts.y + (part - block * cuts.z) * cuts.w;
  return (long2)(first, min(first + cuts.w, min((block + 1) * cuts.y, cuts.x)));
}

// A box is its top, left, rows and columns. Each work-item makes one cell. A least value is the
// greatest with `sign` -1.
kernel void fold_parts(global const CELL* cells, long cells_at, global const CELL* counts,
                       long counts_at, long4 from, global RESULT* results, long results_at,
                       global RESULT* new_counts, long new_counts_at, long4 to, long4 row_cuts,
                       long4 col_cuts, int is_last, int is_mean, float sign, RESULT limit,
                       global ulong* words, long word_at) {
  const long place = get_global_id(0);
  if (place >= to.z * to.w) return;
  const long row = place / to.w;
  const long2 rows = cells_of(to.x + row, row_cuts) - from.x;
  const long2 cols = cells_of(to.y + place - row * to.w, col_cuts) - from.y;
  const int width = cols.y - cols.x;
  RESULT result = ADDS ? 0 : NAN;
  long count = 0;
  bool is_large = false;
  for (long first = rows.x * from.w + cols.x; first < rows.y * from.w; first += from.w) {
    global const CELL* const line = cells + cells_at + first;
#if ADDS
    // Each row is added alone, so that the processor can overlap them.
    RESULT sum = 0;
    for (int i = 0; i < width; ++i) {
      // A partial sum that is NaN is not missing: it has met both infinities.
      const bool is_there = HAS_COUNTS || line[i] == line[i];
      sum += is_there ? line[i] : 0;
      count += HAS_COUNTS ? (long)counts[counts_at + first + i] : is_there;
      // Whole numbers that a float holds are far below the limit.
      if (sizeof(CELL) == 8) is_large |= (fabs(sum) >= limit) | (fabs(line[i]) >= limit);
    }
    result += sum;
    is_large |= fabs(result) >= limit;
#else
    for (int i = 0; i < width; ++i)
      result = (result != result) | (sign * line[i] > result) ? sign * line[i] : result;
#endif
  }
#if ADDS
  if (!is_last) {
    new_counts[new_counts_at + place] = count;
  } else {
    result = count == 0 ? NAN : is_mean ? result / count : result;
  }
#else
  result *= sign;
  is_large = is_last && fabs(result) >= limit;
#endif
  results[results_at + place] = result;
  if (is_large) words[word_at] = 1;
}
)";

const char* in_opencl(ElementType real) {
  return real == ElementType::float32 ? "float" : "double";
}

cl_long4 packed(const Box& box) {
  return {{box.top, box.left, box.rows(), box.cols()}};
}

cl_long4 packed(const Cuts& cuts) {
  return {{cuts.side, cuts.block, cuts.parts, cuts.length}};
}

}  // namespace

MapKernel Stage::compile(Context& context) const {
  require_support(context.device(), {new_type()});
  const std::string options =
      fmt::format("-DCELL={} -DRESULT={} -DADDS={:d} -DHAS_COUNTS={:d}", in_opencl(type),
                  in_opencl(new_type()), adds(), adds() && !is_first);
  const auto kernel =
      std::make_shared<cl::Kernel>(context.make_kernel(source, options, "fold_parts"));
  return [*this, kernel, &context](cl_command_queue queue, const MapLaunch& launch) {
    cl::Arguments arguments(kernel->get());
    // Without counts, the first grid stands in for the second.
    for (const std::vector<MappedCells>* grids : {&launch.reads, &launch.writes}) {
      arguments.add(grids->front().buffer).add(grids->front().offset);
      arguments.add(grids->back().buffer).add(grids->back().offset);
      arguments.add(packed(grids->front().box));
    }
    arguments.add(packed(rows)).add(packed(cols));
    arguments.add(cl_int{is_last()}).add(cl_int{with == BlockFold::mean});
    arguments.add(with == BlockFold::min ? -1.0F : 1.0F);
    if (new_type() == ElementType::float32) {
      arguments.add(static_cast<float>(limit));
    } else {
      arguments.add(limit);
    }
    arguments.add(launch.work).add(launch.first_word);
    constexpr std::int64_t group = 64;
    context.launch(queue, kernel->get(), {ceil_div(launch.writes.front().box.cells(), group), 1},
                   {group, 1});
  };
}

}  // namespace chunkrun::algorithms
