#pragma once

#include <chunkrun/core/geometry.hpp>
#include <span>
#include <vector>

namespace chunkrun::algorithms {

/// The planes of an operator that lies between two levels, as in opencl/coarsening.cl.
inline constexpr std::int64_t plain_planes = 5;

/// Solves the coarsest level on the host, by a Cholesky factor that is stored as a band.
class DirectSolver {
 public:
  /// The most memory that it takes for that many cells, with the operator and one vector.
  static std::int64_t bytes_for(std::int64_t cells);

  /// `plain` is the operator, with its planes.
  DirectSolver(Shape shape, std::span<const float> plain);

  /// Replaces a right-hand side with its solution. Cells that have no equation get 0.
  void solve(std::span<float> cells) const;

 private:
  /// Cells are numbered along the shorter axis first, which keeps the band narrow.
  std::size_t number_of(std::int64_t row, std::int64_t col) const;
  double* row_of(std::size_t number) { return factor_.data() + ends_[number] - 1 - number; }
  const double* row_of(std::size_t number) const {
    return factor_.data() + ends_[number] - 1 - number;
  }
  void factorise();

  Shape shape_;
  /// For each row of the factor, its first column, and where it ends in `factor_`. Its last number
  /// is the inverse of the diagonal.
  std::vector<std::size_t> firsts_;
  std::vector<std::size_t> ends_;
  std::vector<double> factor_;
};

}  // namespace chunkrun::algorithms
