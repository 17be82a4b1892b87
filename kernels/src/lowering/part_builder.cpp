#include "lowering/part_builder.hpp"

namespace chunkrun {
namespace {

// A plane costs a trip through memory and the fusing of steps, which is worth about this many
// additions.
constexpr double cost_of_plane = 200;

bool costs_more_than(const Tree& tree, NodeId root, double most) {
  std::set<NodeId> seen{root};
  for (std::vector<NodeId> left{root}; !left.empty() && most >= 0;) {
    const Node& node = tree[left.back()];
    left.pop_back();
    if (node.op == Op::window || node.op == Op::total) continue;
    most -= node.op == Op::shift ? 0 : cost_of(node);
    for (const NodeId operand : node.operands) {
      if (tree.varies(operand) && seen.insert(operand).second) left.push_back(operand);
    }
  }
  return most < 0;
}

Offset offset_for_operand(const Tree& tree, const Node& node, NodeId operand, Offset offset) {
  if (!tree.varies(operand)) return {};
  return {offset.dy + node.read.dy, offset.dx + node.read.dx, offset.dl + node.read.dl};
}

}  // namespace

Needs::Needs(const Expanded& source, std::span<const NodeId> wanted, const Rule& whole)
    : roots(wanted.begin(), wanted.end()) {
  const Tree& tree = source.tree;
  for (const NodeId root : roots) offsets[root].emplace();
  std::set<NodeId> shifted;
  std::size_t count = 0;
  // Users come after their operands, so a node's offsets are complete when its turn comes.
  for (auto entry = offsets.end(); entry != offsets.begin();) {
    const auto& [id, places] = *--entry;
    const Node& node = tree[id];
    // A volume's plane has no cells past the ends of its lines.
    const bool is_shared =
        shifted.contains(id) && places.size() > 1 && source.may_be_plane[id] &&
        std::ranges::none_of(places, &Offset::dl) &&
        (source.worth_planes.contains(id) ||
         costs_more_than(tree, id, cost_of_plane / static_cast<double>(places.size() - 1)));
    if (node.op == Op::window || is_shared) planes.insert(id);
    if (planes.contains(id) || node.op == Op::total) continue;
    for (const NodeId operand : node.operands) {
      if (node.op == Op::shift) shifted.insert(operand);
      for (const Offset& place : places)
        count +=
            offsets[operand].insert(offset_for_operand(tree, node, operand, place)).second ? 1 : 0;
      // A shift is no operation of its own, but is counted here.
      require_few_operations(count / 2, whole);
    }
  }
}

bool Needs::are_of_one_cell(const Expanded& source) const {
  return planes.empty() && std::ranges::all_of(offsets, [&](const auto& entry) {
           return !source.tree[entry.first].read.is_moved();
         });
}

std::shared_ptr<Rule> PartBuilder::start(const Rule& whole) {
  const StencilOptions& options = whole.options;
  auto part = std::make_shared<Rule>(Rule{.program = whole.program,
                                          .options = {.type = options.type,
                                                      .kernel = KernelChoice::general,
                                                      .most_fused_steps = options.most_fused_steps,
                                                      .fast_math = options.fast_math,
                                                      .seed = options.seed,
                                                      .slice = options.slice,
                                                      .depth = options.depth},
                                          .table_places = whole.table_places});
  part->tree.tables = whole.tree.tables;
  return part;
}

std::size_t PartBuilder::field_for(Slot slot) {
  if (&part_ == &whole_) return slot.index;
  const auto known = std::ranges::find(part_.slots, slot);
  if (known != part_.slots.end()) return static_cast<std::size_t>(known - part_.slots.begin());
  part_.slots.push_back(slot);
  part_.field_names.push_back(slot.is_plane ? "" : whole_.field_names[slot.index]);
  part_.boundaries.push_back(slot.is_plane ? Boundary{} : whole_.boundaries[slot.index]);
  part_.stored_types.push_back(slot.is_plane ? std::nullopt : whole_.stored_types[slot.index]);
  return part_.slots.size() - 1;
}

NodeId PartBuilder::leaf(NodeId id, Offset offset) {
  const Node& node = source_.tree[id];
  Tree& tree = part_.tree;
  const auto moved = [&](std::int64_t distance) {
    const NodeId position = tree.position(node.op);
    return distance == 0 ? position : tree.apply(Op::add, {position, tree.integer(distance)});
  };
  switch (node.op) {
    case Op::read:
      return tree.read({field_for({false, node.read.field}), node.read.dy + offset.dy,
                        node.read.dx + offset.dx, node.read.dl + offset.dl});
    case Op::row: return moved(offset.dy);
    case Op::col: return moved(offset.dx);
    case Op::along: return moved(offset.dl);
    case Op::total:
      return tree.intern(
          {.op = Op::total, .value = static_cast<std::int64_t>(source_.total_places.at(id))});
    case Op::param:
      if (!params_.contains(node.value)) {
        params_[node.value] = tree.param(part_.params.size());
        part_.params.push_back(source_.params[static_cast<std::size_t>(node.value)]);
      }
      return params_[node.value];
    case Op::step: return repeat_depth_ ? tree.counter(Counter::step) : tree.intern(node);
    case Op::counter:
      if (repeat_depth_ && node.value == static_cast<std::int64_t>(Counter::turn) + *repeat_depth_)
        return tree.position(Op::step);
      [[fallthrough]];
    default: return tree.intern(node);
  }
}

std::vector<NodeId> PartBuilder::add(const Needs& needs,
                                     const std::map<NodeId, std::size_t>& planes) {
  std::map<std::pair<NodeId, Offset>, NodeId> made;
  const auto make = [&](NodeId id, Offset offset) {
    if (needs.planes.contains(id))
      return part_.tree.read({field_for({true, planes.at(id)}), offset.dy, offset.dx});
    Node node = source_.tree[id];
    if (node.operands.empty() || node.op == Op::total) return leaf(id, offset);
    for (NodeId& operand : node.operands)
      operand = made.at({operand, offset_for_operand(source_.tree, node, operand, offset)});
    return node.op == Op::shift ? node.operands.front() : part_.tree.intern(node);
  };
  for (const auto& [id, places] : needs.offsets) {
    for (const Offset& offset : places) made[{id, offset}] = make(id, offset);
  }
  std::vector<NodeId> roots;
  roots.reserve(needs.roots.size());
  for (const NodeId root : needs.roots) roots.push_back(made.at({root, {}}));
  return roots;
}

}  // namespace chunkrun
