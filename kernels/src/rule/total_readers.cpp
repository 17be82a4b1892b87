#include "rule/total_readers.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/kernels/better_jobs.hpp>
#include <limits>

#include "language/evaluate.hpp"
#include "reductions/totals.hpp"

namespace chunkrun {
namespace {

template <class Word>
std::span<Word> words_of(const Rule::Total& total, std::span<Word> words) {
  return words.subspan(total.first_word, total.end_word - total.first_word);
}

double value_of(TotalKind kind, totals::Words words, ElementType type) {
  switch (kind) {
    case TotalKind::sum: return totals::sum_of(words, type);
    case TotalKind::mean: return totals::mean_of(words, type);
    case TotalKind::count:
    case TotalKind::changed: return static_cast<double>(words[0]);
    case TotalKind::max_change:
      return words[0] == 0 ? 0 : totals::value_of_key(words[0], type, true);
    default: return totals::value_of_key(words[0], type, kind != TotalKind::min);
  }
}

void merge_totals(const std::vector<Rule::Total>& all, std::span<const std::uint64_t> part,
                  std::span<std::uint64_t> words) {
  for (const Rule::Total& total : all) {
    const std::size_t word = total.first_word;
    switch (total.kind) {
      case TotalKind::sum:
      case TotalKind::mean: totals::add_sum(words_of(total, part), words_of(total, words)); break;
      case TotalKind::count:
      case TotalKind::changed: words[word] += part[word]; break;
      default: words[word] = std::max(words[word], part[word]);
    }
  }
}

void merge_tallies(const Rule& rule, std::span<const std::uint64_t> part,
                   std::span<std::uint64_t> words) {
  merge_totals(rule.totals, part, words);
  for (const Pass& pass : rule.tally_passes) merge_totals(pass.part->totals, part, words);
}

// Evaluates expressions in which `all` stand as params.
Evaluator<double> evaluated_on(const Rule& rule, std::span<const NodeId> roots,
                               const std::vector<Rule::Total>& all,
                               std::span<const std::uint64_t> words, Shape grid,
                               std::int64_t steps_done) {
  const ElementType type = rule.options.type;
  std::vector<double> values = rule.program_params;
  values.resize(limits::params);
  for (const Rule::Total& total : all)
    values.push_back(value_of(total.kind, words_of(total, words), type));
  values.resize(Condition::epsilon_param);
  values.push_back(type == ElementType::float32 ? std::numeric_limits<float>::epsilon()
                                                : std::numeric_limits<double>::epsilon());
  Evaluator<double> evaluator(rule.program->tree, roots, values);
  evaluator.evaluate({.step = steps_done, .grid = grid, .depth = rule.options.depth});
  return evaluator;
}

}  // namespace

void StepMeetings::merge(std::int64_t meeting, std::span<const std::uint64_t> part,
                         std::span<std::uint64_t> words) const {
  merge_totals(rule_.meetings[static_cast<std::size_t>(meeting)]->totals, part, words);
}

void RecordTaker::merge(std::span<const std::uint64_t> part, std::span<std::uint64_t> words) const {
  merge_tallies(rule_, part, words);
}

void RecordTaker::take(std::span<const std::uint64_t> words, Shape grid,
                       std::int64_t steps_done) const {
  for (std::size_t i = 0; i < rule_.options.records.size(); ++i) {
    const Record& record = rule_.options.records[i];
    const NodeId value =
        std::ranges::find(rule_.program->records, record.name, &Program::Record::name)->value;
    const Evaluator<double> values =
        evaluated_on(rule_, {&value, 1}, rule_.recorded_totals[i], words, grid, steps_done);
    if (record.take) record.take(steps_done, values.real(value));
  }
}

void ConditionTest::merge(std::span<const std::uint64_t> part,
                          std::span<std::uint64_t> words) const {
  merge_tallies(rule_, part, words);
}

Evaluator<double> ConditionTest::evaluated(std::span<const std::uint64_t> words, Shape grid,
                                           std::int64_t steps_done) const {
  std::vector<NodeId> roots{condition().holds};
  if (const auto& fallback = condition().fallback) roots.push_back(fallback->holds);
  return evaluated_on(rule_, roots, rule_.tested_totals, words, grid, steps_done);
}

bool ConditionTest::holds(std::span<const std::uint64_t> words, Shape grid,
                          std::int64_t steps_done) const {
  const Evaluator<double> values = evaluated(words, grid, steps_done);
  return values.flag(condition().holds) ||
         (condition().fallback && values.flag(condition().fallback->holds));
}

std::string ConditionTest::caveat(std::span<const std::uint64_t> words, Shape grid,
                                  std::int64_t steps_done) const {
  if (evaluated(words, grid, steps_done).flag(condition().holds)) return {};
  const std::string& origin = rule_.program->source.origin;
  return fmt::format("{} stopped short: {}{}", origin, printable(condition().fallback->warning),
                     better_job_than(origin));
}

// Follows the first operand that stands in the way, down to a comparison.
std::string ConditionTest::distance(std::span<const std::uint64_t> words, Shape grid,
                                    std::int64_t steps_done) const {
  const Tree& tree = rule_.program->tree;
  const Evaluator<double> values = evaluated(words, grid, steps_done);
  NodeId id = condition().holds;
  bool wanted = true;
  while (tree[id].op == Op::both || tree[id].op == Op::either || tree[id].op == Op::invert) {
    const std::vector<NodeId>& operands = tree[id].operands;
    wanted = wanted != (tree[id].op == Op::invert);
    id = values.flag(operands.front()) != wanted ? operands.front() : operands.back();
  }
  const auto found = condition().comparisons.find(id);
  if (found == condition().comparisons.end()) return {};
  const auto number = [&](NodeId side) {
    return tree[side].type == ValueType::real ? values.real(side)
                                              : static_cast<double>(values.integer(side));
  };
  const Condition::Comparison& comparison = found->second;
  return fmt::format("{} is {:.4g}, and must {}be {} {:.4g}", printable(comparison.left_text),
                     number(comparison.left), wanted ? "" : "not ", comparison.symbol,
                     number(comparison.right));
}

}  // namespace chunkrun
