#include "codegen/gpu_source.hpp"

#include <fmt/format.h>

#include <functional>
#include <sstream>

#include "codegen/row_sharing.hpp"
#include "codegen/update_source.hpp"

namespace chunkrun {
namespace {

// What a field's reads ask of the rows that a lane holds.
struct FieldNeeds {
  std::int64_t highest_row = 0;  // The most negative dy.
  std::int64_t halo = 0;         // Cells from each neighbouring lane.
  std::int64_t lowest_row_with_halo = 0;
  std::int64_t highest_row_with_halo = 0;
};

FieldNeeds needs_of(const Rule::Stage& stage, std::size_t field) {
  FieldNeeds needs;
  for (const Read& read : stage.reads) {
    if (read.field != field) continue;
    needs.highest_row = std::min(needs.highest_row, read.dy);
    if (read.dx == 0) continue;
    if (needs.halo == 0) needs.lowest_row_with_halo = needs.highest_row_with_halo = read.dy;
    needs.halo = std::max(needs.halo, std::abs(read.dx));
    needs.lowest_row_with_halo = std::max(needs.lowest_row_with_halo, read.dy);
    needs.highest_row_with_halo = std::min(needs.highest_row_with_halo, read.dy);
  }
  return needs;
}

// Names one axis of the window for with_edges().
struct Axis {
  Edge low;
  Edge high;
  std::string low_value;
  std::string high_value;
  std::string position;
  std::string_view size;
};

// The cell at `offset` along an axis, given `cell_at` for cells that are inside the window.
// Whatever stands in for one outside is no farther away than `offset`, so the lane has it already.
std::string with_edges(const Axis& axis, std::int64_t offset,
                       const std::function<std::string(std::int64_t)>& cell_at) {
  const bool is_low = offset < 0;
  const EdgeMode mode = (is_low ? axis.low : axis.high).mode;
  std::string text = cell_at(offset);
  if (mode == EdgeMode::wrap) return text;
  for (std::int64_t distance = 0; distance < std::abs(offset); ++distance) {
    const std::int64_t beyond = std::abs(offset) - distance;
    const std::int64_t within = mode == EdgeMode::nearest || mode == EdgeMode::fixed
                                    ? 0
                                    : beyond - (mode == EdgeMode::mirror ? 0 : 1);
    const std::string stand_in = mode == EdgeMode::constant
                                     ? (is_low ? axis.low_value : axis.high_value)
                                     : cell_at(is_low ? within - distance : distance - within);
    const std::string at =
        is_low ? fmt::format("{}", distance) : fmt::format("{} - {}", axis.size, distance + 1);
    text = fmt::format("({} == {} ? {}({}) : {})", axis.position, at,
                       mode == EdgeMode::odd ? "-" : "", stand_in, text);
  }
  return text;
}

// One stage of one of a launch's steps.
struct Level {
  std::size_t stage_index;
  const Rule::Stage& stage;
  std::int64_t number;
  std::int64_t steps_left;  // This one included.
  std::int64_t lag;         // Of its results, in rows behind the latest to be loaded.
};

// Writes straight-line code over named registers. The compiler drops those that nothing reads.
class Writer {
 public:
  Writer(const Rule& rule, const GpuShape& shape)
      : rule_(rule), shape_(shape), fields_(rule.footprint.fields.size()) {
    if (shape.shares_rows) {
      for (const Rule::Stage& stage : rule.stages) shared_.emplace_back(rule, stage, shape.cells);
    }
    std::int64_t lag = 0;
    for (std::int64_t step = 0; step < shape.depth; ++step) {
      for (std::size_t i = 0; i < rule.stages.size(); ++i) {
        lag += rule.stages[i].reach.rows;
        levels_.push_back({i, rule.stages[i], std::ssize(levels_), shape.depth - step, lag});
      }
    }
  }

  std::string definitions() {
    begin("DECLARE_STATE");
    declare_state();
    begin("FETCH(offset)");
    fetch();
    begin("ADVANCE_INSIDE");
    advance(false);
    begin("ADVANCE_AT_EDGE");
    advance(true);
    begin("SEND(offset)");
    for (std::size_t field = 0; field < fields_; ++field) {
      if (rule_.footprint.fields[field].written)
        line("*(global cellsv*)(out{0} + (offset)) = row{0};", field);
    }
    return fmt::format(
        "#define DEPTH {}\n#define CELLS {}\n#define OVERLAP {}\n#define PERIOD {}\n"
        "#define AHEAD {}\n"
        "#define SHUFFLES {:d}\n#define SLOTS {}{}\n",
        shape_.depth, shape_.cells, shape_.overlap, period(), ahead(), shape_.shuffles,
        std::max<std::int64_t>(slots_, 1), text_);
  }

