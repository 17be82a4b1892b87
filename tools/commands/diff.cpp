#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/core/text.hpp>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "arguments/input_arguments.hpp"
#include "commands/commands.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

constexpr int grids_differ = 1;

using Sides = std::vector<std::int64_t>;

double parse_tolerance(std::string_view option, std::string_view text) {
  const std::optional<double> value = parse_real(trimmed(text));
  if (!value || !std::isfinite(*value) || *value < 0)
    throw UsageError(
        fmt::format("{}: {} is not a number from 0 up, such as 1e-6.", option, quote(text)));
  return *value;
}

Sides unravelled(std::int64_t index, const Sides& sides) {
  Sides place(sides.size());
  for (std::size_t axis = sides.size(); axis-- > 0; index /= sides[axis])
    place[axis] = index % sides[axis];
  return place;
}

// The fewest digits that tell the value from any other of its type.
std::string value_text(long double value, ElementType type) {
  if (std::isnan(value)) return "nan";
  if (const Json json = parsed(json_of(value)); json.is_number_integer()) return json.dump();
  return type == ElementType::float32 ? fmt::format("{}", static_cast<float>(value))
                                      : fmt::format("{}", static_cast<double>(value));
}

const std::optional<CellPair>& largest_of(const Comparison& result) {
  return result.differing > 0 ? result.largest : result.largest_tolerated;
}

Json as_json(const Comparison& result, const Sides& sides, std::int64_t cells) {
  const auto pair_json = [&](const std::optional<CellPair>& pair) {
    if (!pair) return Json();
    return Json{{"index", unravelled(pair->index, sides)},
                {"a", parsed(json_of(pair->a))},
                {"b", parsed(json_of(pair->b))},
                {"difference", parsed(json_of(std::abs(pair->a - pair->b)))}};
  };
  return {{"equal", result.differing == 0},
          {"shapes", {sides, sides}},
          {"cells", cells},
          {"differing", result.differing},
          {"missing_in_one", result.missing_in_one},
          {"largest", pair_json(largest_of(result))},
          {"first_missing", pair_json(result.first_missing)}};
}

std::string as_text(const Comparison& result, const Sides& sides, std::int64_t cells,
                    ElementType type) {
  const auto place = [&](const CellPair& pair) {
    return fmt::format("[{}]: {} against {}", fmt::join(unravelled(pair.index, sides), ","),
                       value_text(pair.a, type), value_text(pair.b, type));
  };
  const std::optional<CellPair>& largest = largest_of(result);
  std::string text = result.differing > 0
                         ? fmt::format("{} of {} cells {}.\n", result.differing, cells,
                                       result.differing == 1 ? "differs" : "differ")
                         : fmt::format("All {} cells are {}.\n", cells,
                                       largest ? "within the tolerance" : "equal");
  if (largest) {
    text += fmt::format("The largest difference is {:.6g}, at {}.\n",
                        static_cast<double>(largest->difference), place(*largest));
  }
  if (result.first_missing) {
    text += fmt::format(
        "{} missing in one grid only, first at {}.\n",
        result.missing_in_one == 1 ? "1 is" : fmt::format("{} are", result.missing_in_one),
        place(*result.first_missing));
  }
  return text;
}

struct DiffCommand {
  InputArguments inputs;
  std::string absolute = "0";
  std::string relative = "0";
  std::string align = "auto";
  DeviceArguments device;
  bool json = false;

  void describe(Usage& usage);
  void report_shapes(const Sides& a, const Sides& b) const;
  int operator()(const std::stop_token& stop) const;
};

void DiffCommand::describe(Usage& usage) {
  usage.text("--atol", "X", absolute, "The absolute tolerance (default 0)");
  usage.text("--rtol", "X", relative, "The tolerance relative to the second grid (default 0)");
  inputs.describe(usage, "FILE_A FILE_B",
                  "Each input is FILE[:/DATASET][SLICE], with any number of axes.");
  describe_align(usage, align);
  device.describe_host_only(usage);
  usage.flag("--json", json, "Prints the result as JSON");
  usage.notes =
      "Cells agree if |a - b| <= atol + rtol * |b|, or if both are missing.\n"
      "The exit status is 0 if all agree, 1 if any differ, and 2 for bad usage or input.";
  usage.examples = {"chunkrun diff gpu.h5 cpu.h5",
                    "chunkrun diff 'filled.nc:/sst[0,0]' reference.h5:/sst --atol 0.01"};
}

void DiffCommand::report_shapes(const Sides& a, const Sides& b) const {
  if (json) {
    print({{"equal", false}, {"shapes", {a, b}}});
  } else {
    std::cout << fmt::format("The shapes differ: {} against {}.\n", format_sides(a),
                             format_sides(b));
  }
}

int DiffCommand::operator()(const std::stop_token& stop) const {
  inputs.require(2, "diff");
  const Tolerance tolerance{parse_tolerance("--atol", absolute),
                            parse_tolerance("--rtol", relative)};
  ReadOptions options = inputs.options(device, stop);
  options.align = parse_align(align);
  const DatasetComparison result = compare(inputs.spec(0), inputs.spec(1), tolerance, options);
  const Sides& sides = result.a.sides;
  const std::int64_t cells =
      result.cells ? std::reduce(sides.begin(), sides.end(), std::int64_t{1}, std::multiplies())
                   : 0;
  if (!result.cells) {
    report_shapes(sides, result.b.sides);
  } else if (json) {
    print(as_json(*result.cells, sides, cells));
  } else {
    std::cout << as_text(*result.cells, sides, cells, result.a.type);
  }
  return result.agrees() ? 0 : grids_differ;
}

}  // namespace

Subcommand diff_subcommand() {
  return make_subcommand<DiffCommand>("diff",
                                      "Compares two grids, and says where they differ most");
}

}  // namespace chunkrun::tool
