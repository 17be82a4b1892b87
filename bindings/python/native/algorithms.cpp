#include <chunkrun/algorithms/drain.hpp>
#include <chunkrun/algorithms/label.hpp>

#include "devices.hpp"
#include "module.hpp"
#include "stencils.hpp"

namespace chunkrun::python {
namespace {

template <class Options>
std::string run_algorithm(GridJobReport (*algorithm)(const GridJob&, const Options&),
                          const Options& options, const Owned<Devices>& devices,
                          const Keywords& keywords, const Call& call) {
  const Owned<GridJob> job(GridJob{.input = specs_of(keywords, "inputs").at(0),
                                   .raw = keywords.flag("raw"),
                                   .precision = keywords.precision(),
                                   .outputs = specs_of(keywords, "out"),
                                   .compression = keywords.compression(),
                                   .format = keywords.format(),
                                   .history = keywords.text("history").value_or(""),
                                   .trace = keywords.text("trace"),
                                   .if_exists = keywords.if_exists()});
  Boundaries sides;
  keywords.for_each("boundary", [&](nb::handle text) { sides.add(text_of(text)); });
  if (!sides.by_field.empty()) throw UsageError("boundary: this job has no fields to name.");
  job->boundary = sides.of("");
  keywords.add_storage(*job);
  const DeviceKeywords wanted(keywords, call);
  call.follow(*job);
  return without_gil([&] {
    job->manager = devices->manager_options(wanted);
    return json_of(algorithm(*job, options));
  });
}

}  // namespace

void bind_algorithms(nb::module_& module) {
  module.def("drain", [](const Owned<Devices>& devices, const nb::dict& given, const Call& call) {
    const Keywords keywords(given);
    const DrainOptions options{keywords.parsed("cell_size", CellSize::parse)};
    return run_algorithm(drain, options, devices, keywords, call);
  });
  module.def("label", [](const Owned<Devices>& devices, const nb::dict& given, const Call& call) {
    const Keywords keywords(given);
    LabelOptions options;
    options.neighbours = keywords.get<std::int64_t>("neighbours").value_or(options.neighbours);
    return run_algorithm(label, options, devices, keywords, call);
  });
}

}  // namespace chunkrun::python
