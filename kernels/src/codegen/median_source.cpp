#include "codegen/median_source.hpp"

#include <fmt/format.h>

#include <utility>

namespace chunkrun {
namespace {

// A larger network would take longer to compile than its run would save.
constexpr std::size_t most_sorted = 81;

// Batcher's odd-even merges, written out. The compiler drops what the middle does not depend on.
class Network {
 public:
  /// The numbers of keys, from the least up.
  using Run = std::vector<std::size_t>;

  std::size_t add(std::string_view value) {
    text += fmt::format("    keyv k{} = {};\n", count_, value);
    return count_++;
  }

  Run merge_all(std::span<const Run> runs) {
    if (runs.size() == 1) return runs.front();
    const Run first = merge_all(runs.first(runs.size() / 2));
    return merge(first, merge_all(runs.subspan(runs.size() / 2)));
  }

  std::string text;

 private:
  static Run every_other(const Run& run, std::size_t first) {
    Run part;
    for (std::size_t i = first; i < run.size(); i += 2) part.push_back(run[i]);
    return part;
  }

  void append_in_order(Run& run, std::size_t a, std::size_t b) {
    for (const char* pick : {"LOWER", "HIGHER"})
      run.push_back(add(fmt::format("{}(k{}, k{})", pick, a, b)));
  }

  Run merge(const Run& a, const Run& b) {
    if (a.empty() || b.empty()) return a.empty() ? b : a;
    Run merged;
    if (a.size() + b.size() == 2) {
      append_in_order(merged, a.front(), b.front());
      return merged;
    }
    const Run evens = merge(every_other(a, 0), every_other(b, 0));
    const Run odds = merge(every_other(a, 1), every_other(b, 1));
    merged.push_back(evens.front());
    for (std::size_t i = 0; i < odds.size() || i + 1 < evens.size(); ++i) {
      if (i < odds.size() && i + 1 < evens.size()) {
        append_in_order(merged, odds[i], evens[i + 1]);
      } else {
        merged.push_back(i < odds.size() ? odds[i] : evens[i + 1]);
      }
    }
    return merged;
  }

  std::size_t count_ = 0;
};

std::span<const NodeId> values_of(const Node& node) {
  return std::span(node.operands).subspan(node.op == Op::ranked ? 1 : 0);
}

// A NaN that is skipped sorts last.
std::string sorted_value(const Node& node, NodeId operand) {
  return fmt::format(
      fmt::runtime(node.op == Op::nan_median ? "v{0} != v{0} ? (realv)INFINITY : v{0}" : "v{0}"),
      operand);
}

// A window's rows are sorted first, since the cells above and below can share that work.
Network::Run sort_in(Network& network, const Tree& tree, const Node& node) {
  const std::span<const NodeId> values = values_of(node);
  std::vector<Network::Run> rows;
  std::vector<Network::Run> cells;
  for (std::size_t i = 0; i < values.size(); ++i) {
    cells.push_back({network.add(fmt::format("TO_KEY({})", sorted_value(node, values[i])))});
    if (i + 1 == values.size() || tree[values[i + 1]].read.dy != tree[values[i]].read.dy)
      rows.push_back(network.merge_all(std::exchange(cells, {})));
  }
  return network.merge_all(rows);
}

std::string by_sorting(const Tree& tree, const Node& node) {
  Network network;
  const Network::Run sorted = sort_in(network, tree, node);
  const std::size_t middle = sorted.size() / 2;
  std::string text =
      network.text + fmt::format("    realv low = FROM_KEY(k{}), high = FROM_KEY(k{});\n",
                                 sorted[(sorted.size() - 1) / 2], sorted[middle]);
  for (std::size_t i = middle; node.op == Op::nan_median && i-- > 0;) {
    text += fmt::format(
        "    low = count <= (flagv){1} + (flagv)1 ? FROM_KEY(k{0}) : low;\n"
        "    high = count <= (flagv){1} ? FROM_KEY(k{0}) : high;\n",
        sorted[i], 2 * i + 1);
  }
  return text;
}

std::string keys_of(const Node& node) {
  const std::span<const NodeId> values = values_of(node);
  std::string text = fmt::format("    flagv keys[{}];\n", values.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    text += fmt::format("    keys[{}] = ordered(AS_FLAG({}));\n", i, sorted_value(node, values[i]));
  return text;
}

std::string by_searching(const Node& node) {
  const bool is_odd = node.op == Op::median && node.operands.size() % 2 == 1;
  return keys_of(node) +
         fmt::format(
             "    realv low = ranked(keys, {}, (count - (flagv)1) >> 1), high = {};\n",
             node.operands.size(),
             is_odd ? "low" : fmt::format("ranked(keys, {}, count >> 1)", node.operands.size()));
}

std::string ranked_statements(const Tree& tree, NodeId id) {
  const Node& node = tree[id];
  const NodeId rank = node.operands.front();
  const std::size_t count = values_of(node).size();
  if (count > most_sorted)
    return fmt::format("{}    v{} = ranked(keys, {}, TO_FLAG(v{}));\n", keys_of(node), id, count,
                       rank);
  Network network;
  const Network::Run sorted = sort_in(network, tree, node);
  std::string text = network.text + fmt::format("    v{} = FROM_KEY(k{});\n", id, sorted.front());
  for (std::size_t i = 1; i < count; ++i)
    text += fmt::format("    v{0} = v{1} == (realv){2} ? FROM_KEY(k{3}) : v{0};\n", id, rank, i,
                        sorted[i]);
  return text;
}

}  // namespace

std::string median_statements(const Tree& tree, NodeId id) {
  const Node& node = tree[id];
  if (node.op == Op::ranked)
    return fmt::format("  realv v{};\n  {{\n{}  }}\n", id, ranked_statements(tree, id));
  const bool sorts = node.operands.size() <= most_sorted;
  std::string text = fmt::format("  realv v{};\n  {{\n    flagv count = {}, spoilt = 0;\n", id,
                                 node.operands.size());
  for (const NodeId operand : node.operands) {
    text += fmt::format(
        fmt::runtime(node.op == Op::median ? "    spoilt |= v{0} != v{0};\n"
                                           : "    count -= v{0} != v{0} ? (flagv)1 : (flagv)0;\n"),
        operand);
  }
  text += sorts ? by_sorting(tree, node) : by_searching(node);
  if (node.op == Op::nan_median) text += "    spoilt = count == (flagv)0;\n";
  if (node.op == Op::median && sorts) text += "    if (NATIVE_MIN) spoilt = 0;\n";
  return text + fmt::format(
                    "    v{} = spoilt ? (realv)NAN : (count & (flagv)1) != (flagv)0 ? low : (low + "
                    "high) * (realv)0.5f;\n  }}\n",
                    id);
}

}  // namespace chunkrun
