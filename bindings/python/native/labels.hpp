#pragma once

#include "interpreter.hpp"

/// Attributes and coordinates, to and from the tuples that _native.pyi describes.
namespace chunkrun::python {

Attribute attribute_of(nb::handle name, nb::handle value);
nb::dict to_python(const Attributes& attributes);

Metadata metadata_from(nb::handle labels);
/// Coordinates are given as functions that read them.
nb::tuple to_python(const Metadata& metadata);

}  // namespace chunkrun::python
