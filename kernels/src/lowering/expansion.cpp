#include "lowering/expansion.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>

#include "language/functions.hpp"
#include "lowering/support.hpp"
#include "lowering/volume_folds.hpp"

namespace chunkrun {
namespace {

// A blur along one axis can be fused up to here, and along both up to the second.
constexpr std::int64_t longest_written_out_blur = 16;
constexpr std::int64_t widest_written_out_blur = 2;

class Expander {
 public:
  Expander(const Specialised& source, const Rule& rule) : rule_(rule), tree_(result_.tree) {
    tree_.tables = source.tree.tables;
    result_.params = source.params;
  }

  Expanded run(const Specialised& source, const std::map<std::size_t, std::size_t>& field_numbers) {
    std::vector<NodeId> renamed;
    for (NodeId id = 0; id < source.tree.size(); ++id) {
      Node node = source.tree.with_operands_from(id, renamed);
      if (node.op == Op::read) node.read.field = field_numbers.at(node.read.field);
      renamed.push_back(node.op == Op::window  ? expand_window(node)
                        : node.op == Op::shift ? tree_.shift(node.operands.front(), node.read.dy,
                                                             node.read.dx, node.read.dl)
                                               : tree_.intern(node));
      if (node.op == Op::total)
        result_.total_places.emplace(renamed.back(), result_.total_places.size());
      require_few_operations(tree_.size(), rule_);
    }
    for (const NodeId root : source.roots) result_.roots.push_back(renamed[root]);
    // A plane's positions wrap with the grid, and a shifted position does not.
    const std::vector<bool> is_unfit = nodes_with([&](const Node& node) {
      return (node.op == Op::row && rule_.may_wrap_rows) ||
             (node.op == Op::col && rule_.may_wrap_cols);
    });
    for (NodeId id = 0; id < tree_.size(); ++id) {
      result_.may_be_plane.push_back(!is_unfit[id] && tree_[id].type == ValueType::real &&
                                     rule_.options.slice_rows == 0);
    }
    return std::move(result_);
  }

 private:
  // For each node, whether it takes at some cell a leaf that passes the test.
  template <class Test>
  std::vector<bool> nodes_with(Test test) const {
    std::vector<bool> found(tree_.size());
    for (NodeId id = 0; id < tree_.size(); ++id) {
      const Node& node = tree_[id];
      found[id] = test(node) || (node.op != Op::total &&
                                 std::ranges::any_of(node.operands, [&](NodeId operand) -> bool {
                                   return found[operand];
                                 }));
    }
    return found;
  }

  const std::string& origin() const { return rule_.program->source.origin; }

  NodeId argument(double value) {
    const auto [known, is_new] = arguments_.try_emplace(std::bit_cast<std::int64_t>(value));
    if (is_new) known->second = result_.argument(value);
    return known->second;
  }

  // The kernel that folds windows knows two axes, so all of a volume's are written out.
  NodeId expand_in_volume(const Node& window) {
    const WindowForm form = WindowForm::of(window);
    const ElementType type = rule_.options.type;
    NodeId value = window.operands.front();
    if (form.shape == WindowShape::gaussian) {
      for (const auto& [axis, step] : axes_from_line) {
        const GaussianWeights bell = gaussian_weights(measure_of(tree_, window, axis), type);
        value = written_out_blur(value, bell, step);
        if (std::ssize(bell.weights) > widest_written_out_blur) result_.worth_planes.insert(value);
      }
      return value;
    }
    const OffsetBlock block = block_in_volume(tree_, window, type);
    if (form.shape == WindowShape::table)
      return correlate_in_volume(value, block, *tree_.tables[form.table]);
    if (block.cells() > most_in_volume_fold(form.fold)) {
      if (!sorts_cells(form.fold)) return loop_over(window, block.cells());
      throw UsageError(
          fmt::format("{} takes the {} of {} cells, but the most for that in a volume is {}.",
                      origin(), fold_names.at(static_cast<std::size_t>(form.fold)), block.cells(),
                      most_in_volume_fold(form.fold)));
    }
    const std::vector<NodeId> cells = block.shifts_of(tree_, value);
    if (form.fold != Fold::percentile) return fold_values(tree_, form.fold, form.skips_nans, cells);
    return percentile_of(tree_, measure_of(tree_, window, window.operands.size() - 2),
                         form.skips_nans, cells, type);
  }

