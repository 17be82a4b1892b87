#include "stop_test.hpp"

#include "evaluate.hpp"
#include "totals.hpp"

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

}  // namespace

void ConditionTest::merge(std::span<const std::uint64_t> part,
                          std::span<std::uint64_t> words) const {
  for (const Rule::Total& total : rule_.totals) {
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

bool ConditionTest::holds(std::span<const std::uint64_t> words, Shape grid,
                          std::int64_t steps_done) const {
  std::vector<double> values = rule_.program_params;
  values.resize(limits::params);
  for (const Rule::Total& total : rule_.totals)
    values.push_back(value_of(total.kind, words_of(total, words), rule_.options.type));
  const NodeId holds = rule_.program->condition->holds;
  Evaluator<double> evaluator(rule_.program->tree, {&holds, 1}, values);
  evaluator.evaluate({.step = steps_done, .grid = grid});
  return evaluator.flag(holds);
}

}  // namespace chunkrun
