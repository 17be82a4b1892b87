#include <chunkrun/algorithms/coarsen.hpp>
#include <chunkrun/algorithms/drain.hpp>
#include <chunkrun/algorithms/label.hpp>
#include <chunkrun/algorithms/solve_request.hpp>
#include <chunkrun/core/quantities.hpp>

#include "devices.hpp"
#include "module.hpp"
#include "stencils.hpp"

namespace chunkrun::python {
namespace {

// All but its inputs and its manager.
GridJob grid_job_of(const Keywords& keywords) {
  GridJob job{.align = keywords.align(),
              .raw = keywords.flag("raw"),
              .precision = keywords.precision(),
              .outputs = specs_of(keywords, "out"),
              .compression = keywords.compression(),
              .format = keywords.format(),
              .history = keywords.text("history").value_or(""),
              .trace = keywords.text("trace"),
              .if_exists = keywords.if_exists()};
  Boundaries sides;
  keywords.for_each("boundary", [&](nb::handle text) { sides.add(text_of(text)); });
  job.boundary = Keywords::for_keyword("boundary", [&] { return only_boundary(sides); });
  keywords.add_storage(job);
  return job;
}

// `algorithm` gives a report as JSON, and is called without the GIL.
std::string run_algorithm(const Owned<GridJob>& job, DeviceNeeds needs,
                          const Owned<Devices>& devices, const Keywords& keywords, const Call& call,
                          const std::function<std::string()>& algorithm) {
  const DeviceKeywords wanted(keywords, call);
  call.follow(*job);
  return without_gil([&] {
    job->manager = devices->manager_options(wanted, [=] { return needs; });
    return algorithm();
  });
}

template <class Options>
std::string run_on_one_input(GridJobReport (*algorithm)(const GridJob&, const Options&),
                             const Options& options, const Owned<Devices>& devices,
                             const Keywords& keywords, const Call& call, DeviceNeeds needs = {}) {
  const Owned<GridJob> job(grid_job_of(keywords));
  job->input = specs_of(keywords, "inputs").at(0);
  return run_algorithm(job, needs, devices, keywords, call,
                       [&] { return json_of(algorithm(*job, options)); });
}

SolveOptions solve_options(const Keywords& keywords) {
  SolveOptions options{keywords.parsed("problem", parse_problem).value()};
  keywords.for_each("params", [&](nb::handle pair) {
    set_param(options, text_of(pair[0]), nb::cast<double>(pair[1]));
  });
  options.tolerance = keywords.get<double>("tolerance").value_or(options.tolerance);
  options.most_iterations =
      keywords.get<std::int64_t>("max_iterations").value_or(options.most_iterations);
  return options;
}

}  // namespace

void bind_algorithms(nb::module_& module) {
  module.def("solve", [](const Owned<Devices>& devices, const nb::dict& given, const Call& call) {
    const Keywords keywords(given);
    const SolveOptions options = solve_options(keywords);
    const Owned<GridJob> job(grid_job_of(keywords));
    set_inputs(*job, specs_of(keywords, "inputs"));
    return run_algorithm(job, solve_needs, devices, keywords, call, [&] {
      const SolveReport report = solve(*job, options);
      if (const auto warning = shortfall_of(report, options)) job->manager.on_warning(*warning);
      return json_of(report);
    });
  });
  module.def("drain", [](const Owned<Devices>& devices, const nb::dict& given, const Call& call) {
    const Keywords keywords(given);
    const DrainOptions options{keywords.parsed("cell_size", CellSize::parse)};
    return run_on_one_input(drain, options, devices, keywords, call);
  });
  module.def("label", [](const Owned<Devices>& devices, const nb::dict& given, const Call& call) {
    const Keywords keywords(given);
    LabelOptions options;
    options.neighbours = keywords.get<std::int64_t>("neighbours").value_or(options.neighbours);
    return run_on_one_input(label, options, devices, keywords, call);
  });
  module.def("coarsen", [](const Owned<Devices>& devices, const nb::dict& given, const Call& call) {
    const Keywords keywords(given);
    CoarsenOptions options{keywords.parsed("by", parse_shape).value_or(Shape{})};
    options.with = keywords.parsed("with_", parse_block_fold).value_or(options.with);
    return run_on_one_input(coarsen, options, devices, keywords, call, options.needs());
  });
}

}  // namespace chunkrun::python
