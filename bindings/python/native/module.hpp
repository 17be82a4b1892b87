#pragma once

#include "interpreter.hpp"

/// The parts of chunkrun._native, which _native.pyi describes.
namespace chunkrun::python {

void bind_devices(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_stencils(nb::module_& module);
void bind_jobs(nb::module_& module);
void bind_algorithms(nb::module_& module);
void bind_inspection(nb::module_& module);
void bind_grids(nb::module_& module);
void bind_stores(nb::module_& module);

}  // namespace chunkrun::python
