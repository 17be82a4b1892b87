#include "drainage/forest.hpp"

namespace chunkrun::algorithms {

// Following each path would branch unpredictably. A sweep at least halves every path, and ends
// those that run against it, so a few suffice.
void find_roots(std::span<Index> next) {
  const auto sweep = [&](auto first, const auto& end) {
    Index changes = 0;
    for (; first != end; ++first) {
      const Index further = next[*first];
      changes |= further ^ *first;
      *first = further;
    }
    return changes != 0;
  };
  while (sweep(next.begin(), next.end()) && sweep(next.rbegin(), next.rend())) {
  }
}

std::span<Index> upstream_first(std::span<const Index> next, Arena& arena) {
  const std::span<Index> order = arena.take<Index>(next.size() + 1);
  // For each node, how many of those that flow into it are not yet listed. A root flows into
  // itself, and so is never listed.
  const std::span<Index> awaited = Arena(arena).take<Index>(next.size());
  std::ranges::fill(awaited, 0);
  for (const Index node : next) ++awaited[node];
  std::size_t count = 0;
  for (Index node = 0; node < next.size(); ++node) {
    order[count] = node;
    count += awaited[node] == 0;
  }
  for (std::size_t done = 0; done < count; ++done) {
    const Index node = order[count] = next[order[done]];
    count += --awaited[node] == 0;
  }
  return order.first(count);
}

void add_downstream(std::span<const Index> next, std::span<const Index> order,
                    std::span<std::int64_t> amounts) {
  for (const Index node : order) amounts[next[node]] += amounts[node];
}

void copy_upstream(std::span<const Index> next, std::span<const Index> order,
                   std::span<std::int64_t> values) {
  std::for_each(order.rbegin(), order.rend(),
                [&](Index node) { values[node] = values[next[node]]; });
}

}  // namespace chunkrun::algorithms
