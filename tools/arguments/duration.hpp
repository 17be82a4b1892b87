#pragma once

#include <chunkrun/api/checkpoint_options.hpp>
#include <string_view>

namespace chunkrun::tool {

/// Reads `90s`, `1.5h` or `2:30:00`. Throws UsageError, which names `option`.
Seconds parse_duration(std::string_view option, std::string_view text);

}  // namespace chunkrun::tool
