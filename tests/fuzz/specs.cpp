#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/api/tap_specs.hpp>
#include <chunkrun/core/geometry.hpp>

#include "fuzz_target.hpp"
#include "joined/file_pattern.hpp"
#include "joined/time_units.hpp"

namespace chunkrun::test {
namespace {

void resolve(const Slice& slice) {
  for (const std::vector<std::int64_t>& sides :
       {std::vector<std::int64_t>{1, 7}, {max_grid_side, 3, 1000, max_grid_side}}) {
    allowing_refusal([&] {
      const std::vector<AxisRange> ranges = slice.resolve(sides);
      for (std::size_t axis = 0; axis < sides.size(); ++axis) {
        const AxisRange& range = ranges.at(axis);
        require(range.count > 0, "a slice takes something");
        for (const std::int64_t place : {range.at(0), range.at(range.count - 1)})
          require(place >= 0 && place < sides[axis], "a slice stays inside its array");
      }
    });
  }
}

void compare_names(std::string_view a, std::string_view b) {
  require(
      a == b ? !is_naturally_before(a, b) : is_naturally_before(a, b) != is_naturally_before(b, a),
      "of two names, one comes first");
  if (a.find_first_of("*?") == std::string_view::npos)
    require(matches_wildcards(a, b) == (a == b), "a name without wildcards matches only itself");
  matches_wildcards(b, a);
}

}  // namespace

void fuzz(std::string_view input) {
  allowing_refusal([&] { resolve(Slice::parse(input)); });
  allowing_refusal([&] { resolve(DatasetSpec::parse(input).slice); });
  allowing_refusal([&] { resolve(ReceiverSpec::parse(input).slice); });
  allowing_refusal([&] { SourceSpec::parse(input); });
  compare_names(input.substr(0, input.size() / 2), input.substr(input.size() / 2));
  for (const char* calendar : {"", "360_day"}) {
    if (const auto units = TimeUnits::parse("days since " + std::string(input), calendar))
      require(units->and_shorter().back().epoch == units->epoch, "shorter units keep the epoch");
  }
}

}  // namespace chunkrun::test
