#include <chunkrun/api/compare.hpp>
#include <cmath>
#include <limits>
#include <mutex>

#include "datasets/read_inputs.hpp"
#include "inspection/block_scan.hpp"

namespace chunkrun {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64);

struct ComparedGrid {
  // float32 or float64.
  std::shared_ptr<TileSource> values;
  // The stored numbers, if they are 64-bit integers, which `values` may have rounded.
  std::shared_ptr<TileSource> integers;
};

void keep_larger(std::optional<CellPair>& kept, const std::optional<CellPair>& pair) {
  if (!pair) return;
  if (!kept || pair->difference > kept->difference ||
      (pair->difference == kept->difference && pair->index < kept->index))
    kept = pair;
}

void merge(Comparison& total, const Comparison& part) {
  total.differing += part.differing;
  total.missing_in_one += part.missing_in_one;
  keep_larger(total.first_missing, part.first_missing);
  keep_larger(total.largest, part.largest);
  keep_larger(total.largest_tolerated, part.largest_tolerated);
}

template <class Cell>
Cell cell_at(const BlockCells& block, std::int64_t index) {
  return static_cast<const Cell*>(block.cells)[block.is_uniform ? 0 : index];
}

// One grid's part of a block.
template <class Real>
struct Side {
  BlockCells values;
  std::optional<BlockCells> integers;
  bool is_signed = false;

  bool is_uniform() const { return values.is_uniform && (!integers || integers->is_uniform); }

  // A stored integer is the value unless it is missing or packed, and then the two disagree.
  template <class Wide>
  Wide at(std::int64_t index) const {
    const Real value = cell_at<Real>(values, index);
    if (!integers) return value;
    const Wide exact = is_signed ? static_cast<Wide>(cell_at<std::int64_t>(*integers, index))
                                 : static_cast<Wide>(cell_at<std::uint64_t>(*integers, index));
    return static_cast<Real>(exact) == value ? exact : value;
  }
};

// Each call for a block must have a higher index than the last.
template <class Wide>
void add_cells(Wide a, Wide b, std::int64_t index, std::int64_t copies, Tolerance tolerance,
               Comparison& result) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return;
  if (std::isnan(a) || std::isnan(b)) {
    result.differing += copies;
    result.missing_in_one += copies;
    if (!result.first_missing) result.first_missing = {index, a, b};
    return;
  }
  const Wide difference = std::abs(a - b);
  const bool is_tolerated = std::isfinite(a) && std::isfinite(b) &&
                            difference <= tolerance.absolute + tolerance.relative * std::abs(b);
  if (!is_tolerated) result.differing += copies;
  std::optional<CellPair>& largest = is_tolerated ? result.largest_tolerated : result.largest;
  if (!largest || difference > largest->difference) largest = {index, a, b, difference};
}

template <class Wide, class Real>
Comparison compare_block(const Side<Real>& a, const Side<Real>& b, const Box& block,
                         std::int64_t grid_cols, Tolerance tolerance) {
  Comparison result;
  const bool is_uniform = a.is_uniform() && b.is_uniform();
  const Shape visited = is_uniform ? Shape{1, 1} : block.shape();
  const std::int64_t copies = is_uniform ? block.cells() : 1;
  for (std::int64_t row = 0; row < visited.rows; ++row) {
    const std::int64_t first = block.offset(grid_cols) + row * grid_cols;
    for (std::int64_t col = 0; col < visited.cols; ++col) {
      const std::int64_t index = row * visited.cols + col;
      add_cells(a.template at<Wide>(index), b.template at<Wide>(index), first + col, copies,
                tolerance, result);
    }
  }
  return result;
}

template <class Wide, class Real>
Comparison compare_as(const ComparedGrid& a, const ComparedGrid& b, Tolerance tolerance,
                      const ScanOptions& scan) {
  std::vector<std::shared_ptr<TileSource>> sources{a.values, b.values};
  if (a.integers) sources.push_back(a.integers);
  if (b.integers) sources.push_back(b.integers);
  const auto side = [](const ComparedGrid& grid, const BlockCells& values,
                       const BlockCells& integers) {
    if (!grid.integers) return Side<Real>{values};
    return Side<Real>{values, integers, grid.integers->type() == ElementType::int64};
  };
  Comparison total;
  std::mutex mutex;
  scan_blocks(sources, scan, [&](const Box& block, const std::vector<BlockCells>& read) {
    const Comparison part = compare_block<Wide>(side(a, read[0], read[a.integers ? 2 : 0]),
                                                side(b, read[1], read.back()), block,
                                                a.values->shape().cols, tolerance);
    const std::scoped_lock lock(mutex);
    merge(total, part);
  });
  return total;
}

// Each input has a part, and so does a second view of its 64-bit integers.
constexpr std::int64_t cache_parts = 2;

ComparedGrid compared(const ReadInputs& read, std::size_t index, ReadOptions options) {
  const InputDataset& input = read.inputs[index];
  const ElementType stored = input.stored_type();
  if ((stored != ElementType::int64 && stored != ElementType::uint64) ||
      read.type != ElementType::float64)
    return {input.stacked_source(read.type)};
  options.raw = true;
  options.on_warning = nullptr;
  return {input.stacked_source(read.type),
          (input.is_encoded() ? ReadInputs(read.specs, options, cache_parts).inputs[index] : input)
              .stacked_source(stored)};
}

}  // namespace

DatasetComparison compare(const DatasetSpec& a, const DatasetSpec& b, Tolerance tolerance,
                          const ReadOptions& options) {
  const ReadInputs read({a, b}, options, cache_parts);
  DatasetComparison result{read.infos[0], read.infos[1]};
  if (result.a.sides != result.b.sides) return result;
  const Shape a_chunk = read.inputs[0].chunk_shape();
  const Shape b_chunk = read.inputs[1].chunk_shape();
  const ScanOptions scan{
      options.host_memory,
      {std::max(a_chunk.rows, b_chunk.rows), std::max(a_chunk.cols, b_chunk.cols)},
      options.stop};
  const ComparedGrid first = compared(read, 0, options);
  const ComparedGrid second = compared(read, 1, options);
  if (first.integers || second.integers) {
    result.cells = compare_as<long double, double>(first, second, tolerance, scan);
  } else if (read.type == ElementType::float32) {
    result.cells = compare_as<double, float>(first, second, tolerance, scan);
  } else {
    result.cells = compare_as<double, double>(first, second, tolerance, scan);
  }
  return result;
}

}  // namespace chunkrun
