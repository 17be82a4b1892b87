#pragma once

#include <chunkrun/core/opencl.hpp>
#include <span>

namespace chunkrun::cl {

/// Enqueues the clearing of `count` 64-bit words of `buffer`. All three start at the word `first`.
void clear_words(cl_command_queue queue, cl_mem buffer, std::int64_t count, std::int64_t first = 0);

/// Enqueues the reading of words of `buffer`.
Event read_words(cl_command_queue queue, cl_mem buffer, std::span<std::uint64_t> words,
                 std::int64_t first = 0);

/// Enqueues the writing of `words`, which must stay as they are until the event completes.
Event write_words(cl_command_queue queue, cl_mem buffer, std::span<const std::uint64_t> words,
                  std::int64_t first = 0);

}  // namespace chunkrun::cl
