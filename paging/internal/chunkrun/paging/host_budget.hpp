#pragma once

#include <chunkrun/paging/manager_options.hpp>

namespace chunkrun {

/// The host budget that the options give, or else this rank's share of the default.
std::int64_t host_budget_of(const ManagerOptions& options);

/// The same for the scratch folder.
std::filesystem::path scratch_folder_of(const ManagerOptions& options);

}  // namespace chunkrun
