#pragma once

#include "language/evaluate.hpp"
#include "rule/rule.hpp"

namespace chunkrun {

/// Evaluates a rule's condition on the totals that its kernels tally.
class ConditionTest final : public StopTest {
 public:
  /// The rule must have a condition, and outlive the test.
  explicit ConditionTest(const Rule& rule) : rule_(rule) {}

  std::int64_t interval() const override { return rule_.check_every; }
  std::int64_t word_count() const override {
    return static_cast<std::int64_t>(rule_.totals.back().end_word);
  }
  void merge(std::span<const std::uint64_t> part, std::span<std::uint64_t> words) const override;
  bool holds(std::span<const std::uint64_t> words, Shape grid,
             std::int64_t steps_done) const override;
  std::string distance(std::span<const std::uint64_t> words, Shape grid,
                       std::int64_t steps_done) const override;
  std::string caveat(std::span<const std::uint64_t> words, Shape grid,
                     std::int64_t steps_done) const override;

 private:
  Evaluator<double> evaluated(std::span<const std::uint64_t> words, Shape grid,
                              std::int64_t steps_done) const;
  const Condition& condition() const { return *rule_.program->condition; }

  const Rule& rule_;
};

}  // namespace chunkrun
