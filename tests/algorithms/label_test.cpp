#include <chunkrun/algorithms/label.hpp>

#include "algorithms/plain.hpp"
#include "algorithms/trials.hpp"
#include "support/catch.hpp"

namespace chunkrun::test::algorithms_label {

TEST_CASE("labels are a flood fill's, under any tile, budget and device count", "[algorithms]") {
  const auto trial = [] {
    // Regions are largest and most tangled when about half of the cells are set.
    Array cells = Array::whole({between(1, 60), between(1, 60)},
                               static_cast<unsigned>(between(0, 999)), once_in(2) ? -1 : 0, 1);
    if (once_in(2)) punch_holes(cells, 8);
    const LabelOptions options{one_of<std::int64_t>({4, 8})};
    const auto sides =
        Boundary::parse(one_of<std::string>({"nearest", "x=wrap", "y=wrap", "wrap"}));
    const Array expected = plain::labels(cells, options.neighbours == 8, sides);
    Arrays results{{"labels", {}}};
    GridJobReport report;
    const std::string fault = fault_under_any_schedule(
        job_between(cells, results, once_in(4) ? ElementType::float64 : ElementType::float32,
                    sides),
        [&](const GridJob& job) { return report = label(job, options); });
    if (static_cast<double>(report.counts.at("regions")) != std::ranges::max(expected.cells))
      return std::string("the count of regions is wrong");
    return fault + difference(results.at("labels"), expected);
  };
  CHECK(first_fault(80, trial) == "");
}

TEST_CASE("a cell has 4 or 8 neighbours", "[algorithms]") {
  Arrays results{{"labels", {}}};
  const GridJob job = job_between(Array::filled({2, 2}, 1), results);
  CHECK_THAT(message_of([&] { label(job, {6}); }), Contains("4 or 8 neighbours, not 6"));
}

}  // namespace chunkrun::test::algorithms_label