 private:
  // The rows' registers are back in their first roles after this many. Unrolling by it needs no
  // moves of the rows loaded ahead, and such a move would wait for its row to arrive.
  std::int64_t period() const {
    return shape_.shares_rows ? 1 : round_up(2 * rule_.longest_stage_reach().rows + 1, ahead());
  }
  std::int64_t ahead() const { return shape_.rows_ahead; }

  void begin(std::string_view macro) { text_ += fmt::format("\n#define {}", macro); }

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    text_ += " \\\n  " + fmt::format(pattern, std::forward<Arguments>(arguments)...);
  }

  // The register for a row, at `dy` from the one being computed, and a column of the lane.
  static std::string held(const Level& level, std::size_t field, std::int64_t dy,
                          std::int64_t col) {
    return fmt::format("held{}_{}_{}_{}", level.number, field, dy + level.stage.reach.rows,
                       col + level.stage.reach.cols);
  }

  void for_each_held(const Level& level, std::size_t field, std::int64_t last_dy,
                     const std::function<void(std::int64_t, std::int64_t)>& visit) const {
    const std::int64_t halo = needs_of(level.stage, field).halo;
    for (std::int64_t dy = -level.stage.reach.rows; dy <= last_dy; ++dy) {
      for (std::int64_t col = -halo; col < shape_.cells + halo; ++col) visit(dy, col);
    }
  }

  static std::string carried(const Level& level, std::size_t index) {
    return fmt::format("carried{}_{}", level.number, index);
  }

  void declare_state() {
    for (const Level& level : levels_) {
      for (std::size_t i = 0; shape_.shares_rows && i < shared_[level.stage_index].carried.size();
           ++i)
        line("real {} = 0;", carried(level, i));
    }
    for (std::size_t field = 0; field < fields_; ++field) {
      line("cellsv row{} = 0;", field);
      for (std::int64_t i = 0; i < ahead(); ++i) line("cellsv ahead{}_{} = 0;", field, i);
      for (const Level& level : levels_) {
        for_each_held(level, field, level.stage.reach.rows, [&](std::int64_t dy, std::int64_t col) {
          line("real {} = 0;", held(level, field, dy, col));
        });
      }
    }
  }

  void fetch() {
    for (std::size_t field = 0; field < fields_; ++field) {
      if (!rule_.footprint.fields[field].read) continue;
      line("row{0} = ahead{0}_0;", field);
      for (std::int64_t i = 1; i < ahead(); ++i)
        line("ahead{0}_{1} = ahead{0}_{2};", field, i - 1, i);
      line("ahead{0}_{1} = *(global const cellsv*)(in{0} + (offset));", field, ahead() - 1);
    }
  }

  void advance(bool at_edge) {
    slots_ = 0;
    for (const Level& level : levels_) {
      for (std::size_t field = 0; field < fields_; ++field) push_row(level, field);
      exchange_halos(level, at_edge);
      if (shape_.shares_rows && !at_edge) {
        compute_shared_row(level);
      } else {
        for (std::int64_t col = 0; col < shape_.cells; ++col) compute(level, col, at_edge);
      }
      if (at_edge && level.stage_index + 1 == rule_.stages.size()) tap(level);
    }
    for (std::int64_t col = 0; shape_.tallies && col < shape_.cells; ++col)
      tally(levels_.back(), col);
  }

  void push_row(const Level& level, std::size_t field) {
    const std::int64_t reach = level.stage.reach.rows;
    for_each_held(level, field, reach - 1, [&](std::int64_t dy, std::int64_t col) {
      line("{} = {};", held(level, field, dy, col), held(level, field, dy + 1, col));
    });
    for (std::int64_t col = 0; col < shape_.cells; ++col)
      line("{} = row{}.s{};", held(level, field, reach, col), field, col);
  }

  // A row gets its halo as late as it can, and carries it from then on.
  void exchange_halos(const Level& level, bool at_edge) {
    std::vector<std::string> receipts;
    const bool is_first = slots_ == 0;
    for (std::size_t field = 0; field < fields_; ++field) {
      const FieldNeeds needs = needs_of(level.stage, field);
      // At an edge, a row below may stand in for one above, and this row for one below.
      const std::int64_t dy =
          at_edge ? std::max(needs.lowest_row_with_halo, -needs.highest_row_with_halo)
                  : needs.lowest_row_with_halo;
      const auto pass = [&](std::string_view direction, std::int64_t from_col,
                            std::int64_t to_col) {
        const std::string offered =
            fmt::format("{}, {}", slots_++, held(level, field, dy, from_col));
        line("OFFER({})", offered);
        receipts.push_back(
            fmt::format("{} = {}({});", held(level, field, dy, to_col), direction, offered));
      };
      for (std::int64_t i = 0; i < needs.halo; ++i) {
        pass("FROM_LEFT", shape_.cells - 1 - i, -1 - i);
        pass("FROM_RIGHT", i, shape_.cells + i);
      }
    }
    if (!receipts.empty()) line("EXCHANGE");
    for (const std::string& receipt : receipts) line("{}", receipt);
    if (!receipts.empty() && is_first && shape_.depth == 1) line("EXCHANGE");
  }

