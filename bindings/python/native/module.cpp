#include "module.hpp"

#include "call.hpp"

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro's signature.
NB_MODULE(_native, module) {
  using namespace chunkrun::python;
  // Programs may end with grids alive.
  nb::set_leak_warnings(false);
  translate_errors();
  module.attr("version") = CHUNKRUN_VERSION;
  nb::class_<Call>(module, "Call")
      .def(nb::init<>())
      .def("stop", &Call::stop, WithoutGil())
      .def("share_done", &Call::share_done)
      .def("take_warnings", [](const Call& self) {
        nb::list messages;
        for (const std::string& message : self.take_warnings()) messages.append(to_python(message));
        return messages;
      });
  bind_devices(module);
  bind_arrays(module);
  bind_stencils(module);
  bind_jobs(module);
  bind_algorithms(module);
  bind_inspection(module);
  bind_grids(module);
  bind_stores(module);
}
