#pragma once

#include "language/evaluate.hpp"
#include "rule/rule.hpp"

/// What the host does with the totals that a rule's kernels tally. The rule must outlive each.
namespace chunkrun {

class StepMeetings final : public Meetings {
 public:
  explicit StepMeetings(const Rule& rule) : rule_(rule) {}

  std::int64_t count() const override { return std::ssize(rule_.meetings); }
  bool looks_ahead() const override { return rule_.looks_ahead; }
  std::int64_t word_count() const override { return rule_.words_in_meeting; }
  void merge(std::int64_t meeting, std::span<const std::uint64_t> part,
             std::span<std::uint64_t> words) const override;

 private:
  const Rule& rule_;
};

class RecordTaker final : public Recorder {
 public:
  explicit RecordTaker(const Rule& rule) : rule_(rule) {}

  std::int64_t interval() const override { return rule_.options.record_every; }
  std::int64_t word_count() const override {
    return static_cast<std::int64_t>(rule_.tallied_words);
  }
  void merge(std::span<const std::uint64_t> part, std::span<std::uint64_t> words) const override;
  void take(std::span<const std::uint64_t> words, Shape grid,
            std::int64_t steps_done) const override;

 private:
  const Rule& rule_;
};

/// For a rule that has a condition.
class ConditionTest final : public StopTest {
 public:
  explicit ConditionTest(const Rule& rule) : rule_(rule) {}

  std::int64_t interval() const override { return rule_.check_every; }
  std::int64_t word_count() const override {
    return static_cast<std::int64_t>(rule_.tallied_words);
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
