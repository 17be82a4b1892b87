#include "parsing/stage_builder.hpp"

#include <utility>

namespace chunkrun {

void StageBuilder::require_assignment() const {
  const Token& next = parser_.peek();
  const auto used = std::ranges::count_if(program_.stages, std::not_fn(&Stage::empty));
  if (static_cast<std::size_t>(used) > limits::stages)
    parser_.fail(next, fmt::format("a stencil may have at most {} stages.", limits::stages));
  if (!program_.stages.back().empty() || follows_repeat_) return;
  parser_.fail(next, program_.stages.size() == 1
                         ? "nothing is assigned. A stencil needs a statement such as u = u[0,1]."
                         : "nothing is assigned in the stage that ends here.");
}

std::vector<std::optional<std::size_t>> StageBuilder::changed_fields(
    std::size_t first_stage) const {
  std::set<std::size_t> assigned;
  for (const Stage& stage : std::span(program_.stages).subspan(first_stage)) {
    for (const Assignment& assignment : stage) assigned.insert(assignment.field);
  }
  const Tree& tree = program_.tree;
  std::vector<std::optional<std::size_t>> changed(tree.size());
  for (NodeId id = 0; id < tree.size(); ++id) {
    const Node& node = tree[id];
    if (node.op == Op::read && assigned.contains(node.read.field)) changed[id] = node.read.field;
    for (const NodeId operand : node.operands) {
      if (changed[operand] && node.op != Op::total) changed[id] = changed[operand];
    }
  }
  return changed;
}

void StageBuilder::start_stage() {
  const auto changed = changed_fields(program_.stages.size() - 1);
  for (const auto& [name, value] : program_.values) {
    if (!changed[value]) continue;
    parser_.outdated_lets.emplace(
        name, fmt::format("reads {}, which an earlier stage has changed since. Define it again "
                          "here, or assign it to a field to keep its value.",
                          quote(program_.fields[*changed[value]].name)));
  }
  program_.stages.emplace_back();
  follows_repeat_ = false;
}

void StageBuilder::then() {
  require_assignment();
  start_stage();
}

void StageBuilder::open_repeat(const Token& start, const Token& brace, NodeId count) {
  if (program_.repeats.size() == limits::repeats || open_.size() == limits::repeat_nesting) {
    parser_.fail(start,
                 fmt::format("a stencil may have at most {} repeats, nested at most {} deep.",
                             limits::repeats, limits::repeat_nesting));
  }
  start_stage();
  open_.push_back({program_.repeats.size(), brace, {}, std::exchange(parser_.lets_used, {})});
  program_.repeats.push_back({program_.stages.size() - 1, 0, count, start.offset});
  ++parser_.repeat_depth;
}

void StageBuilder::close_repeat(const Token& brace) {
  if (open_.empty()) parser_.fail(brace, "this brace closes no repeat.");
  require_assignment();
  OpenRepeat closed = std::move(open_.back());
  open_.pop_back();
  Program::Repeat& repeat = program_.repeats[closed.index];
  repeat.end_stage = program_.stages.size();
  const auto changed = changed_fields(repeat.first_stage);
  for (const auto& [let, use] : parser_.lets_used) {
    if (closed.own_lets.contains(let)) continue;
    closed.lets_used_outside.emplace(let, use);
    if (!changed[let.second]) continue;
    parser_.fail(use,
                 fmt::format("{} reads {}, which each turn of the repeat changes. Define it "
                             "inside the repeat, or assign it to a field to keep its value.",
                             quote(let.first), quote(program_.fields[*changed[let.second]].name)));
  }
  parser_.lets_used = std::move(closed.lets_used_outside);
  for (const auto& let : closed.own_lets)
    parser_.outdated_lets[let.first] = "belongs to a repeat that has ended. Define it again here.";
  --parser_.repeat_depth;
  start_stage();
  follows_repeat_ = true;
}

void StageBuilder::note_let(std::string_view name) {
  if (!open_.empty()) open_.back().own_lets.emplace(name, program_.values.find(name)->second);
}

void StageBuilder::finish() const {
  if (!open_.empty()) parser_.fail(open_.back().brace, "this brace is never closed.");
  require_assignment();
}

}  // namespace chunkrun
