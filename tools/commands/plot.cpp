#include <fmt/format.h>

#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "arguments/input_arguments.hpp"
#include "commands/commands.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

void apply_size(std::string_view text, DrawOptions& options) {
  const auto pixels = [](std::string_view side) {
    return parse_count("--size", side, least_picture_side, most_picture_side);
  };
  const std::vector<std::string_view> sides = split(text, 'x');
  if (sides.size() == 2) {
    options.size = Shape{pixels(sides[1]), pixels(sides[0])};
  } else {
    options.longest_side = pixels(text);
  }
}

struct PlotCommand {
  InputArguments inputs;
  std::optional<std::string> output;
  std::optional<std::string> range;
  std::optional<std::string> colormap;
  std::optional<std::string> size;
  std::optional<std::string> title;
  std::optional<std::string> units;
  DeviceArguments device;
  bool force = false;
  bool json = false;

  void describe(Usage& usage);
  int operator()(const std::stop_token& stop) const;
};

void PlotCommand::describe(Usage& usage) {
  usage.text("-o,--output", "FILE.png", output, "The picture to write");
  usage.text("--range", "LO,HI", range,
             "The ends of the colour bar: values, or percentiles such as 2%,98%.\n"
             "For a series, the values at the ends of the vertical axis");
  usage
      .text("--colormap", "NAME", colormap,
            "sequential, gray, diverging, cyclic or terrain (default: gray for\n"
            "a hillshade, cyclic for an aspect, else sequential)")
      .offers = choice_names<Colormap>();
  usage.text("--size", "N|WxH", size,
             "The picture's longer side (default 1100), or its width and height");
  usage.text("--title", "TEXT", title, "Replaces the dataset's long_name or name");
  usage.text("--units", "TEXT", units, "Replaces the dataset's units");
  inputs.describe(
      usage, "FILE[:/DATASET][SLICE]",
      "The input is one 2D grid or slice of any size, or a 1D series, which is drawn as a line.");
  device.describe_host_only(usage);
  usage.flag("--force", force, "Replaces the picture if it exists");
  usage.flag("--json", json, "Prints the picture's size and range as JSON");
  usage.examples = {
      "chunkrun plot dem.nc -o dem.png --colormap terrain --units m",
      "chunkrun plot 'shot.h5:/u[-1]' -o last.png --colormap diverging --range 1%,99%",
      "chunkrun plot totals.nc:/mass -o mass.png"};
}

int PlotCommand::operator()(const std::stop_token& stop) const {
  inputs.require(1, "plot");
  if (!output) throw UsageError("plot needs a file for the picture. Give -o FILE.png.");
  require_file_name(*output);
  DrawOptions options{
      .title = title, .units = units, .if_exists = force ? IfExists::replace : IfExists::refuse};
  if (colormap) options.colormap = choose<Colormap>("--colormap", *colormap);
  if (range) options.range = for_option("--range", [&] { return parse_colour_range(*range); });
  if (size) apply_size(*size, options);
  const Drawing drawing = draw(inputs.spec(0), *output, options, inputs.options(device, stop));
  const auto& [info, facts] = drawing;
  const std::optional<std::int64_t> step = info.step;

  if (json) {
    print(parsed(json_of(*output, drawing)));
  } else {
    std::cout << fmt::format("wrote {}: {}x{} pixels, with {} from {:.6g} to {:.6g}{}\n",
                             printable(*output), facts.size.cols, facts.size.rows,
                             info.sides.size() == 1 ? "values" : "colours", facts.low, facts.high,
                             step ? fmt::format(", of step {}", *step) : "");
  }
  return 0;
}

}  // namespace

Subcommand plot_subcommand() {
  return make_subcommand<PlotCommand>("plot",
                                      "Draws a grid or a series as a PNG with labelled axes");
}

}  // namespace chunkrun::tool
