#include <chunkrun/algorithms/label.hpp>

#include "algorithms/grid_job.hpp"
#include "commands/commands.hpp"

namespace chunkrun::tool {
namespace {

struct LabelCommand {
  GridJobCommand common;
  std::string neighbours = "4";

  static Choices<std::int64_t> neighbour_choices() { return {{{"4", 4}, {"8", 8}}}; }

  void describe(Usage& usage) {
    common.describe_files(usage, "The cells that are neither 0 nor missing form the regions.",
                          "Where the labels go");
    usage
        .text("--neighbours", "4|8", neighbours,
              "4 (default) joins cells by their sides, and 8 by their corners too")
        .offers = neighbour_choices().names();
    common.describe_host_work(usage);
    common.describe_rest(usage, "uint32, or uint64 for 2^32 cells",
                         "none, since missing cells are 0");
    usage.notes = "Regions count from 1, in the order of their first cells. Other cells are 0.";
    usage.examples = {"chunkrun label water.tif -o lakes.tif --neighbours 8"};
  }

  int operator()(const StopSignals& signals) const {
    const LabelOptions options{neighbour_choices().choose("--neighbours", neighbours)};
    common.run(common.job_of_one_input("label"), signals,
               [&](const GridJob& job) { return GridJobCommand::Outcome{label(job, options)}; });
    return 0;
  }
};

}  // namespace

Subcommand label_subcommand(const std::shared_ptr<Ranks>& ranks) {
  return make_subcommand<LabelCommand>("label", "Numbers a grid's connected regions", {{ranks}});
}

}  // namespace chunkrun::tool
