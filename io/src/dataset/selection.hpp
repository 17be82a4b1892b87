#pragma once

#include <chunkrun/core/slice.hpp>
#include <cstdint>
#include <string>
#include <vector>

namespace chunkrun {

using Sides = std::vector<std::int64_t>;

/// Cells of a stored array: one range for each of its axes.
using Selection = std::vector<AxisRange>;

Selection all_of(const Sides& sides);

/// The same cells with every step positive.
Selection ascending(Selection selection);

/// `count` places of `range`, from its `first`.
AxisRange part_of(const AxisRange& range, std::int64_t first, std::int64_t count);

/// The axes that no integer index dropped.
std::vector<std::size_t> kept_axes(const Selection& selection);

Sides counts_of(const Selection& selection);

/// The product, or the largest int64 if that overflows.
std::int64_t product_of(const Sides& sides);

/// The cells between neighbours along each axis of a row-major array.
Sides strides_of(const Sides& sides);

/// Steps `index` on in row-major order. Returns false once it has been everywhere in `sides`.
bool advance(Sides& index, const Sides& sides);

/// For example "[3, 0:128, 256:512]", for messages. Steps must be positive.
std::string format_selection(const Selection& selection);

}  // namespace chunkrun
