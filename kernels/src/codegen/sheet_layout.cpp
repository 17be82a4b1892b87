#include "codegen/sheet_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/units.hpp>

namespace chunkrun {
namespace {

// A volume's beams overlap so much that it is better to outgrow an old core's L2 cache than to
// keep within it. The sheets are on a thread's stack, which this bounds too.
constexpr std::int64_t sheet_cache_bytes = 768 * kibibyte;

Offset farther(Offset a, Offset b) {
  return {std::max(a.dy, b.dy), std::max(a.dx, b.dx), std::max(a.dl, b.dl)};
}

// How far a stage looks in a field, either way along each axis. Empty if it does not read it.
std::optional<Offset> reach_in(const Rule::Stage& stage, std::size_t field) {
  std::optional<Offset> reach;
  for (const Read& read : stage.reads) {
    if (read.field == field)
      reach = farther(reach.value_or(Offset{}),
                      {std::abs(read.dy), std::abs(read.dx), std::abs(read.dl)});
  }
  return reach;
}

// The planes and the lines on each side that a step has lost by the end of a stage.
Shape lost_after(const Rule& rule, std::size_t stage) {
  Shape lost;
  for (const Rule::Stage& each : std::span(rule.stages).first(stage + 1))
    lost = {lost.rows + each.reach.rows, lost.cols + each.reach.cols};
  return lost;
}

// What a launch's stages need of one field.
struct FieldUse {
  // The planes of a version that are kept, by how far they trail the newest of all.
  struct Version {
    std::int64_t least_lag = std::numeric_limits<std::int64_t>::max();
    std::optional<std::int64_t> most_lag;  // Empty if nothing reads it.
    bool needs_padding = false;
  };

  FieldUse(const Rule& rule, std::size_t field, std::int64_t steps) {
    for (std::int64_t level = 0; level < steps; ++level) {
      for (std::size_t stage = 0; stage < rule.stages.size(); ++stage) {
        const Shape lost = lost_after(rule, stage);
        const std::int64_t lag = level * rule.footprint.reach.rows + lost.rows;
        if (const auto looks = reach_in(rule.stages[stage], field)) {
          reach = farther(reach, *looks);
          versions.back().least_lag = std::min(versions.back().least_lag, lag - looks->dy);
          versions.back().most_lag = std::max(versions.back().most_lag, {lag + looks->dy});
          versions.back().needs_padding = versions.back().needs_padding || *looks != Offset{};
          if (versions.size() == 1) first_inset = std::min(first_inset, lost.cols - looks->dx);
        }
        if (rule.stages[stage].assigns(field)) versions.push_back({lag, {}});
      }
    }
    is_in_place =
        is_input() && !versions.front().needs_padding && (steps == 1 || versions.size() == 1);
  }

  bool is_input() const { return versions.front().most_lag.has_value(); }

  std::int64_t sheets_of(const Version& version) const {
    const std::int64_t span = version.most_lag ? *version.most_lag - version.least_lag : 0;
    // A plane past an edge may be twice the reach from its stand-in.
    return 1 + std::max(span, version.needs_padding ? 2 * reach.dy : 0);
  }

  // The first is the window's, which is fetched as late as it can be, and with as few lines.
  std::vector<Version> versions{1};
  std::int64_t first_inset = std::numeric_limits<std::int64_t>::max();
  Offset reach;
  // Whether the first version is read where it lies, and has no sheets.
  bool is_in_place = false;
};

struct Rings {
  std::int64_t sheets = 0;
  // The planes of the window that are read again after a while, and so take room in the cache too.
  std::int64_t planes_in_place = 0;
  std::string definitions;
};

Rings rings_of(const Rule& rule, std::int64_t steps) {
  Rings rings;
  std::string fetched;
  std::string in_place;
  for (std::size_t field = 0; field < rule.footprint.fields.size(); ++field) {
    const FieldUse use(rule, field, steps);
    if (use.is_in_place) {
      in_place += fmt::format(" X({})", field);
      rings.planes_in_place += use.sheets_of(use.versions.front());
    } else if (use.is_input()) {
      fetched += fmt::format(" X({}, {}, {})", field, use.versions[0].least_lag, use.first_inset);
    }
    std::string places;
    for (std::size_t index = 0; index < use.versions.size(); ++index) {
      const std::int64_t count = use.sheets_of(use.versions[index]);
      places += fmt::format("(int2)({}, {}), ", rings.sheets, count);
      const bool is_only_sent =
          index + 1 == use.versions.size() && rule.stages.back().assigns(field);
      if (index == 0 ? use.is_input() && !use.is_in_place : !is_only_sent) rings.sheets += count;
    }
    rings.definitions += fmt::format(
        "#define WRITES{0} {1}\n#define READ_REACH{0} ((int3)({2}, {3}, {4}))\n"
        "#define IS_IN_PLACE{0} {5:d}\nconstant int2 rings{0}[] = {{{6}}};\n",
        field, rule.writes(field), use.reach.dy, use.reach.dx, use.reach.dl, use.is_in_place,
        places);
  }
  rings.definitions += fmt::format(
      "#define FOR_EACH_FETCHED(X){}\n#define FOR_EACH_IN_PLACE(X){}\n", fetched, in_place);
  return rings;
}

std::string stage_definitions(const Rule& rule) {
  std::string text;
  for (std::size_t stage = 0; stage < rule.stages.size(); ++stage) {
    const Shape lost = lost_after(rule, stage);
    text += fmt::format("#define LAG{0} {1}\n#define INSET{0} {2}\n", stage, lost.rows, lost.cols);
  }
  return text;
}

}  // namespace

SheetLayout sheet_layout(const Rule& rule, std::int64_t steps, std::int64_t width,
                         std::int64_t longest_part_bytes) {
  const std::int64_t bytes = size_of(rule.options.type);
  // Lengths are rounded, so that volumes of much the same size share a kernel.
  std::int64_t line_cells = round_up(rule.options.depth, 4 * width);
  const std::int64_t part_cells =
      longest_part_bytes / bytes + 2 * round_up(steps * rule.line_reach(), width);
  if (rule.fields_that_wrap_along_line() == 0) line_cells = std::min(line_cells, part_cells);

  // With an odd number of vectors in a line and of lines in a sheet, cells that are read together
  // fall in different sets of the cache.
  const std::int64_t gap = round_up(2 * rule.line_reach(), width);
  const std::int64_t pitch = ((line_cells + gap) / width | 1) * width;
  const Rings rings = rings_of(rule, steps);
  const std::int64_t planes = std::max<std::int64_t>(rings.sheets + rings.planes_in_place, 1);
  const std::int64_t band = (sheet_cache_bytes / planes / (pitch * bytes) - 1) | 1;
  return {steps, line_cells, band,
          fmt::format("#define SHEETS {}\n#define BAND {}\n#define LINE_PITCH {}\n#define GAP {}\n"
                      "#define FIELDS {}\n#define MOST_STEPS {}\n{}{}",
                      rings.sheets, band, pitch, gap, rule.footprint.fields.size(), steps,
                      stage_definitions(rule), rings.definitions)};
}

}  // namespace chunkrun
