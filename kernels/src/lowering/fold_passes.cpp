#include "lowering/fold_passes.hpp"

#include <chunkrun/core/cell_conversion.hpp>
#include <cmath>

namespace chunkrun {
namespace {

using Kind = FoldPass::Kind;
using Partial = FoldPass::Source;

Kind kind_of(const WindowForm& form) {
  switch (form.fold) {
    case Fold::min: return Kind::min;
    case Fold::max: return Kind::max;
    case Fold::var: return Kind::moments;
    case Fold::median: return Kind::median;
    case Fold::percentile: return Kind::percentile;
    case Fold::mode: return Kind::mode;
    case Fold::weighted: return form.shape == WindowShape::gaussian ? Kind::paired : Kind::weighted;
    default: return Kind::sum;
  }
}

// How many shorter runs make up a run. A pass costs about as much as a dozen terms, a GPU reads
// runs of under 16 cells badly, and each cell left over costs it several terms. This is part of the
// order of a sum, so it must not depend on the device.
std::int64_t parts_in_run(std::int64_t length) {
  if (length <= FoldPass::longest_run) return length;
  const std::int64_t most = std::min<std::int64_t>(length / 16, 12);
  std::int64_t best = most;
  for (std::int64_t parts = most - 1; 2 * parts > most; --parts) {
    if (length % parts < length % best) best = parts;
  }
  return best;
}

class Folder {
 public:
  Folder(PlaneDraft& draft, const WindowForm& form, ElementType type,
         std::vector<std::uint64_t>& constants)
      : draft_(draft),
        kind_(kind_of(form)),
        skips_nans_(form.skips_nans),
        type_(type),
        constants_(constants) {}

  Partial combine(const Partial& first, const std::vector<Term>& first_terms,
                  const Partial& second = {}, const std::vector<Term>& second_terms = {}) {
    FoldPass pass{.kind = kind_, .skips_nans = skips_nans_, .first_word = std::ssize(constants_)};
    pass.sources = {with_terms(first, first_terms), with_terms(second, second_terms)};
    const int planes = kind_ != Kind::moments ? 1 : skips_nans_ ? 3 : 2;
    for (int i = 0; i < planes; ++i) pass.results.push_back(draft_.plane_count++);
    draft_.passes.push_back({pass});
    return {pass.results,
            first.cells * std::ssize(first_terms) + second.cells * std::ssize(second_terms)};
  }

  // `length` cells from `first` on along an axis. A long run is shorter ones, and a few cells.
  Partial run(const Partial& cells, Shape axis, std::int64_t first, std::int64_t length) {
    const auto terms = [&](std::int64_t start, std::int64_t count, std::int64_t stride) {
      std::vector<Term> list;
      for (std::int64_t i = 0; i < count; ++i)
        list.push_back({axis.rows * (start + i * stride), axis.cols * (start + i * stride)});
      return list;
    };
    if (length == 1 && first == 0) return cells;
    const std::int64_t parts = parts_in_run(length);
    const std::int64_t part = length / parts;
    Partial whole = combine(run(cells, axis, 0, part), terms(first, parts, part), cells,
                            terms(first + parts * part, length % parts, 1));
    last().step = axis * part;
    return whole;
  }

  // Each row is made of runs whose lengths are the powers of two in its own, from the shortest.
  Partial rows(const Partial& cells, const std::vector<Box>& runs) {
    const std::int64_t longest = std::ranges::max(runs, {}, &Box::cols).cols();
    Partial level = cells;
    Partial sum;
    for (std::int64_t length = 1; length <= longest; length *= 2) {
      if (length > 1) level = combine(level, {{0, 0}, {0, length / 2}});
      std::vector<Term> terms;
      for (const Box& row : runs) {
        if ((row.cols() & length) != 0) terms.push_back({row.top, row.left + row.cols() % length});
      }
      if (terms.empty()) continue;
      sum = combine(level, terms, sum, std::vector<Term>(sum.planes.empty() ? 0 : 1));
    }
    return sum;
  }

  FoldPass& last() { return std::get<FoldPass>(draft_.passes.back().work); }

 private:
  Partial with_terms(Partial source, const std::vector<Term>& terms) {
    if (terms.empty()) return {};
    source.terms = std::ssize(terms);
    for (const Term& term : terms) {
      source.offsets = bounds_of(source.offsets, own_cell.moved({term.dy, term.dx}));
      constants_.push_back(std::bit_cast<std::uint64_t>(
          std::array{static_cast<std::int32_t>(term.dy), static_cast<std::int32_t>(term.dx)}));
      constants_.push_back(cell_bits(term.weight, type_));
    }
    return source;
  }

  PlaneDraft& draft_;
  Kind kind_;
  bool skips_nans_;
  ElementType type_;
  std::vector<std::uint64_t>& constants_;
};

void blur(Folder& folder, const Partial& cells, double down, double across, ElementType type) {
  const auto [weights, factor] = gaussian_weights(std::max(down, across), type);
  const Shape axis = down > 0 ? Shape{1, 0} : Shape{0, 1};
  std::vector<Term> terms{{}};
  for (const double weight : weights)
    terms.push_back({terms.back().dy + axis.rows, terms.back().dx + axis.cols, weight});
  folder.combine(cells, terms);
  folder.last().number = factor;
  folder.last().step = axis;
  folder.last().sources.front().offsets = own_cell.grown(axis * std::ssize(weights));
}

}  // namespace

std::size_t add_fold_passes(PlaneDraft& draft, const Tree& tree, const Node& window,
                            std::size_t input, ElementType type,
                            std::vector<std::uint64_t>& constants) {
  const WindowForm form = WindowForm::of(window);
  Folder folder(draft, form, type, constants);
  const Partial cells{{input}};
  const Box bounds = bounds_of(tree, window, type);
  const bool keeps_order = form.fold == Fold::sum && form.shape == WindowShape::range &&
                           bounds.cells() <= limits::fold_cells;
  if (form.shape == WindowShape::gaussian) {
    blur(folder, cells, measure_of(tree, window, 0), measure_of(tree, window, 1), type);
  } else if (form.shape == WindowShape::table) {
    folder.combine(cells, terms_of(*tree.tables[form.table]));
  } else if (keeps_order || kind_of(form) >= Kind::median) {
    folder.combine(cells, terms_of(runs_of(tree, window)));
    if (form.fold == Fold::percentile)
      folder.last().number = measure_of(tree, window, window.operands.size() - 2);
  } else if (form.shape == WindowShape::disk) {
    folder.rows(cells, runs_of(tree, window));
  } else {
    const Partial across = folder.run(cells, {0, 1}, bounds.left, bounds.cols());
    folder.run(across, {1, 0}, bounds.top, bounds.rows());
  }
  // Moments that go into one plane are the variance.
  folder.last().results.resize(1);
  return folder.last().results.front();
}

}  // namespace chunkrun
