#include "lowering/step_builder.hpp"

#include <fmt/format.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

#include "lowering/whole_footprint.hpp"
#include "reductions/totals.hpp"

namespace chunkrun {
namespace {

class StepBuilder {
 public:
  StepBuilder(Rule& rule, const StepDraft& step, const Expanded& source)
      : rule_(rule), step_(step), source_(source), own_(rule, rule, source) {}

  void run() {
    if (source_.total_places.size() > limits::step_totals) refuse_totals("in a step");
    add_tables();
    for (const StageDraft& stage : step_.stages) needs_.emplace_back(source_, stage.roots(), rule_);
    if (step_.loops.empty() && is_one_kernel(0, step_.stages.size())) {
      add_stages(rule_, own_, step_.stages, needs_);
      add_taps(rule_);
    } else {
      add_passes(rule_.passes, 0, step_.stages.size());
      add_tap_pass();
      list_meetings(rule_.passes);
    }
    add_tallies();
    rule_.analyse();
    settle_footprint(rule_);
    const bool is_needed = constants_.size() > limits::step_totals || !rule_.meetings.empty();
    if (is_needed) rule_.constants = std::make_shared<std::vector<std::uint64_t>>(constants_);
  }

 private:
  [[noreturn]] void refuse_totals(std::string_view where) const {
    throw UsageError(fmt::format("{} has more than {} totals {}.", rule_.program->source.origin,
                                 limits::step_totals, where));
  }

  PassBuilder pass_builder() { return {rule_, source_, constants_}; }

  void add_tables() {
    const Tree& tree = source_.tree;
    const ElementType type = rule_.options.type;
    rule_.tree.tables = tree.tables;
    rule_.table_places.resize(tree.tables.size());
    for (NodeId id = 0; id < tree.size(); ++id) {
      const auto table = static_cast<std::size_t>(tree[id].value);
      if (tree[id].op != Op::table || rule_.table_places[table] != 0) continue;
      const std::vector<double>& values = tree.tables[table]->values;
      const std::size_t start = constants_.size();
      rule_.table_places[table] = std::ssize(constants_) * 8 / size_of(type);
      // The terms that follow are loaded two words at a time.
      const std::int64_t words = 2 * ceil_div(std::ssize(values) * size_of(type), 16);
      constants_.resize(start + static_cast<std::size_t>(words));
      store_cells(values.data(), ElementType::float64, std::ssize(values), &constants_[start],
                  type);
    }
  }

  std::vector<NodeId> totals_at(std::size_t stage) const {
    std::vector<NodeId> found;
    for (const auto& entry : source_.total_places) {
      // An init is one stage, wherever its totals were written.
      if (std::min(TotalForm::of(source_.tree[entry.first]).stage, step_.stages.size() - 1) ==
          stage)
        found.push_back(entry.first);
    }
    return found;
  }

  bool is_one_kernel(std::size_t first_stage, std::size_t end_stage) const {
    for (std::size_t i = first_stage; i < end_stage; ++i) {
      if (!totals_at(i).empty() || !needs_[i].planes.empty()) return false;
    }
    return true;
  }

  Rule::Total with_words(TotalKind kind, NodeId value, std::size_t& next_word) const {
    const bool is_sum = kind == TotalKind::sum || kind == TotalKind::mean;
    const std::size_t first = next_word;
    next_word += is_sum ? totals::sum_words(rule_.options.type) : 1;
    return {kind, value, first, next_word};
  }

  // A total that is inside another needs a meeting before that one's.
  void add_meetings(std::vector<Pass>& passes, std::size_t stage) {
    for (std::vector<NodeId> left = totals_at(stage); !left.empty();) {
      std::vector<NodeId> waiting;
      std::vector<Rule::Total> ready;
      std::size_t words = 0;
      for (const NodeId id : left) {
        const Node& total = source_.tree[id];
        if (std::ranges::any_of(source_.tree.needed_by(total.operands), [&](NodeId part) {
              return std::ranges::binary_search(left, part);
            })) {
          waiting.push_back(id);
          continue;
        }
        ready.push_back(with_words(TotalForm::of(total).kind, total.operands.front(), words));
        ready.back().place = source_.total_places.at(id);
      }
      rule_.words_in_meeting = std::max(rule_.words_in_meeting, static_cast<std::int64_t>(words));
      passes.push_back(pass_builder().tally(ready));
      if (&passes == &rule_.passes && passes.size() == 1 && passes.front().planes.empty()) {
        rule_.looks_ahead = true;
        first_totals_ = std::move(ready);
      }
      left = std::move(waiting);
    }
  }

  bool opens_loop(std::size_t first_stage, std::size_t end_stage) const {
    return next_loop_ < step_.loops.size() && step_.loops[next_loop_].first_stage >= first_stage &&
           step_.loops[next_loop_].first_stage < end_stage;
  }

  // The stage that ends a step can tally for the next, which saves a trip through memory.
  std::vector<Rule::Total> totals_after(const std::vector<Pass>& passes, std::size_t stage) const {
    const bool is_last = &passes == &rule_.passes && stage + 1 == step_.stages.size() &&
                         !asks_for_taps(rule_.options);
    return is_last ? first_totals_ : std::vector<Rule::Total>();
  }