  NodeId correlate_in_volume(NodeId value, const OffsetBlock& block, const Stencil::Table& table) {
    if (const std::int64_t count = std::ssize(terms_of(table)); count > limits::fold_cells) {
      throw UsageError(fmt::format(
          "{} correlates with {} weights that are not 0, but the most in a volume is {}.", origin(),
          count, limits::fold_cells));
    }
    std::vector<NodeId> products;
    for (std::size_t i = 0; i < table.values.size(); ++i) {
      if (table.values[i] == 0) continue;
      const NodeId cell = shifted(tree_, value, block.at(static_cast<std::int64_t>(i)));
      products.push_back(tree_.apply(Op::multiply, {argument(table.values[i]), cell}));
    }
    return products.empty() ? tree_.real(0) : fold_values(tree_, Fold::sum, false, products);
  }

  NodeId expand_window(const Node& window) {
    check_measures(tree_, window, origin(), rule_.is_volume());
    if (rule_.is_volume()) return expand_in_volume(window);
    const WindowForm form = WindowForm::of(window);
    if (form.shape == WindowShape::table) return correlate(window);
    if (form.shape == WindowShape::gaussian) {
      const double down = measure_of(tree_, window, 0);
      const double across = measure_of(tree_, window, 1);
      const std::int64_t most =
          down == 0 || across == 0 ? longest_written_out_blur : widest_written_out_blur;
      return blur(blur(window.operands.front(), down, {1, 0}, most), across, {0, 1}, most);
    }
    const std::vector<Box> runs = runs_of(tree_, window);
    const std::int64_t cells = count_of(runs);
    if (sorts_cells(form.fold) && cells > limits::fold_cells) {
      throw UsageError(fmt::format("{} takes the {} of {} cells, but the most for that is {}.",
                                   origin(), fold_names.at(static_cast<std::size_t>(form.fold)),
                                   cells, limits::fold_cells));
    }
    if (cells > most_in_written_out_fold(form.fold)) return loop_over(centred(window), cells);
    std::vector<NodeId> values;
    for (const Term& term : terms_of(runs))
      values.push_back(tree_.shift(window.operands.front(), term.dy, term.dx));
    return fold_values(tree_, form.fold, form.skips_nans, values);
  }

  // A far range would need a plane as wide as its distance.
  Node centred(Node window) {
    if (WindowForm::of(window).shape != WindowShape::range) return window;
    const Box offsets = offsets_of_range(tree_, window);
    const Shape middle{offsets.top + offsets.rows() / 2, offsets.left + offsets.cols() / 2};
    window.operands.front() = tree_.shift(window.operands.front(), middle.rows, middle.cols);
    for (std::size_t i = 0; i < 4; ++i) {
      window.operands[1 + i] = tree_.real(measure_of(tree_, window, i) -
                                          static_cast<double>(i < 2 ? middle.rows : middle.cols));
    }
    return window;
  }

