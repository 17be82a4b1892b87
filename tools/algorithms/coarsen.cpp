#include <fmt/format.h>

#include <chunkrun/algorithms/coarsen.hpp>
#include <chunkrun/core/quantities.hpp>

#include "algorithms/grid_job.hpp"
#include "commands/commands.hpp"

namespace chunkrun::tool {
namespace {

struct CoarsenCommand {
  GridJobCommand common;
  std::optional<std::string> by;
  std::string with = "mean";

  void describe(Usage& usage) {
    common.describe_files(usage, "The fine grid. Missing cells are skipped.",
                          "Where the coarse grid goes");
    usage.text("--by", "N|RxC", by, "The rows and columns of a block, or one number for a square");
    usage.text("--with", "FOLD", with, "mean (default), min, max or sum").offers = {"mean", "min",
                                                                                    "max", "sum"};
    common.describe_device_work(usage);
    common.describe_rest(usage, "the compute type, but integers keep theirs, and sum to int64",
                         "NaN, or for integers the input's");
    usage.notes =
        "Ragged last blocks are kept. Coordinates, bounds and the transform follow the blocks.";
    usage.examples = {"chunkrun coarsen dem.tif -o dem-300m.tif --by 10",
                      "chunkrun coarsen rain.nc:/pr -o wettest.nc --by 4x8 --with max"};
  }

  int operator()(const StopSignals& signals) const {
    if (!by) throw UsageError("coarsen needs the size of a block. Give --by N or --by RxC.");
    const CoarsenOptions options{for_option("--by", [&] { return parse_shape(*by); }),
                                 for_option("--with", [&] { return parse_block_fold(with); })};
    common.run(
        common.job_of_one_input("coarsen", options.needs()), signals, [&](const GridJob& job) {
          const GridJobReport report = coarsen(job, options);
          const Shape blocks{report.counts.at("block_rows"), report.counts.at("block_columns")};
          return GridJobCommand::Outcome{.report = report,
                                         .findings = fmt::format("blocks: {}, each its cells' {}\n",
                                                                 format_shape(blocks), with)};
        });
    return 0;
  }
};

}  // namespace

Subcommand coarsen_subcommand(const std::shared_ptr<Ranks>& ranks) {
  return make_subcommand<CoarsenCommand>(
      "coarsen", "Reduces each block of cells to its mean, min, max or sum", {{ranks}});
}

}  // namespace chunkrun::tool
