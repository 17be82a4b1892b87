#pragma once

#include <chunkrun/core/element_type.hpp>
#include <span>

/// Reads the words that opencl/totals.cl writes.
namespace chunkrun::totals {

using Words = std::span<const std::uint64_t>;

/// A sum's words are three counts and then its digits.
inline constexpr std::size_t sum_counts = 3;
std::size_t sum_words(ElementType type);
std::size_t square_words(ElementType type);

/// The value of a key, or NaN if no cell was taken.
double value_of_key(std::uint64_t key, ElementType type, bool rises);

/// Adds one sum's digits to another's, and passes the carries on.
void add_digits(Words part, std::span<std::uint64_t> total);
void add_sum(Words part, std::span<std::uint64_t> total);

double sum_of(Words sum, ElementType type);
double mean_of(Words sum, ElementType type);
/// These take the digits of the sum of squares too.
long double norm_of(Words sum, Words squares, ElementType type);
double standard_deviation_of(Words sum, Words squares, ElementType type);

}  // namespace chunkrun::totals
