#pragma once

#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/geometry.hpp>

namespace chunkrun {

/// The bytes that this process may use: physical memory, or its cgroup's limit if that is less.
std::int64_t host_memory_limit();

/// The bytes that `count` such grids take. Throws UsageError if that is over host_memory_limit(),
/// since a refusal now is better than being killed later.
std::int64_t require_host_memory(Shape shape, ElementType type, std::int64_t count);

/// The cores that this process may run on.
int host_core_count();

}  // namespace chunkrun
