#include <chunkrun/algorithms/drain.hpp>

#include "algorithms/grid_job.hpp"
#include "commands/commands.hpp"

namespace chunkrun::tool {
namespace {

struct DrainCommand {
  GridJobCommand common;
  std::optional<std::string> cell_size;

  void describe(Usage& usage) {
    common.describe_files(usage, "The heights. Water leaves at the edges and at missing cells.",
                          "filled, direction, accumulation or basins; repeatable");
    usage.text("--cell-size", "SIZE[,SIZE]", cell_size,
               "A cell's lengths from east to west and from north to south\n"
               "(default: from the coordinates, or else square)");
    common.describe_host_work(usage);
    common.describe_rest(usage, "uint8 for direction, and uint32 or uint64 for counts",
                         "NaN, but 255 for direction and 0 for counts");
    usage.notes =
        "A direction is 1 for east, 2 for south-east and so on to 128, or 0 at an outlet.\n"
        "accumulation counts the cells that drain through a cell, with itself. basins count from "
        "1.";
    usage.examples = {"chunkrun drain dem.tif -o filled=filled.tif -o accumulation=rivers.tif",
                      "chunkrun drain dem.nc -o direction=flow.nc -o basins=flow.nc"};
  }

  int operator()(const StopSignals& signals) const {
    DrainOptions options;
    if (cell_size)
      options.cell_size = for_option("--cell-size", [&] { return CellSize::parse(*cell_size); });
    common.run(common.job_of_one_input("drain"), signals,
               [&](const GridJob& job) { return GridJobCommand::Outcome{drain(job, options)}; });
    return 0;
  }
};

}  // namespace

Subcommand drain_subcommand(const std::shared_ptr<Ranks>& ranks) {
  return make_subcommand<DrainCommand>(
      "drain", "Fills the sinks of a terrain, and finds its rivers and basins", {{ranks}});
}

}  // namespace chunkrun::tool
