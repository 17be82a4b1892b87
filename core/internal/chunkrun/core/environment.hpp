#pragma once

#include <cstdlib>
#include <optional>
#include <string_view>

namespace chunkrun {

inline std::optional<std::string_view> environment_variable(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): variables are set only before the first thread starts.
  const char* text = std::getenv(name);
  return text == nullptr ? std::nullopt : std::optional<std::string_view>(text);
}

}  // namespace chunkrun
