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

// One list of the table, with those inside it. A comma may follow the last item.
void parse_axis(ExpressionParser& parser, Tree& tree, const Token& name, Stencil::Table& table,
                std::size_t axis) {
  const Token& start = parser.peek();
  const bool is_row = axis + 1 == table.sides.size();
  std::int64_t count = 0;
  parser.expect("[");
  do {
    ++count;
    if (!is_row) {
      parse_axis(parser, tree, name, table, axis + 1);
      continue;
    }
    if (std::ssize(table.values) == Stencil::most_table_values)
      parser.fail(name, fmt::format("a table may have at most {} values.", table.values.size()));
    table.values.push_back(parse_entry(parser, tree));
  } while (parser.accept(",") && parser.peek().text != "]");
  parser.expect("]");
  std::int64_t& side = table.sides[axis];
  if (side != 0 && count != side) {
    parser.fail(start,
                fmt::format("this {} has {} {}, but the first has {}.", is_row ? "row" : "plane",
                            count, is_row ? "values" : "rows", side));
  }
  side = count;
}

}  // namespace

Stencil::Table parse_table_values(ExpressionParser& parser, Tree& tree, const Token& name,
                                  bool is_volume) {
  Stencil::Table table{std::string(name.text)};
  std::size_t axes = 1;
  while (parser.peek(axes).text == "[") ++axes;
  if (axes > (is_volume ? 3 : 2))
    parser.fail(parser.peek(axes - 1),
                "a table has one axis or two, or three in a volume stencil.");
  table.sides.resize(axes);
  parse_axis(parser, tree, name, table, 0);
  return table;
}

}  // namespace chunkrun
