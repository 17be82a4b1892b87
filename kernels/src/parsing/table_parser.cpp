#include "parsing/table_parser.hpp"

#include "language/evaluate.hpp"

namespace chunkrun {
namespace {

double parse_entry(ExpressionParser& parser, Tree& tree) {
  // A plain number adds nothing to the tree, so that a long table stays within its limit.
  const bool is_negative = parser.peek().text == "-";
  const Token& number = parser.peek(is_negative ? 1 : 0);
  const std::string_view next = parser.peek(is_negative ? 2 : 1).text;
  const std::optional<double> plain = parse_real(number.text);
  if (plain && number.kind != Token::Kind::name && (next == "," || next == "]")) {
    parser.move_to(parser.position() + (is_negative ? 2 : 1));
    return is_negative ? -*plain : *plain;
  }
  const Token& start = parser.peek();
  const NodeId value = tree.convert(parser.parse_value(), ValueType::real);
  const char* rule = "a table's entries may use only numbers";
  parser.require_only(start, value, rule);
  if (tree.find(value, [](const Node& node) { return node.op == Op::param; }))
    parser.fail(start, fmt::format("{}.", rule));
  return value_of(tree, value);
}

// Returns how many there are. A comma may follow the last.
template <class ParseItem>
std::int64_t parse_list(ExpressionParser& parser, ParseItem parse_item) {
  std::int64_t count = 0;
  parser.expect("[");
  do {
    parse_item();
    ++count;
  } while (parser.accept(",") && parser.peek().text != "]");
  parser.expect("]");
  return count;
}

}  // namespace

Stencil::Table parse_table_values(ExpressionParser& parser, Tree& tree, const Token& name) {
  Stencil::Table table{std::string(name.text)};
  const auto parse_row = [&] {
    return parse_list(parser, [&] {
      if (parser.peek().text == "[") parser.fail(parser.peek(), "a table has one axis or two.");
      if (std::ssize(table.values) == Stencil::most_table_values)
        parser.fail(name, fmt::format("a table may have at most {} values.", table.values.size()));
      table.values.push_back(parse_entry(parser, tree));
    });
  };
  if (parser.peek(1).text != "[") {
    table.sides = {parse_row()};
    return table;
  }
  std::optional<std::int64_t> cols;
  const std::int64_t rows = parse_list(parser, [&] {
    const Token& start = parser.peek();
    const std::int64_t length = parse_row();
    if (length != cols.value_or(length))
      parser.fail(start,
                  fmt::format("this row has {} values, but the first has {}.", length, *cols));
    cols = length;
  });
  table.sides = {rows, cols.value_or(0)};
  return table;
}

}  // namespace chunkrun
