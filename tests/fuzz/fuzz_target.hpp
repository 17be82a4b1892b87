#pragma once

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <cstdint>
#include <stdexcept>
#include <string_view>

/// Each file here defines fuzz(). An exception that leaves it is a finding, as a crash is.
namespace chunkrun::test {

void fuzz(std::string_view input);

inline void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

/// Runs `work`, which may refuse its input with a message that is safe for a terminal.
template <class Work>
void allowing_refusal(Work work) {
  try {
    work();
  } catch (const UsageError& error) {
    for (const std::string_view line : split(error.what(), '\n'))
      require(printable(line) == line, "a refusal is printable");
  }
}

}  // namespace chunkrun::test
