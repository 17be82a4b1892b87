#include "multigrid/direct.hpp"

#include <cmath>
#include <numeric>

namespace chunkrun::algorithms {
namespace {

// In four sums, so that the additions need not wait for one another.
double dot(const double* a, const double* b, std::size_t first, std::size_t end) {
  std::array<double, 4> sums{};
  for (; first + sums.size() <= end; first += sums.size()) {
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += a[first + k] * b[first + k];
  }
  for (; first < end; ++first) sums[0] += a[first] * b[first];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Calls `visit(row, col, other_row, other_col, link)` for each link that is not 0.
template <class Visit>
void for_links(Shape shape, std::span<const float> plain, Visit visit) {
  const float* link = plain.data();
  for (std::int64_t row = 0; row < shape.rows; ++row, link += shape.cols) {
    // Links past an edge are 0 unless it wraps.
    const std::int64_t below = (row + 1) % shape.rows;
    for (std::int64_t plane = 0; plane < plain_planes - 1; ++plane) {
      for (std::int64_t col = 0; col < shape.cols; ++col, ++link) {
        const std::int64_t right = (col + 1) % shape.cols;
        if (*link != 0)
          visit(row, plane == 3 ? right : col, plane == 0 ? row : below,
                plane % 2 == 0 ? right : col, *link);
      }
    }
  }
}

}  // namespace

// The band is twice the shorter side if that wraps, and if the longer wraps its last rows are full.
std::int64_t DirectSolver::bytes_for(std::int64_t cells) {
  const auto side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(cells))) + 1;
  return 8 * cells * (2 * side + 16);
}

std::size_t DirectSolver::number_of(std::int64_t row, std::int64_t col) const {
  return static_cast<std::size_t>(shape_.cols <= shape_.rows ? row * shape_.cols + col
                                                             : col * shape_.rows + row);
}

DirectSolver::DirectSolver(Shape shape, std::span<const float> plain)
    : shape_(shape), firsts_(static_cast<std::size_t>(shape.cells())), ends_(firsts_.size()) {
  const auto for_pairs = [&](const auto& visit) {
    for_links(shape, plain,
              [&](std::int64_t row, std::int64_t col, std::int64_t to_row, std::int64_t to_col,
                  double link) {
                const std::size_t one = number_of(row, col);
                const std::size_t other = number_of(to_row, to_col);
                if (one != other) visit(std::max(one, other), std::min(one, other), link);
              });
  };
  std::iota(firsts_.begin(), firsts_.end(), 0);
  for_pairs([&](std::size_t late, std::size_t early, double /*link*/) {
    firsts_[late] = std::min(firsts_[late], early);
  });
  std::size_t end = 0;
  for (std::size_t i = 0; i < ends_.size(); ++i) ends_[i] = end += i + 1 - firsts_[i];
  factor_.resize(end);
  for_pairs([&](std::size_t late, std::size_t early, double link) {
    row_of(late)[early] -= link;
    row_of(late)[late] += link;
    row_of(early)[early] += link;
  });
  for (std::int64_t row = 0; row < shape.rows; ++row) {
    const float* const leaks = plain.data() + ((row + 1) * plain_planes - 1) * shape.cols;
    for (std::int64_t col = 0; col < shape.cols; ++col)
      row_of(number_of(row, col))[number_of(row, col)] += leaks[col];
  }
  factorise();
}

void DirectSolver::factorise() {
  for (std::size_t i = 0; i < firsts_.size(); ++i) {
    double* const own = row_of(i);
    for (std::size_t k = firsts_[i]; k < i; ++k)
      own[k] = (own[k] - dot(own, row_of(k), std::max(firsts_[i], firsts_[k]), k)) * row_of(k)[k];
    const double pivot = own[i] - dot(own, own, firsts_[i], i);
    own[i] = pivot > 1e-12 * own[i] ? 1 / std::sqrt(pivot) : 0;
  }
}

void DirectSolver::solve(std::span<float> cells) const {
  std::vector<double> values(cells.size());
  const auto for_cells = [&](const auto& visit) {
    float* cell = cells.data();
    for (std::int64_t row = 0; row < shape_.rows; ++row) {
      for (std::int64_t col = 0; col < shape_.cols; ++col)
        visit(*cell++, values[number_of(row, col)]);
    }
  };
  for_cells([](float cell, double& value) { value = cell; });
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = (values[i] - dot(row_of(i), values.data(), firsts_[i], i)) * row_of(i)[i];
  for (std::size_t i = values.size(); i-- > 0;) {
    const double* const own = row_of(i);
    const double value = values[i] *= own[i];
    for (std::size_t k = firsts_[i]; k < i; ++k) values[k] -= own[k] * value;
  }
  for_cells([](float& cell, double value) { cell = static_cast<float>(value); });
}

}  // namespace chunkrun::algorithms
