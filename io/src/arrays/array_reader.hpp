#pragma once

#include <chunkrun/io/caller_array.hpp>

#include "dataset/input_file.hpp"

namespace chunkrun {

/// Throws a UsageError, which names `label`, unless its chunk is absent or fits its axes.
void check_chunk(const CallerArray& array, const std::string& label);

/// Whether a reader would cache its chunks. Otherwise it asks for just the cells that are wanted.
bool caches_chunks(const CallerArray& array, std::int64_t most_cache_bytes);

/// As Variable::open_reader().
std::unique_ptr<CellReader> reader_of(std::shared_ptr<const CallerArray> array,
                                      const Selection& wanted, std::int64_t most_cache_bytes);

}  // namespace chunkrun
