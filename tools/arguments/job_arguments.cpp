#include "arguments/job_arguments.hpp"

#include <chunkrun/core/quantities.hpp>

#include "arguments/slips.hpp"

namespace chunkrun::tool {

std::vector<DatasetSpec> parse_inputs(const std::vector<std::string>& words) {
  if (const std::string hint = pattern_hint(words); !hint.empty())
    throw UsageError("several inputs would be one field. Give each its own, as NAME=FILE." + hint);
  std::vector<DatasetSpec> specs;
  specs.reserve(words.size());
  for (const std::string& word : words) specs.push_back(DatasetSpec::parse(word));
  return specs;
}

void JobArguments::describe(Usage& usage) {
  usage.words(
      "[NAME=]FILE[:/DATASET][SLICE]...", inputs,
      "Each input is a grid to start from. NAME is the stencil's field, and SLICE is NumPy's.\n"
      "With more than two axes, the stencil runs on each 2D slice, or a volume stencil\n"
      "on the last three axes.");
  usage.texts("-o,--output", "[NAME=]FILE[:/DATASET]", outputs,
              "A field, record or receivers to save; repeatable");
  usage.text("--size", "[Px]RxC", size,
             "The grid, in place of inputs. Fields start from their init, or at 0");
  stencil.describe(usage);
  steps.describe(usage, "Steps to take (default 1, or 1000000 with a stop test; 0 copies)");
  usage.text("--every", "N", every,
             "Keeps the state after steps N, 2N and so on, along a new first axis");
  usage.texts("--source", "FIELD@ROW,COL=SERIES", sources,
              "Adds to one cell after each step; repeatable. SERIES is a 1-D\n"
              "FILE:/DATASET, or an expression in step and params.\n"
              "In a volume the cell is PLANE,ROW,COL");
  usage.texts("--receivers", "NAME=FIELD[SLICE]", receivers,
              "Samples those cells after each step; repeatable. Save them with -o NAME=");
  device.describe(usage, "80% of a GPU, or a quarter of the host for a CPU");
  usage.flag("--raw", raw, "Takes stored numbers as they are, ignoring fill values and packing");
  describe_align(usage, align);
  storage.describe(usage, "the field's");
  usage.text("--preview", "FILE.png", preview, "Saves a picture of the result");
  usage.flag("--force", force,
             "Replaces outputs that exist, and a checkpoint unless it is resumed");
  batch.describe(usage);
}

Job JobArguments::job() const {
  const GridSize sides =
      size ? for_option("--size", [&] { return GridSize::parse(*size); }) : GridSize{};
  Job job{.raw = raw,
          .output_type = storage.types().common,
          .compression = storage.compression(),
          .preview = preview,
          .if_exists = force ? IfExists::replace : IfExists::refuse,
          .stencil = stencil.stencil(sides.planes.has_value()),
          .boundary = stencil.boundary(),
          .precision = stencil.precision(),
          .kernel = stencil.kernel(),
          .fast_math = stencil.fast_math,
          .checkpoints = batch.checkpoint_options(),
          .share = batch.share,
          .align = parse_align(align),
          .output_types = storage.types().by_name,
          .nodata = storage.nodata().common,
          .output_nodata = storage.nodata().by_name,
          .format = storage.format(),
          .record_every = stencil.record_interval(),
          .tables = parse_tables(stencil.tables),
          .seed = parse_seed(stencil.seed),
          .planes = sides.planes};
  job.run = steps.run_options(default_steps(job.stencil));
  if (size) job.size = sides.shape;
  if (every) job.run.every = parse_count("--every", *every, 1, max_steps);
  job.inputs = parse_inputs(inputs);
  for (const std::string& output : outputs) {
    require_file_name(output);
    job.outputs.push_back(DatasetSpec::parse(output));
  }
  for (const std::string& source : sources)
    job.sources.push_back(for_option("--source", [&] { return SourceSpec::parse(source); }));
  for (const std::string& spec : receivers)
    job.receivers.push_back(for_option("--receivers", [&] { return ReceiverSpec::parse(spec); }));
  job.manager = device.manager_options([&] { return needs_of(job); });
  return job;
}

}  // namespace chunkrun::tool