  std::string cell_at_edge(const Level& level, const Read& read, std::int64_t col) const {
    const Boundary& boundary = rule_.boundaries[read.field];
    const auto value = [&](char side) { return fmt::format("EDGE_VALUES{}.{}", read.field, side); };
    const Axis down{
        boundary.top, boundary.bottom, value('x'), value('y'), fmt::format("y - {}", level.lag),
        "height"};
    const Axis across{
        boundary.left, boundary.right, value('z'), value('w'), fmt::format("x + {}", col), "width"};
    return with_edges(across, read.dx, [&](std::int64_t dx) {
      return with_edges(down, read.dy,
                        [&](std::int64_t dy) { return held(level, read.field, dy, col + dx); });
    });
  }

  void compute(const Level& level, std::int64_t col, bool at_edge) {
    line("{{");
    for (const Read& read : level.stage.reads) {
      line("const real read{} = {};", level.stage.read_index(read),
           at_edge ? cell_at_edge(level, read, col)
                   : held(level, read.field, read.dy, col + read.dx));
    }
    line("UPDATE({}, y - {}, x + {}, steps - {}, {});", level.stage_index, level.lag, col,
         level.steps_left, at_edge);
    for (std::size_t field = 0; field < fields_; ++field) {
      const std::string unchanged = held(level, field, 0, col);
      if (!level.stage.assigns(field)) {
        line("row{}.s{} = {};", field, col, unchanged);
      } else if (at_edge && level.steps_left > 1) {
        // A launch of fewer steps than the depth skips the first levels.
        line("row{0}.s{1} = steps >= {2} ? result{0} : {3};", field, col, level.steps_left,
             unchanged);
      } else {
        line("row{0}.s{1} = result{0};", field, col);
      }
    }
    line("}}");
  }

  void compute_shared_row(const Level& level) {
    const SharedRow& row = shared_[level.stage_index];
    const auto name_read = [&](const Read& read) {
      return read.field < row.first_carried ? held(level, read.field, read.dy, read.dx)
                                            : carried(level, read.field - row.first_carried);
    };
    line("{{ const int loaded = y; {{ const int y = loaded - {}, level = steps - {};", level.lag,
         level.steps_left);
    std::istringstream body(statements(rule_, row.tree, row.nodes, name_read));
    for (std::string statement; std::getline(body, statement);) line("{}", statement);
    for (std::size_t i = 0; i < row.carried.size(); ++i)
      line("{} = v{};", carried(level, i), row.carried[i]);
    for (std::int64_t col = 0; col < shape_.cells; ++col) {
      for (std::size_t field = 0; field < fields_; ++field)
        line("row{}.s{} = {};", field, col, held(level, field, 0, col));
      for (std::size_t i = 0; i < level.stage.assignments.size(); ++i) {
        line("row{}.s{} = v{};", level.stage.assignments[i].field, col,
             row.results[static_cast<std::size_t>(col)][i]);
      }
    }
    line("}} }}");
  }

  void tap(const Level& level) {
    for (const std::size_t field : rule_.tapped_fields)
      line("if (steps >= {0}) TAP_ROW({1}, y - {2}, steps - {0})", level.steps_left, field,
           level.lag);
  }

  void tally(const Level& level, std::int64_t col) {
    line("if (IS_TALLIED(y - {}, x + {})) {{", level.lag, col);
    for (const std::size_t field : rule_.tallied_fields)
      line("const real now{0} = row{0}.s{1}, before{0} = {2};", field, col,
           held(level, field, 0, col));
    line("TALLY(y - {}, x + {}, 1); }}", level.lag, col);
  }

  const Rule& rule_;
  const GpuShape& shape_;
  std::size_t fields_;
  std::vector<Level> levels_;
  std::vector<SharedRow> shared_;
  std::int64_t slots_ = 0;
  std::string text_;
};

}  // namespace

std::int64_t carried_values(const Rule& rule, std::int64_t cells) {
  std::int64_t values = 0;
  for (const Rule::Stage& stage : rule.stages) {
    for (std::size_t field = 0; field < rule.footprint.fields.size(); ++field) {
      const FieldNeeds needs = needs_of(stage, field);
      values += (stage.reach.rows - needs.highest_row) * cells +
                (needs.lowest_row_with_halo - needs.highest_row_with_halo) * 2 * needs.halo;
    }
  }
  return values;
}

std::string gpu_definitions(const Rule& rule, const GpuShape& shape) {
  return Writer(rule, shape).definitions();
}

}  // namespace chunkrun
