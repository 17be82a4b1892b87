#include "rule/tap_table.hpp"

#include <fmt/format.h>

#include <bit>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <cstring>

namespace chunkrun {
namespace {

std::int64_t last_of(const Spacing& spacing) {
  return spacing.first + (spacing.count - 1) * spacing.stride;
}

Spacing rising(const Spacing& spacing) {
  return {std::min(spacing.first, last_of(spacing)), spacing.count, std::abs(spacing.stride)};
}

bool fits(const Spacing& spacing, std::int64_t size) {
  return spacing.count >= 1 && spacing.stride != 0 && spacing.first >= 0 && spacing.first < size &&
         (spacing.count == 1 || std::abs(spacing.stride) <= size / (spacing.count - 1)) &&
         last_of(spacing) >= 0 && last_of(spacing) < size;
}

// The first two are the rows and the columns of the manager's grid.
std::vector<Spacing> axes_of(const Receivers& taps) {
  if (taps.planes) return {*taps.planes, taps.rows, taps.cols};
  return {taps.rows, taps.cols};
}

Receivers lattice_of(const Source& source) {
  Receivers cell{source.field, {source.row}, {source.col}};
  if (source.plane) cell.planes = {*source.plane};
  return cell;
}

std::uint64_t band_shift(std::int64_t size) {
  return std::bit_width(static_cast<std::uint64_t>(size - 1) / 64);
}

std::uint64_t bits_of(const Spacing& spacing, std::uint64_t shift) {
  std::uint64_t bits = 0;
  for (std::int64_t i = 0; i < spacing.count; ++i)
    bits |= std::uint64_t{1} << (((spacing.first + i * spacing.stride) >> shift) & 63);
  return bits;
}

}  // namespace

std::vector<Receivers> TapTable::lattices() const {
  std::vector<Receivers> all = rule_.options.receivers;
  for (const Source& source : rule_.options.sources) all.push_back(lattice_of(source));
  return all;
}

void TapTable::check(Shape grid) const {
  for (const Receivers& taps : lattices()) {
    const std::string named = fmt::format(
        "the {} at {}row {}, column {} of '{}'", taps.take ? "receivers that start" : "source",
        taps.planes ? fmt::format("plane {}, ", taps.planes->first) : "", taps.rows.first,
        taps.cols.first, taps.field);
    if (taps.planes.has_value() != rule_.is_volume()) {
      throw UsageError(fmt::format("{} must have {}.", named,
                                   rule_.is_volume() ? "a plane too, since the grid is a volume"
                                                     : "no plane, since the grid is 2D"));
    }
    const std::vector<Spacing> axes = axes_of(taps);
    const std::int64_t depth = rule_.options.depth;
    if (fits(axes[0], grid.rows) && fits(axes[1], grid.cols) &&
        (!taps.planes || fits(axes[2], depth)))
      continue;
    throw UsageError(fmt::format("{} {} outside the {}{} grid.", named, taps.take ? "reach" : "is",
                                 format_shape(grid), taps.planes ? fmt::format("x{}", depth) : ""));
  }
}

std::int64_t TapTable::record_reals() const {
  std::int64_t reals = std::ssize(rule_.options.sources);
  for (const Receivers& receivers : rule_.options.receivers) reals += receivers.count();
  return round_up(reals, 2);
}

cl_ulong4 TapTable::map(Shape grid) const {
  cl_ulong4 map{{0, 0, 0, band_shift(grid.rows) | band_shift(grid.cols) << 8}};
  for (const Receivers& taps : lattices()) {
    const std::vector<Spacing> axes = axes_of(taps);
    map.s[0] |= bits_of(axes[0], band_shift(grid.rows));
    map.s[1] |= bits_of(axes[0], 0);
    map.s[2] |= bits_of(axes[1], band_shift(grid.cols));
  }
  return map;
}

std::int64_t TapTable::word_count(std::int64_t steps) const {
  return (1 + axis_count()) * std::ssize(rule_.options.sources) +
         (2 + 4 * axis_count()) * std::ssize(rule_.options.receivers) +
         steps * record_reals() * size_of(rule_.options.type) / 8;
}

void TapTable::fill(std::int64_t first_step, std::int64_t steps,
                    std::span<std::uint64_t> words) const {
  const StencilOptions& options = rule_.options;
  std::uint64_t* word = words.data();
  const auto put = [&](const std::vector<std::int64_t>& values) {
    for (const std::int64_t value : values) *word++ = static_cast<std::uint64_t>(value);
  };
  for (const Source& source : options.sources) {
    *word++ = rule_.field_number(source.field);
    for (const Spacing& axis : axes_of(lattice_of(source))) put({axis.first});
  }
  std::int64_t first_sample = std::ssize(options.sources);
  // Kernels walk a lattice downwards and rightwards, and its samples whichever way that leads.
  for (const Receivers& taps : options.receivers) {
    *word++ = rule_.field_number(taps.field);
    // The first sample that is walked, and then the step between samples along each axis.
    std::vector<std::int64_t> walk{first_sample};
    std::int64_t apart = taps.count();
    for (const Spacing& axis : axes_of(taps)) {
      const Spacing walked = rising(axis);
      put({walked.first, walked.count, walked.stride});
      apart /= axis.count;
      walk.push_back(axis.stride > 0 ? apart : -apart);
      if (axis.stride < 0) walk.front() += (axis.count - 1) * apart;
    }
    put(walk);
    first_sample += taps.count();
  }
  const std::int64_t bytes = size_of(options.type);
  for (std::int64_t step = 0; step < steps; ++step) {
    auto* value = reinterpret_cast<std::byte*>(words.data() + word_count(step));
    for (const Source& source : options.sources) {
      const std::uint64_t bits = cell_bits(source.series(first_step + step), options.type);
      std::memcpy(std::exchange(value, value + bytes), &bits, static_cast<std::size_t>(bytes));
    }
  }
}

void TapTable::take(std::int64_t first_step, std::int64_t steps,
                    std::span<const std::uint64_t> words) const {
  const StencilOptions& options = rule_.options;
  for (std::int64_t step = 0; step < steps; ++step) {
    const auto* samples = reinterpret_cast<const std::byte*>(words.data() + word_count(step)) +
                          std::ssize(options.sources) * size_of(options.type);
    for (const Receivers& receivers : options.receivers) {
      receivers.take(first_step + step, samples);
      samples += receivers.count() * size_of(options.type);
    }
  }
}

std::vector<Box> TapTable::cells() const {
  std::vector<Box> boxes;
  for (const Receivers& taps : lattices()) {
    const Spacing rows = rising(axes_of(taps)[0]);
    const Spacing cols = rising(axes_of(taps)[1]);
    boxes.push_back({rows.first, cols.first, last_of(rows) + 1, last_of(cols) + 1});
  }
  return boxes;
}

}  // namespace chunkrun