  NodeId loop_over(const Node& window, std::int64_t cells) {
    const WindowForm form = WindowForm::of(window);
    const NodeId value = window.operands.front();
    const auto folded = [&](Fold fold, NodeId operand, bool skips_nans = false) {
      Node node = window;
      node.operands.front() = tree_.convert(operand, ValueType::real);
      node.value = WindowForm{form.shape, fold, skips_nans}.packed();
      return rule_.is_volume()
                 ? fold_by_axes(tree_, node, block_in_volume(tree_, node, rule_.options.type))
                 : tree_.intern(node);
    };
    const auto is_there = [&] { return tree_.apply(Op::equal, {value, value}); };
    const auto with_gaps_as = [&](double filler) {
      return form.skips_nans ? tree_.apply(Op::select, {is_there(), value, tree_.real(filler)})
                             : value;
    };
    constexpr double infinity = std::numeric_limits<double>::infinity();
    switch (form.fold) {
      case Fold::sum: return folded(Fold::sum, with_gaps_as(0));
      case Fold::mean: {
        const NodeId sum = folded(Fold::sum, with_gaps_as(0));
        return tree_.apply(Op::divide,
                           {sum, form.skips_nans ? folded(Fold::sum, is_there())
                                                 : argument(static_cast<double>(cells))});
      }
      case Fold::min:
      case Fold::max: {
        const NodeId extreme =
            folded(form.fold, with_gaps_as(form.fold == Fold::min ? infinity : -infinity));
        if (!form.skips_nans) return extreme;
        return tree_.apply(Op::select, {folded(Fold::sum, is_there()), extreme,
                                        tree_.real(std::numeric_limits<double>::quiet_NaN())});
      }
      case Fold::std: return tree_.apply(Op::sqrt, {folded(Fold::var, value, form.skips_nans)});
      default: return folded(form.fold, value, form.skips_nans);
    }
  }

  NodeId blur(NodeId value, double sigma, Shape axis, std::int64_t most_written_out) {
    const GaussianWeights bell = gaussian_weights(sigma, rule_.options.type);
    if (std::ssize(bell.weights) <= most_written_out)
      return written_out_blur(value, bell, {axis.rows, axis.cols});
    return tree_.intern({.op = Op::window,
                         .operands = {value, tree_.real(axis.rows > 0 ? sigma : 0),
                                      tree_.real(axis.cols > 0 ? sigma : 0)},
                         .value = WindowForm{WindowShape::gaussian, Fold::weighted}.packed()});
  }

  NodeId written_out_blur(NodeId value, const GaussianWeights& bell, Offset step) {
    const auto& [weights, factor] = bell;
    if (weights.empty()) return value;
    NodeId sum = value;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const auto far = static_cast<std::int64_t>(i + 1);
      const NodeId pair = tree_.apply(
          Op::add, {shifted(tree_, value, step, -far), shifted(tree_, value, step, far)});
      sum = tree_.apply(Op::add, {sum, tree_.apply(Op::multiply, {argument(weights[i]), pair})});
    }
    return tree_.apply(Op::multiply, {argument(factor), sum});
  }

  NodeId correlate(const Node& window) {
    const std::vector<Term> terms = terms_of(*tree_.tables[WindowForm::of(window).table]);
    if (terms.empty()) return tree_.real(0);
    if (std::ssize(terms) > most_in_written_out_fold(Fold::weighted)) return tree_.intern(window);
    std::vector<NodeId> products;
    for (const Term& term : terms) {
      const NodeId cell = tree_.shift(window.operands.front(), term.dy, term.dx);
      products.push_back(tree_.apply(Op::multiply, {argument(term.weight), cell}));
    }
    return fold_values(tree_, Fold::sum, false, products);
  }

  const Rule& rule_;
  Expanded result_;
  Tree& tree_;
  std::map<std::int64_t, NodeId> arguments_;
};

}  // namespace

Expanded expand(const Specialised& source, const std::map<std::size_t, std::size_t>& field_numbers,
                const Rule& rule) {
  return Expander(source, rule).run(source, field_numbers);
}

void require_few_operations(std::size_t count, const Rule& rule) {
  constexpr std::size_t most = 2 * limits::operations;
  if (count <= most) return;
  throw UsageError(fmt::format(
      "with its shifts and small windows written out, {} has more than {} operations.{}",
      rule.program->source.origin, most,
      rule.is_volume()
          ? " If one window takes another, assign the first to a field in a stage of its own."
          : ""));
}

}  // namespace chunkrun
