#include <chunkrun/api/choices.hpp>

#include "objects.hpp"
#include "options.hpp"

using namespace chunkrun;
using namespace chunkrun::c;

namespace {

ReadOptions read_options(const chunkrun_options* options) {
  const Job job = options_for(for_attach, options).job;
  return {.raw = job.raw, .precision = job.precision, .align = job.align};
}

// It is a Cancelled with a message of its own.
class StoppedWithCheckpoint : public Cancelled {
 public:
  const char* what() const noexcept override {
    return "the job stopped with a checkpoint, and without its outputs. Run it again with the "
           "option 'resume' to go on.";
  }
};

}  // namespace

chunkrun_status chunkrun_attach(chunkrun_manager* manager, const char* input,
                                const chunkrun_options* options, chunkrun_grid** grid) {
  return guarded([&] {
    chunkrun_grid*& made = cleared(grid);
    const std::shared_ptr<ChunkManager> owner = manager_of(manager);
    const DatasetSpec spec = DatasetSpec::parse(required(input, "the input"));
    made = handle_once_made(attach(*owner, spec, read_options(options)), manager);
  });
}

chunkrun_status chunkrun_attach_fields(chunkrun_manager* manager, const char* const* inputs,
                                       chunkrun_field* fields, size_t count,
                                       const chunkrun_options* options) {
  return guarded([&] {
    const std::span<chunkrun_field> wanted = array_at(fields, count, "the fields");
    for (chunkrun_field& field : wanted) field.grid = nullptr;
    const std::shared_ptr<ChunkManager> owner = manager_of(manager);
    const std::vector<std::string> names = names_of(wanted);
    std::vector<DatasetSpec> specs;
    for (const char* input : array_at(inputs, count, "the inputs")) {
      DatasetSpec spec = DatasetSpec::parse(required(input, "an input"));
      spec.field = names[specs.size()];
      specs.push_back(std::move(spec));
    }
    const Fields grids = attach_fields(*owner, specs, read_options(options));
    owner->barrier().get();
    for (chunkrun_field& field : wanted) field.grid = handle_for(grids.at(field.name), manager);
  });
}

chunkrun_status chunkrun_save(const char* file, const chunkrun_field* fields, size_t count,
                              const chunkrun_options* options) {
  return guarded([&] {
    const GivenFields given = given_fields(array_at(fields, count, "the fields"));
    const Job job = options_for(for_save, options).job;
    require_outputs(job, names_of({fields, count}));
    GridWriter writer({.if_exists = job.if_exists,
                       .compression = job.compression,
                       .history = job.history,
                       .on_warning = manager_of(given.owner)->options().on_warning,
                       .stop = job.run.stop,
                       .format = job.format});
    // In the caller's order, which is that of a GeoTIFF's bands.
    for (const chunkrun_field& field : std::span(fields, count)) {
      writer.add({field.name, required(file, "the file")}, given.grids.at(field.name),
                 stored_as(job, field.name));
    }
    writer.commit();
  });
}

chunkrun_status chunkrun_run_job(const chunkrun_stencil* stencil, int64_t steps,
                                 const chunkrun_options* options, chunkrun_report* report) {
  return guarded([&] {
    if (report != nullptr) *report = {};
    const Options given = options_for(for_job, options);
    Job job = given.job;
    if (stencil != nullptr || steps != 0) job.stencil = stencil_of(stencil)->copy();
    if (job.checkpoints && job.checkpoints->folder.empty())
      throw UsageError("checkpoints need a folder. Give the option 'checkpoint'.");
    if (job.checkpoints && !job.checkpoints->time_limit)
      job.checkpoints->time_limit = slurm_time_left();
    job.run.steps = steps;
    job.manager = manager_options(given, [&] { return needs_of(job); });
    const RunSummary summary = run_job(job).run;
    if (report != nullptr) *report = report_of(summary);
    if (summary.was_interrupted) throw StoppedWithCheckpoint();
  });
}