  void add_passes(std::vector<Pass>& passes, std::size_t first_stage, std::size_t end_stage) {
    for (std::size_t i = first_stage; i < end_stage;) {
      if (!opens_loop(i, i + 1)) {
        add_meetings(passes, i);
        if (!step_.stages[i].assignments.empty())
          passes.push_back(
              pass_builder().stage(step_.stages[i], needs_[i], totals_after(passes, i)));
        ++i;
        continue;
      }
      const StepDraft::Loop& loop = step_.loops[next_loop_++];
      if (!opens_loop(i, loop.end_stage) && is_one_kernel(i, loop.end_stage)) {
        passes.push_back(
            pass_builder().repeat(std::span(step_.stages).subspan(i, loop.end_stage - i),
                                  std::span(needs_).subspan(i), loop.turns, loop.depth));
      } else {
        passes.push_back({.turns = loop.turns, .depth = loop.depth});
        add_passes(passes.back().body, i, loop.end_stage);
      }
      i = loop.end_stage;
    }
  }

  void list_meetings(const std::vector<Pass>& passes) {
    for (const Pass& pass : passes) {
      if (pass.body.empty() && pass.part->stages.empty()) rule_.meetings.push_back(pass.part);
      for (std::int64_t turn = 0; !pass.body.empty() && turn < pass.turns; ++turn)
        list_meetings(pass.body);
      if (std::ssize(rule_.meetings) <= limits::meetings) continue;
      throw UsageError(fmt::format("{} takes totals more than {} times in a step.",
                                   rule_.program->source.origin, limits::meetings));
    }
  }

  // Taps act on what the last stage gives, so it passes on the fields that it would leave alone.
  void add_taps(Rule& part) const {
    std::set<std::string> assigned;
    for (const StageDraft& stage : step_.stages) {
      for (const Assignment& each : stage.assignments)
        assigned.insert(rule_.field_names[each.field]);
    }
    const auto add = [&](const std::string& name) {
      if (!assigned.contains(name)) {
        const std::vector names(assigned.begin(), assigned.end());
        throw UsageError(fmt::format(
            "sources and receivers need a field that the stencil assigns, and {} is not "
            "one. It assigns {}.{}",
            quote(name), quote_all(names), suggestion(name, names)));
      }
      const std::size_t field = rule_.field_number(name);
      if (std::ranges::count(part.tapped_fields, field) == 0) part.tapped_fields.push_back(field);
      if (!part.stages.back().assigns(field))
        part.stages.back().assignments.push_back({field, part.tree.read({field, 0, 0})});
    };
    for (const Source& source : rule_.options.sources) add(source.field);
    for (const Receivers& receivers : rule_.options.receivers) add(receivers.field);
  }

  // Its fields are numbered as the whole rule's, since the table of taps names them so.
  void add_tap_pass() {
    if (!asks_for_taps(rule_.options)) return;
    const std::shared_ptr<Rule> part = PartBuilder::start(rule_);
    part->options.sources = rule_.options.sources;
    part->options.receivers = rule_.options.receivers;
    PartBuilder builder(*part, rule_, source_);
    for (std::size_t field = 0; field < rule_.field_names.size(); ++field)
      builder.field_for({false, field});
    part->stages.emplace_back();
    add_taps(*part);
    part->analyse();
    rule_.tapped_fields = part->tapped_fields;
    rule_.passes.push_back({.part = part});
  }

  void add_tallies() {
    std::vector<Rule::Total> all;
    const auto placed = [&](const std::vector<Condition::Total>& wanted) {
      std::vector<Rule::Total> own;
      for (const Condition::Total& total : wanted) {
        const auto known = std::ranges::find_if(all, [&](const Rule::Total& other) {
          return other.kind == total.kind && other.value == total.value;
        });
        own.push_back(known != all.end() ? *known
                                         : all.emplace_back(with_words(total.kind, total.value,
                                                                       rule_.tallied_words)));
      }
      return own;
    };
    rule_.tested_totals = placed(step_.tested);
    for (const auto& record : step_.recorded) rule_.recorded_totals.push_back(placed(record));
    if (all.size() > limits::step_totals) refuse_totals("in its records and its stop test");
    if (!step_.recorded.empty())
      rule_.tallied_words = std::max<std::size_t>(rule_.tallied_words, 1);
    std::vector<Rule::Total> with_neighbours;
    for (Rule::Total total : all) {
      const Needs needs(source_, {&total.value, 1}, rule_);
      if (needs.are_of_one_cell(source_)) total.value = own_.add(needs).front();
      (needs.are_of_one_cell(source_) ? rule_.totals : with_neighbours).push_back(total);
    }
    if (!with_neighbours.empty())
      rule_.tally_passes.push_back(pass_builder().record(std::move(with_neighbours)));
  }

  Rule& rule_;
  const StepDraft& step_;
  const Expanded& source_;
  PartBuilder own_;
  /// One for each of the step's stages.
  std::vector<Needs> needs_;
  std::vector<std::uint64_t> constants_ = std::vector<std::uint64_t>(limits::step_totals);
  std::size_t next_loop_ = 0;
  std::vector<Rule::Total> first_totals_;
};

}  // namespace

void build_step(Rule& rule, const StepDraft& step, const Expanded& source) {
  StepBuilder(rule, step, source).run();
}

}  // namespace chunkrun
