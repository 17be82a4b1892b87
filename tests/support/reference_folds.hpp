#pragma once

#include <functional>

#include "language/program.hpp"

/// Windows and totals as the manual describes them, for the host interpreter.
namespace chunkrun::test {

/// `at(dy, dx)` gives the window's expression. Every sum is taken row by row, which is the kernels'
/// order only in ranges and small windows, and a variance is right only to rounding.
template <class Real>
Real fold_window(const Tree& tree, const Node& window, const std::vector<double>& measures,
                 const std::function<Real(std::int64_t, std::int64_t)>& at);

template <class Real>
using CellInVolume = std::function<Real(std::int64_t dz, std::int64_t dy, std::int64_t dx)>;

/// A volume's Gaussian or correlation.
template <class Real>
Real weigh_in_volume(const Tree& tree, const Node& window, const std::vector<double>& measures,
                     const CellInVolume<Real>& at);

/// Correctly rounded. It is not for the totals of changes.
template <class Real>
Real total_of(TotalKind kind, std::vector<double> cells);

}  // namespace chunkrun::test
