#include "codegen/prelude_source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <kernel_templates.hpp>

#include "codegen/small_integers.hpp"
#include "codegen/update_source.hpp"

namespace chunkrun {
namespace {

std::string_view mode_name(const Edge& edge) {
  switch (edge.mode) {
    case EdgeMode::reflect: return "REFLECT";
    case EdgeMode::mirror: return "MIRROR";
    case EdgeMode::constant: return "CONSTANT";
    case EdgeMode::wrap: return "WRAP";
    case EdgeMode::odd: return "ODD";
    default: return "NEAREST";
  }
}

std::string edge_definitions(const Rule& rule, std::size_t field) {
  const Boundary& boundary = rule.boundaries[field];
  std::vector<std::string_view> modes;
  std::vector<std::string> values;
  for (const Edge& edge : boundary.edges()) {
    modes.push_back(rule.is_plane(field) ? "OPEN" : mode_name(edge));
    values.push_back(real_literal(rule, edge.value));
  }
  std::string text = fmt::format(
      "#define EDGES{0} ((int4)({1}))\n#define EDGE_VALUES{0} ((real4)({2}))\n", field,
      fmt::join(std::span(modes).first(4), ", "), fmt::join(std::span(values).first(4), ", "));
  if (!rule.is_volume()) return text;
  return text +
         fmt::format(
             "#define ENDS{0} ((int2)({1}, {2}))\n#define END_VALUES{0} ((real2)({3}, {4}))\n",
             field, modes[4], modes[5], values[4], values[5]);
}

std::string stage_lists(const Rule& rule, std::size_t index) {
  const Rule::Stage& stage = rule.stages[index];
  std::string text = fmt::format("#define READS{}(X)", index);
  for (const Read& read : stage.reads) {
    text += fmt::format(" X({}, {}, {}, {}, {}, {})", stage.read_index(read), read.field, read.dy,
                        read.dx, read.dl, rule.writes(read.field, index));
  }
  text += fmt::format("\n#define RESULTS{}(X)", index);
  for (const Assignment& assignment : stage.assignments)
    text += fmt::format(" X({}, {})", assignment.field, rule.writes(assignment.field, index + 1));
  return text + "\n";
}

template <class IsListed>
std::string list(std::string_view name, std::size_t count, IsListed is_listed) {
  std::string text = fmt::format("#define FOR_EACH_{}(X)", name);
  for (std::size_t i = 0; i < count; ++i) {
    if (is_listed(i)) text += fmt::format(" X({})", i);
  }
  return text + "\n";
}

}  // namespace

std::string vectors_source(const StencilOptions& options, const DeviceInfo& device,
                           std::int64_t width) {
  const bool is_nvidia_float =
      device.nvidia_capability > 0 && width == 1 && options.type == ElementType::float32;
  const bool has_native_min = is_nvidia_float && device.nvidia_capability >= 80 &&
                              options.kernel != KernelChoice::fused_gpu_portable;
  return fmt::format(
      "#define REAL_BYTES {}\n#define WIDTH {}\n#define FAST_MATH {:d}\n#define NATIVE_MIN "
      "{:d}\n#define CHOOSES_BITS {:d}\n{}",
      size_of(options.type), width, options.fast_math, has_native_min, is_nvidia_float,
      embedded_text(kernel_templates, "vectors"));
}

std::string prelude_source(const Rule& rule, const DeviceInfo& device, Shape grid,
                           std::int64_t width) {
  const std::vector<FieldAccess>& fields = rule.footprint.fields;
  const StencilOptions& options = rule.options;
  std::string text = vectors_source(options, device, width);
  const auto define = [&](const char* name, auto value) {
    text += fmt::format("#define {} {:d}\n", name, value);
  };
  define("LONG_ATOMICS", device.has_int64_atomics);
  define("EXTRAS", rule.takes_extras());
  define("REACH_Y", rule.footprint.reach.rows);
  define("REACH_X", rule.footprint.reach.cols);
  define("VOLUME", rule.is_volume());
  define("REACH_L", rule.line_reach());
  define("SMALL_SIDES", has_small_sides(grid, options.depth));
  define("LAST_STAGE", std::ssize(rule.stages) - 1);
  define("ROW_WRAPS", rule.footprint.wraps_rows);
  define("COL_WRAPS", rule.footprint.wraps_cols);
  define("ROW_SEAMS", rule.has_row_seams);
  define("COL_SEAMS", rule.has_col_seams);
  define("CLOSED_ROWS", rule.framing.closes_rows);
  define("CLOSED_COLS", rule.framing.closes_cols);
  define("PACKED_COLS", rule.framing.packed_cols);
  define("SLICES", options.slice_rows > 0);
  define("SOURCES", rule.takes_taps() ? options.sources.size() : 0);
  define("RECEIVERS", rule.takes_taps() ? options.receivers.size() : 0);
  for (std::size_t field = 0; field < fields.size(); ++field) text += edge_definitions(rule, field);
  for (std::size_t stage = 0; stage < rule.stages.size(); ++stage) text += stage_lists(rule, stage);
  text += "#define FOR_EACH_USED_TOTAL(X)";
  for (NodeId id = 0; id < rule.tree.size(); ++id) {
    if (rule.tree[id].op == Op::total) text += fmt::format(" X({})", rule.tree[id].value);
  }
  text += "\n";
  const auto always = [](std::size_t /*index*/) { return true; };
  return text + list("STAGE", rule.stages.size(), always) +
         list("PARAM", rule.params.size(), always) + list("FIELD", fields.size(), always) +
         list("INPUT", fields.size(), [&](std::size_t i) { return fields[i].read; }) +
         list("OUTPUT", fields.size(), [&](std::size_t i) { return fields[i].written; }) +
         list("PLANE_IN", fields.size(),
              [&](std::size_t i) { return rule.is_plane(i) && fields[i].read; }) +
         list("PLANE_OUT", fields.size(),
              [&](std::size_t i) { return rule.is_plane(i) && fields[i].written; }) +
         list("TAPPED", fields.size(),
              [&](std::size_t i) {
                return std::count(rule.tapped_fields.begin(), rule.tapped_fields.end(), i) > 0;
              }) +
         std::string(embedded_text(kernel_templates, "prelude"));
}

}  // namespace chunkrun
