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

// A NaN that is skipped sorts last.
std::string sorted_value(const Node& node, NodeId operand) {
  return fmt::format(
      fmt::runtime(node.op == Op::median ? "v{0}" : "v{0} != v{0} ? (realv)INFINITY : v{0}"),
      operand);
}

// A window's rows are sorted first, since the cells above and below can share that work.
std::string by_sorting(const Tree& tree, const Node& node) {
  Network network;
  std::vector<Network::Run> rows;
  std::vector<Network::Run> cells;
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    cells.push_back({network.add(fmt::format("TO_KEY({})", sorted_value(node, node.operands[i])))});
    if (i + 1 == node.operands.size() ||
        tree[node.operands[i + 1]].read.dy != tree[node.operands[i]].read.dy)
      rows.push_back(network.merge_all(std::exchange(cells, {})));
  }
  const Network::Run sorted = network.merge_all(rows);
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

std::string by_searching(const Node& node) {
  std::string text = fmt::format("    flagv keys[{}];\n", node.operands.size());
  for (std::size_t i = 0; i < node.operands.size(); ++i)
    text += fmt::format("    keys[{}] = ordered(AS_FLAG({}));\n", i,
                        sorted_value(node, node.operands[i]));
  const bool is_odd = node.op == Op::median && node.operands.size() % 2 == 1;
  return text +
         fmt::format(
             "    realv low = ranked(keys, {}, (count - (flagv)1) >> 1), high = {};\n",
             node.operands.size(),
             is_odd ? "low" : fmt::format("ranked(keys, {}, count >> 1)", node.operands.size()));
}

}  // namespace

std::string median_statements(const Tree& tree, NodeId id) {
  const Node& node = tree[id];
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
