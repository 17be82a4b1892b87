#pragma once

#include <chunkrun/core/opencl.hpp>
#include <span>

namespace chunkrun::cl {

/// Enqueues the clearing of the first `count` 64-bit words of `buffer`.
void clear_words(cl_command_queue queue, cl_mem buffer, std::int64_t count);

/// Enqueues the reading of the first words of `buffer`.
Event read_words(cl_command_queue queue, cl_mem buffer, std::span<std::uint64_t> words);

/// Enqueues the writing of `words`, which must stay as they are until the event completes.
Event write_words(cl_command_queue queue, cl_mem buffer, std::span<const std::uint64_t> words);

}  // namespace chunkrun::cl
