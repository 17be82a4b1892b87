#include <chunkrun/kernels/boundary.hpp>

#include "fuzz_target.hpp"

namespace chunkrun::test {

// The input is a list of boundaries, one a line.
void fuzz(std::string_view input) {
  Boundaries boundaries;
  for (const std::string_view line : split(input, '\n'))
    allowing_refusal([&] { boundaries.add(line); });
  boundaries.of("").check();
  for (const auto& entry : boundaries.by_field) entry.second.check();
}

}  // namespace chunkrun::test
