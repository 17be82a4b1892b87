#pragma once

#include <array>
#include <chunkrun/kernels/stencil.hpp>
#include <set>
#include <variant>

/// What a job needs to know of a stencil before and after its steps.
namespace chunkrun {

inline constexpr std::array<std::string_view, 2> cell_size_names{"cell_dx", "cell_dy"};
inline constexpr std::string_view plane_step_name = "cell_dz";
inline constexpr std::array<std::string_view, 2> coordinate_names{"coord_x()", "coord_y()"};
/// In the order of EdgeMode.
inline constexpr std::array<std::string_view, 7> edge_mode_names{
    "nearest", "wrap", "reflect", "mirror", "constant", "fixed", "odd"};

/// Throws UsageError if it is out of range. `between` says what the steps lie between.
void require_interval(std::int64_t steps, std::string_view between);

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

/// The fields that `range_of` is asked about.
std::set<std::string> fields_with_required_range(const Stencil& stencil);

/// The field's own in `given`, or the common one there, or else what the stencil says.
Boundary boundary_of(const Stencil& stencil, const std::string& field, const Boundaries& given);

/// Whether its text or its boundaries hold a NaN, so that one in a result need not be a fault.
bool mentions_nan(const Stencil& stencil, const StencilOptions& options);

/// Text in the language without its comments, empty statements and layout: each token is followed
/// by a space, and each statement by a line end. Throws UsageError.
std::string bare_code(const std::string& text, const std::string& origin);

/// Whether its results depend on a param, such as `metres_in(z)`, that has not been set.
bool depends_on_default(const Stencil& stencil, std::string_view param);

/// The param that takes that one as its default, and so is the one for users to set. Else itself.
std::string param_that_settles(const Stencil& stencil, const std::string& param);

/// Whether its text mentions that param, set or not.
bool has_param(const Stencil& stencil, std::string_view param);

/// Whether it has a stop test, a `require` on a field's range, or a total in a step or an init.
bool takes_totals(const Stencil& stencil);

/// Whether its step and its inits can run on a stack of slices.
bool can_stack_slices(const Stencil& stencil, const StencilOptions& options);

bool draws_random_numbers(const Stencil& stencil);

/// Whether it uses `coord_x()` or `coord_y()`, and that is still the column or the row.
bool needs_coordinate(const Stencil& stencil, std::string_view name);

/// Whether a step or an init reads any cell but its own.
bool reads_neighbours(const Stencil& stencil);

/// For a built-in, the texts that earlier releases had, with this one's settings. Old checkpoints
/// resume with those.
std::vector<Stencil> retired_forms_of(const Stencil& stencil);

}  // namespace chunkrun
