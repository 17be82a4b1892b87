#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "language/window.hpp"

namespace chunkrun {

/// A function of single values, in terms of the tree's operations.
struct Function {
  std::string_view name;
  std::size_t arity;
  Op op;
  /// Null if the function is `op` itself.
  NodeId (*expand)(Tree& tree, const std::vector<NodeId>& arguments) = nullptr;

  NodeId apply(Tree& tree, const std::vector<NodeId>& arguments) const;
};

/// Null if there is none of that name.
const Function* find_function(std::string_view name);
std::vector<std::string> function_names();

/// The fold of the values, one by one. It is not for a percentile or a weighted sum.
NodeId fold_values(Tree& tree, Fold kind, bool skips_nans, const std::vector<NodeId>& values);

/// The percentile `rank` of the values, with the bits that a 2D window's has in that type.
NodeId percentile_of(Tree& tree, double rank, bool skips_nans, const std::vector<NodeId>& values,
                     ElementType type);

/// The value of `pi`, `nan`, `inf`, `row`, `col`, `step`, `rows` or `cols`, and in a volume of
/// `plane` or `planes`.
std::optional<NodeId> predefined_value(Tree& tree, std::string_view name, bool is_volume);
std::vector<std::string> predefined_names(bool is_volume);

}  // namespace chunkrun
