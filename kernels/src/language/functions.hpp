#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "language/tree.hpp"

namespace chunkrun {

/// A function of the language, in terms of the tree's operations.
struct Function {
  std::string_view name;
  /// How many arguments it takes, or 0 for any number, among which may be windows.
  std::size_t arity;
  Op op;
  /// Null if the function is `op` itself, or `op` folded over its arguments from the left.
  NodeId (*expand)(Tree& tree, const std::vector<NodeId>& arguments) = nullptr;

  NodeId apply(Tree& tree, const std::vector<NodeId>& arguments) const;
};

/// Null if there is none of that name.
const Function* find_function(std::string_view name);
std::vector<std::string> function_names();

/// The value of `pi`, `nan`, `inf`, `row`, `col`, `step`, `rows` or `cols`.
std::optional<NodeId> predefined_value(Tree& tree, std::string_view name);
std::vector<std::string> predefined_names();

}  // namespace chunkrun
