#pragma once

#include <optional>
#include <string_view>

namespace chunkrun {

/// The metres in one of those units, such as "km", "US_survey_foot", "0.3048 metre" or "m above sea
/// level". Empty unless they are a length.
std::optional<double> metres_in(std::string_view units);

}  // namespace chunkrun
