#include "stencils.hpp"

#include <chunkrun/kernels/better_jobs.hpp>

#include "module.hpp"

namespace chunkrun::python {

Stencil with_keywords(Stencil stencil, const Keywords& keywords) {
  keywords.for_each(
      "params", [&](nb::handle pair) { stencil.set(text_of(pair[0]), nb::cast<double>(pair[1])); });
  keywords.for_each("table_values", [&](nb::handle table) {
    stencil.set_table({text_of(table[0]), nb::cast<std::vector<std::int64_t>>(table[1]),
                       nb::cast<std::vector<double>>(table[2])});
  });
  keywords.for_each("record", [&](nb::handle text) { stencil.add_record(text_of(text)); });
  if (const std::optional<std::string> until = keywords.text("until"))
    Keywords::for_keyword("until", [&] { stencil.stop_when(*until); });
  if (const auto every = keywords.get<std::int64_t>("check_every")) {
    if (!stencil.has_stop_test())
      throw UsageError("check_every needs until, or a stencil with an `until` of its own.");
    stencil.check_every(*every);
  }
  return stencil;
}

StencilOptions stencil_options(const Keywords& keywords) {
  StencilOptions options{
      .kernel = keywords.parsed("kernel", parse_choice<KernelChoice>).value_or(KernelChoice{}),
      .fast_math = keywords.flag("fast_math"),
      .record_every = keywords.get<std::int64_t>("record_every").value_or(1),
      .seed = keywords.get<std::uint64_t>("seed").value_or(0)};
  keywords.for_each("boundary", [&](nb::handle text) { options.boundary.add(text_of(text)); });
  return options;
}

std::vector<DatasetSpec> specs_of(const Keywords& keywords, const char* name) {
  std::vector<DatasetSpec> specs;
  keywords.for_each(
      name, [&](nb::handle spec) { specs.push_back(*nb::cast<const Owned<DatasetSpec>&>(spec)); });
  return specs;
}

void bind_stencils(nb::module_& module) {
  module.def("built_in_names", Stencil::built_in_names);
  module.def("load_stencil", [](nb::handle name) { return Stencil::load(text_of(name)); });
  nb::class_<Stencil>(module, "Stencil")
      .def("__init__",
           [](Stencil* self, nb::handle text, nb::handle origin) {
             new (self) Stencil(text_of(text), text_of(origin));
           })
      .def("text", [](const Stencil& self) { return to_python(self.text()); })
      .def("origin", [](const Stencil& self) { return to_python(self.origin()); })
      .def("help", [](const Stencil& self) { return to_python(self.help()); })
      .def("better_job", [](const Stencil& self) { return better_job_than(self.origin()); })
      .def("default_input", [](const Stencil& self) { return default_input(self, {}); })
      .def("for_volumes",
           [](Stencil copy) {
             copy.make_volume();
             return copy;
           })
      .def("has_stop_test", &Stencil::has_stop_test)
      .def("records", &Stencil::record_names)
      .def("fields",
           [](const Stencil& self) {
             std::vector<std::tuple<std::string, bool, bool>> fields;
             for (const Stencil::Field& field : self.fields())
               fields.emplace_back(field.name, field.read, field.assigned);
             return fields;
           })
      .def("params", [](const Stencil& self) {
        std::vector<std::pair<std::string, double>> params;
        for (const Stencil::Param& param : self.params())
          params.emplace_back(param.name, param.value);
        return params;
      });
}

}  // namespace chunkrun::python
