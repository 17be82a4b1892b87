#pragma once

#include <chunkrun/kernels/stencil.hpp>
#include <variant>

/// What a job needs to know of a stencil before and after its steps.
namespace chunkrun {

/// How a field gets its start: as one value, as another field's cells, or else by one step of a
/// rule.
struct Init {
  std::string field;
  std::variant<double, std::string, BoundOperator> start;
};

/// What sets up the fields that are not among `inputs`, in order.
std::vector<Init> inits_of(const Stencil& stencil, const std::vector<std::string>& inputs,
                           const StencilOptions& options);

struct FieldRange {
  double min = 0;
  double max = 0;
};

/// Throws UsageError, with the values at fault, if a `require` fails. Those on fields' ranges are
/// skipped if `range_of` is null.
void check_requirements(const Stencil& stencil,
                        const std::function<FieldRange(const std::string&)>& range_of = nullptr);

/// The field's own in `given`, or the common one there, or else what the stencil says.
Boundary boundary_of(const Stencil& stencil, const std::string& field, const Boundaries& given);

/// Whether its text or its boundaries hold a NaN, so that one in a result need not be a fault.
bool mentions_nan(const Stencil& stencil, const StencilOptions& options);

/// Text in the language without its comments, empty statements and layout: each token is followed
/// by a space, and each statement by a line end. Throws UsageError.
std::string bare_code(const std::string& text, const std::string& origin);

}  // namespace chunkrun
