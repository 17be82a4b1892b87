// What square brackets can hold: a neighbour's offsets, a window, or a table's indices.
#include <cmath>

#include "language/evaluate.hpp"
#include "parsing/expression_parser.hpp"

namespace chunkrun {

NodeId ExpressionParser::parse_bracket(const Token& start, NodeId value) {
  require_single(value);
  expect("[");
  const auto mentioned = [&](NodeId cells) {
    window_mentions_.insert_or_assign(cells, std::pair<TokenCursor, Token>(*this, start));
    return cells;
  };
  if ((peek().text == "box" || peek().text == "disk") && peek(1).text == "(")
    return mentioned(parse_shaped_window(value));
  const OffsetRange down = parse_offsets();
  const auto parse_next = [&] {
    const std::string_view name = start.kind == Token::Kind::name ? start.text : "u";
    if (peek().text == "]" && program_.is_volume)
      fail(
          peek(),
          fmt::format("in a volume, a neighbour has three offsets, planes first, as in {}[0,-1,0].",
                      name));
    if (peek().text == "]")
      fail(peek(), fmt::format("a neighbour has two offsets, rows first, as in {}[-1,0].", name));
    expect(",");
    return parse_offsets();
  };
  const OffsetRange across = parse_next();
  const OffsetRange along = program_.is_volume ? parse_next() : OffsetRange{0, 0};
  expect("]");
  if (down.size() * across.size() * along.size() == 1) {
    const NodeId moved = tree_.shift(value, down.first, across.first, along.first);
    const Read& read = tree_[moved].read;
    if (std::max({std::abs(read.dy), std::abs(read.dx), std::abs(read.dl)}) > limits::reach)
      fail(start, fmt::format("an offset may be at most {}.", limits::reach));
    return moved;
  }
  if (down.size() * across.size() > limits::fold_cells &&
      std::max({-down.first, down.last, -across.first, across.last}) > limits::radius) {
    fail(start, fmt::format("a window of more than {} cells may have offsets of at most {}.",
                            limits::fold_cells, limits::radius));
  }
  std::vector<NodeId> operands{value};
  for (const std::int64_t offset : {down.first, down.last, across.first, across.last})
    operands.push_back(tree_.real(static_cast<double>(offset)));
  for (const std::int64_t offset : {along.first, along.last}) {
    if (program_.is_volume) operands.push_back(tree_.real(static_cast<double>(offset)));
  }
  return mentioned(tree_.intern({.op = Op::cells,
                                 .operands = std::move(operands),
                                 .value = WindowForm{WindowShape::range}.packed()}));
}

std::vector<NodeId> ExpressionParser::parse_for_each_axis(std::string_view what,
                                                          std::string_view has_one) {
  std::vector<NodeId> measures{parse_measure(what)};
  const bool has_each = peek().text == ",";
  while (measures.size() < (program_.is_volume ? 3U : 2U)) {
    if (has_each && !accept(","))
      fail(peek(), fmt::format("in a volume, {} or three, planes first.", has_one));
    measures.push_back(has_each ? parse_measure(what) : measures.back());
  }
  return measures;
}

NodeId ExpressionParser::parse_shaped_window(NodeId value) {
  if (peek().text == "disk" && program_.is_volume)
    fail(peek(), "a volume stencil has no disks. Its windows are boxes and ranges.");
  const bool is_box = take().text == "box";
  expect("(");
  std::vector<NodeId> operands = is_box ? parse_for_each_axis("a radius", "a box has one radius")
                                        : std::vector{parse_measure("a radius")};
  operands.insert(operands.begin(), value);
  expect(")");
  expect("]");
  return tree_.intern(
      {.op = Op::cells,
       .operands = std::move(operands),
       .value = WindowForm{is_box ? WindowShape::box : WindowShape::disk}.packed()});
}

// It may use a cell size, as long as that is one number.
NodeId ExpressionParser::parse_measure(std::string_view what) {
  const Token& start = peek();
  const NodeId measure = tree_.convert(parse_value(), ValueType::real);
  const std::optional<Node> stray = tree_.find(measure, [](const Node& node) {
    if (node.op == Op::param) return static_cast<std::size_t>(node.value) >= limits::params;
    return is_variable(node);
  });
  if (!stray) return measure;
  const std::string rule = fmt::format("{} may use only numbers and params", what);
  if (stray->op != Op::read) fail(start, fmt::format("{}.", rule));
  const std::string& name = program_.fields[stray->read.field].name;
  if (program_.is_cell_size(name))
    fail(start, fmt::format("{}, but {} differs from cell to cell of this grid.", rule, name));
  fail(start, fmt::format("{}, and {} is not one.{}", rule, quote(name),
                          suggestion(name, Program::names_of(program_.params))));
}

ExpressionParser::OffsetRange ExpressionParser::parse_offsets() {
  const Token& start = peek();
  const std::int64_t first = parse_offset();
  const OffsetRange range{first, accept("..") ? parse_offset() : first};
  if (peek().text == ":")
    fail(peek(), "a window is written with two points and includes both ends, as in u[-1..1,0].");
  if (range.size() >= 1) return range;
  if (!is_trying_) fail(start, "this range is empty. Put the lower offset first.");
  return {first, first};
}

// A function's argument may stand for the number.
std::int64_t ExpressionParser::parse_offset() {
  const std::size_t start = position();
  const bool is_negative = accept("-");
  if (!is_negative) accept("+");
  const Token& token = peek();
  std::optional<double> offset;
  if (token.kind == Token::Kind::integer &&
      contains(std::array{",", "]", "..", ":"}, peek(1).text)) {
    offset = (is_negative ? -1.0 : 1.0) * static_cast<double>(parse_whole_number());
  } else if (token.kind != Token::Kind::symbol || token.text == "(") {
    move_to(start);
    const NodeId value = parse_value();
    if (token.kind != Token::Kind::real && !tree_.find(value, is_variable))
      offset = value_of(tree_, tree_.convert(value, ValueType::real));
    if (is_trying_ && offset) offset = 0;
  }
  if (!offset || *offset != std::floor(*offset)) {
    move_to(start + (is_negative ? 1 : 0));
    fail_expecting("a whole number as the offset from this cell, as in u[-1,0] or u[-1..1,0]");
  }
  if (std::abs(*offset) > static_cast<double>(limits::reach))
    fail(token, fmt::format("an offset may be at most {}.", limits::reach));
  return static_cast<std::int64_t>(*offset);
}

NodeId ExpressionParser::parse_table_entry(const Token& name, std::size_t table) {
  if (!accept("[")) {
    fail(name, fmt::format("{0} is a table. Take an entry as {1}[i] or {1}[i,j], or give it to "
                           "correlate.",
                           quote(name.text), name.text));
  }
  std::vector<NodeId> indices{tree_.convert(parse_value(), ValueType::real)};
  while (indices.size() < 3 && accept(","))
    indices.push_back(tree_.convert(parse_value(), ValueType::real));
  expect("]");
  const std::vector<std::int64_t>& sides = tree_.tables[table]->sides;
  if (!sides.empty() && sides.size() != indices.size()) {
    constexpr std::array takes{"one axis, and takes one index", "two axes, and takes two indices",
                               "three axes, and takes three indices"};
    fail(name, fmt::format("the table {} has {}.", quote(name.text), takes.at(sides.size() - 1)));
  }
  if (indices.size() == 1) indices.insert(indices.begin(), tree_.real(0));
  if (indices.size() == 3) {
    // Its planes lie one below another, so each index is clamped before they are joined.
    const auto side = [&](std::size_t axis) { return sides.empty() ? 1 : sides[axis]; };
    const auto place = [&](std::size_t axis) {
      const NodeId from_0 = tree_.apply(Op::max, {indices[axis], tree_.real(0)});
      return tree_.apply(Op::floor,
                         {tree_.apply(Op::min, {from_0, tree_.integer(side(axis) - 1)})});
    };
    const NodeId first_row = tree_.apply(Op::multiply, {place(0), tree_.integer(side(1))});
    indices = {tree_.apply(Op::add, {first_row, place(1)}), indices[2]};
  }
  return tree_.intern(
      {.op = Op::table, .operands = std::move(indices), .value = static_cast<std::int64_t>(table)});
}

std::optional<std::vector<NodeId>> ExpressionParser::cells_of_range(const Token& name, NodeId id,
                                                                    std::int64_t most) {
  const Node window = tree_[id];
  if (WindowForm::of(window).shape != WindowShape::range) return std::nullopt;
  const OffsetBlock offsets = block_of_range(tree_, window, program_.is_volume);
  if (offsets.cells() > most) return std::nullopt;
  // Equal windows add no operations, but each takes time and memory.
  if ((fold_cells_ += offsets.cells()) > limits::all_fold_cells) {
    fail(name, fmt::format("a stencil's windows may have at most {} cells in all.",
                           limits::all_fold_cells));
  }
  return offsets.shifts_of(tree_, window.operands.front());
}

}  // namespace chunkrun
