#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/api/tap_specs.hpp>
#include <chunkrun/core/geometry.hpp>

#include "fuzz_target.hpp"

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

}  // namespace

void fuzz(std::string_view input) {
  allowing_refusal([&] { resolve(Slice::parse(input)); });
  allowing_refusal([&] { resolve(DatasetSpec::parse(input).slice); });
  allowing_refusal([&] { resolve(ReceiverSpec::parse(input).slice); });
  allowing_refusal([&] { SourceSpec::parse(input); });
}

}  // namespace chunkrun::test
