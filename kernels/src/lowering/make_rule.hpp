#pragma once

#include "rule/rule.hpp"

/// Both throw UsageError if the params or the options do not suit the program.
namespace chunkrun {

Rule rule_of_step(std::shared_ptr<const Program> program, std::vector<double> param_values,
                  StencilOptions options, std::int64_t check_every);

Rule rule_of_init(std::shared_ptr<const Program> program, const Assignment& init,
                  std::vector<double> param_values, StencilOptions options);

}  // namespace chunkrun
