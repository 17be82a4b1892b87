#include "lowering/volume_folds.hpp"

#include <functional>

#include "language/functions.hpp"

namespace chunkrun {
namespace {

// What is known of the fold of some cells. It is one value, except for a variance.
using PartialFold = std::vector<NodeId>;
using JoinParts = std::function<PartialFold(const std::vector<PartialFold>&)>;

// The fold of `count` cells from `first` steps away on, as that of up to 13 shorter runs.
PartialFold fold_of_run(Tree& tree, const JoinParts& join, const PartialFold& cell, Offset step,
                        std::int64_t first, std::int64_t count) {
  constexpr std::int64_t most_runs = 13;
  const std::int64_t length = ceil_div(count, most_runs);
  std::vector<PartialFold> parts;
  for (std::int64_t done = 0; done < count; done += length) {
    const std::int64_t own = std::min(length, count - done);
    // A plane's margin is the same both ways, so each run is centred on its cell.
    parts.push_back(own == 1 ? cell : fold_of_run(tree, join, cell, step, -own / 2, own));
    for (NodeId& value : parts.back()) value = shifted(tree, value, step, first + done + own / 2);
  }
  return parts.size() == 1 ? parts.front() : join(parts);
}

PartialFold fold_of_block(Tree& tree, const JoinParts& join, PartialFold fold,
                          const OffsetBlock& block) {
  const std::array first{block.first.dy, block.first.dx, block.first.dl};
  const std::array last{block.last.dy, block.last.dx, block.last.dl};
  for (const auto& [axis, step] : axes_from_line)
    fold = fold_of_run(tree, join, fold, step, first.at(axis), last.at(axis) - first.at(axis) + 1);
  return fold;
}

// The places in a variance's PartialFold. The mean of no cells is NaN.
enum Moment : std::size_t { cell_count, cell_mean, squared_deviations };

// Distances are taken from one part's mean, so equal cells give exactly 0.
PartialFold joined_moments(Tree& tree, bool skips_nans, const std::vector<PartialFold>& parts) {
  const auto apply = [&](Op op, auto... operands) { return tree.apply(op, {operands...}); };
  const auto sum_of = [&](const auto& term_for) {
    std::vector<NodeId> terms;
    terms.reserve(parts.size());
    for (const PartialFold& part : parts) {
      const NodeId term = term_for(part);
      terms.push_back(skips_nans ? apply(Op::select, part[cell_count], term, tree.real(0)) : term);
    }
    return fold_values(tree, Fold::sum, false, terms);
  };
  NodeId pivot = parts.front()[cell_mean];
  for (std::size_t i = 1; skips_nans && i < parts.size(); ++i)
    pivot = apply(Op::select, apply(Op::equal, pivot, pivot), pivot, parts[i][cell_mean]);
  const auto distance = [&](const PartialFold& part) {
    return apply(Op::subtract, part[cell_mean], pivot);
  };
  const NodeId count = sum_of([](const PartialFold& part) { return part[cell_count]; });
  const NodeId distances = sum_of([&](const PartialFold& part) {
    return apply(Op::multiply, part[cell_count], distance(part));
  });
  const NodeId centre = apply(Op::divide, distances, count);
  const NodeId squares = sum_of([&](const PartialFold& part) {
    const NodeId deviation = apply(Op::subtract, distance(part), centre);
    return apply(Op::add, part[squared_deviations],
                 apply(Op::multiply, part[cell_count], apply(Op::multiply, deviation, deviation)));
  });
  return {count, apply(Op::add, pivot, centre), squares};
}

}  // namespace

NodeId fold_by_axes(Tree& tree, const Node& window, const OffsetBlock& block) {
  const WindowForm form = WindowForm::of(window);
  const NodeId value = window.operands.front();
  if (form.fold != Fold::var) {
    const auto join = [&](const std::vector<PartialFold>& parts) {
      std::vector<NodeId> values;
      values.reserve(parts.size());
      for (const PartialFold& part : parts) values.push_back(part.front());
      return PartialFold{fold_values(tree, form.fold, false, values)};
    };
    return fold_of_block(tree, join, {value}, block).front();
  }
  const NodeId count = form.skips_nans
                           ? tree.convert(tree.apply(Op::equal, {value, value}), ValueType::real)
                           : tree.real(1);
  const PartialFold whole =
      fold_of_block(tree, std::bind_front(joined_moments, std::ref(tree), form.skips_nans),
                    {count, value, tree.real(0)}, block);
  return tree.apply(Op::divide, {whole[squared_deviations], whole[cell_count]});
}

}  // namespace chunkrun
