#pragma once

#include <chunkrun/api/job.hpp>

namespace chunkrun {

/// A small grid's default tiles are small, so that parts of it can sleep. A few steps into the
/// caller's memory gain nothing by that, and would spend most of their time handing tiles between
/// threads. This gives such a job a larger tile, if its budgets are ample.
std::optional<Shape> tile_for_brief_job(const Job& job, Shape grid, const ManagerOptions& manager);

}  // namespace chunkrun
