#pragma once

#include "keywords.hpp"

namespace chunkrun::python {

/// With the options that change a stencil: `params`, `table_values`, `record`, `until` and
/// `check_every`.
Stencil with_keywords(Stencil stencil, const Keywords& keywords);

/// From `boundary`, `kernel`, `fast_math`, `record_every` and `seed`.
StencilOptions stencil_options(const Keywords& keywords);

/// The items of an option that is a list of specs.
std::vector<DatasetSpec> specs_of(const Keywords& keywords, const char* name);

}  // namespace chunkrun::python
