#pragma once

#include "rule/rule.hpp"

namespace chunkrun {

/// Takes one step a launch, by going through the rule's passes.
std::unique_ptr<WindowKernel> make_pass_kernel(Context& context,
                                               const std::shared_ptr<const Rule>& rule, Shape grid);

/// `stepper`, followed at each tally by the rule's tally passes, if it has any.
std::unique_ptr<WindowKernel> with_record_passes(Context& context,
                                                 const std::shared_ptr<const Rule>& rule,
                                                 Shape grid, std::unique_ptr<WindowKernel> stepper);

}  // namespace chunkrun
