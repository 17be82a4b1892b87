#pragma once

#include "language/program.hpp"

namespace chunkrun {

struct ParseOptions {
  /// Takes the place of the stencil's own `until`.
  std::optional<SourceText> condition;
  /// Those of cell_size_names and coordinate_names that are fields.
  std::vector<std::string> varying_cell_sizes;
  /// Each is `NAME = EXPR`.
  std::vector<SourceText> records;
  /// These take the place of the values in the text.
  Tables tables;
  /// Whether it is a volume stencil even if its text does not show that.
  bool is_volume = false;
};

/// Throws UsageError.
Program parse_program(SourceText source, const ParseOptions& options = {});

/// Adds to `program` an expression of `step` and its params. Throws UsageError.
NodeId parse_series(Program& program, const SourceText& source);

}  // namespace chunkrun
