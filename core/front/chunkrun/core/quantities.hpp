#pragma once

#include <chunkrun/core/geometry.hpp>
#include <chunkrun/core/units.hpp>
#include <string>
#include <string_view>

/// Sizes and shapes as users write them.
namespace chunkrun {

/// Reads `4096`, `512K`, `64MiB`, `1.5G` or `80%` (of `whole`). All units are powers of 1024.
/// Throws UsageError.
std::int64_t parse_size(std::string_view text, std::int64_t whole);

/// Reads `ROWSxCOLS`, or one number for a square. Throws UsageError.
Shape parse_shape(std::string_view text);

/// For example "1.5 GiB". The figure is rounded up, so it is safe to use as a budget.
std::string format_size(std::int64_t bytes);

/// For example "1201x2401".
std::string format_shape(Shape shape);

}  // namespace chunkrun
