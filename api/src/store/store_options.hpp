#pragma once

#include <chunkrun/api/store.hpp>
#include <chunkrun/io/open_store.hpp>
#include <chunkrun/paging/host_budget.hpp>

#include "datasets/host_shares.hpp"

namespace chunkrun {

inline OpenStore::Options settled_options(const StoreOptions& options, Access access) {
  const std::int64_t budget = host_budget_of({.host_memory = options.host_memory});
  return {access == Access::write, options.host_memory ? budget : std::min(budget, gibibyte),
          options.wait_for_readers, options.stop, options.on_warning};
}

}  // namespace chunkrun
