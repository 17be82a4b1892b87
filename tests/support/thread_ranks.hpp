#pragma once

#include <chunkrun/paging/ranks.hpp>

namespace chunkrun::test {

/// Calls `program` on a thread for each of that many ranks, which stand on one node. Returns the
/// message that each one threw, or "".
///
/// Their network is as strict as MPI may be: no send finishes until it has been received.
std::vector<std::string> on_ranks(
    int count, const std::function<void(const std::shared_ptr<Ranks>&)>& program);

}  // namespace chunkrun::test
