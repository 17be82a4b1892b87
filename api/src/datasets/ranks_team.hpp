#pragma once

#include <chunkrun/io/team.hpp>
#include <chunkrun/paging/ranks.hpp>

namespace chunkrun {

/// Its calls must be made while the ranks' manager is idle.
inline Team team_of(const std::shared_ptr<Ranks>& ranks) {
  if (!ranks || ranks->count() == 1) return {};
  return {ranks->rank(), ranks->count(), [ranks](const std::string& own) {
            std::vector<std::string> all = ranks->gather(own);
            all.resize(static_cast<std::size_t>(ranks->count()));
            for (std::string& bytes : all) bytes = ranks->broadcast(bytes);
            return all;
          }};
}

}  // namespace chunkrun
