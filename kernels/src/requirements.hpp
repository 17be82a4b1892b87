#pragma once

#include <chunkrun/kernels/stencil.hpp>

namespace chunkrun {

/// Throws UsageError, with the values at fault, if a `require` fails. Those on fields' ranges are
/// skipped if `range_of` is null.
void check_requirements(
    const Stencil& stencil,
    const std::function<Stencil::Range(const std::string&)>& range_of = nullptr);

}  // namespace chunkrun
