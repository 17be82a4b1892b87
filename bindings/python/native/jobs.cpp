#include <chunkrun/core/quantities.hpp>

#include "devices.hpp"
#include "module.hpp"
#include "stencils.hpp"

namespace chunkrun::python {
namespace {

std::optional<CheckpointOptions> checkpoint_options(const Keywords& keywords) {
  const std::optional<std::string> folder = keywords.text("checkpoint");
  if (!folder) return std::nullopt;
  CheckpointOptions options{.folder = *folder,
                            .resume = keywords.flag("resume"),
                            .time_limit = keywords.parsed("time_limit", parse_duration)};
  if (!options.time_limit) options.time_limit = slurm_time_left();
  options.every =
      keywords.parsed("checkpoint_every", parse_checkpoint_interval).value_or(options.every);
  return options;
}

void add_taps(Job& job, const Keywords& keywords) {
  keywords.for_each("source", [&](nb::handle given) {
    if (nb::isinstance<nb::str>(given))
      return job.sources.push_back(SourceSpec::parse(text_of(given)));
    SourceSpec source{text_of(given[0]), nb::cast<std::int64_t>(given[1]),
                      nb::cast<std::int64_t>(given[2])};
    if (nb::isinstance<nb::str>(given[3])) {
      source.series = text_of(given[3]);
    } else {
      source.values = nb::cast<std::vector<double>>(given[3]);
    }
    if (nb::len(given) > 4) source.plane = nb::cast<std::int64_t>(given[4]);
    job.sources.push_back(std::move(source));
  });
  keywords.for_each("receivers", [&](nb::handle text) {
    job.receivers.push_back(ReceiverSpec::parse(text_of(text)));
  });
}

Job job_of(const Keywords& keywords) {
  const StencilOptions options = stencil_options(keywords);
  Job job{.inputs = specs_of(keywords, "inputs"),
          .raw = keywords.flag("raw"),
          .outputs = specs_of(keywords, "out"),
          .compression = keywords.compression(),
          .history = keywords.text("history").value_or(""),
          .preview = keywords.text("preview"),
          .if_exists = keywords.if_exists(),
          .stencil = keywords.get<Stencil>("stencil"),
          .boundary = options.boundary,
          .precision = keywords.precision(),
          .kernel = options.kernel,
          .fast_math = options.fast_math,
          .checkpoints = checkpoint_options(keywords),
          .share = keywords.text("share"),
          .align = keywords.align(),
          .format = keywords.format(),
          .record_every = options.record_every,
          .tables = specs_of(keywords, "table"),
          .seed = options.seed,
          .trace = keywords.text("trace")};
  if (const std::optional<GridSize> size = keywords.parsed("size", GridSize::parse)) {
    job.size = size->shape;
    job.planes = size->planes;
  }
  if (job.stencil && job.planes) job.stencil->make_volume();
  if (job.stencil) job.stencil = with_keywords(*job.stencil, keywords);
  job.run = {.steps = keywords.get<std::int64_t>("steps").value_or(default_steps(job.stencil)),
             .epoch = keywords.get<std::int64_t>("epoch"),
             .every = keywords.get<std::int64_t>("every")};
  keywords.add_storage(job);
  add_taps(job, keywords);
  return job;
}

}  // namespace

void bind_jobs(nb::module_& module) {
  module.def("run_job", [](const Owned<Devices>& devices, const nb::dict& given, const Call& call) {
    const Keywords keywords(given);
    const Owned<Job> job(job_of(keywords));
    const DeviceKeywords wanted(keywords, call);
    call.follow(job->run);
    return without_gil([&] {
      job->manager = devices->manager_options(wanted, [&] { return needs_of(*job); });
      return json_of(*job, devices->runner().run(*job));
    });
  });
}

}  // namespace chunkrun::python
