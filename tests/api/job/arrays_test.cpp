#include <numeric>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::api_arrays {
namespace {

using Sides = std::vector<std::int64_t>;

Job copy_of(DatasetSpec input, const CallerArray& output) {
  return {.inputs = {std::move(input)},
          .outputs = {output_to_array("", [=](const OutputLayout&) { return output; })},
          .manager = on_test_device({}),
          .run = {.steps = 0}};
}

}  // namespace

TEST_CASE("a slice of a strided array is copied to another layout and type", "[api]") {
  std::vector<std::int16_t> cells(2 * 3 * 4);
  std::iota(cells.begin(), cells.end(), 0);
  // In column order, and with its middle axis reversed.
  CallerArray array =
      array_at(&std::as_const(cells)[4], ElementType::int16, {2, 3, 4}, {2, -4, 12});
  array.chunk = GENERATE(Sides{}, Sides{1, 2, 3});
  DatasetSpec input = input_from_array("", array);
  input.slice = Slice::parse("[1,:,::2]");
  std::vector<double> result(6);
  run_job(copy_of(input, array_at(result.data(), ElementType::float64, {3, 2}, {8, 24})));
  CHECK(result == std::vector<double>{5, 3, 1, 17, 15, 13});
}

TEST_CASE("an array that cannot serve is refused", "[api]") {
  std::vector<float> cells(6);
  const CallerArray good = array_at(cells.data(), ElementType::float32, {2, 3}, {12, 4});
  CallerArray bad = good;
  bad.chunk = GENERATE(Sides{2}, Sides{2, 0});
  CHECK_THROWS_AS(run_job(copy_of(input_from_array("", bad), good)), UsageError);
  CHECK_THROWS_AS(run_job(copy_of(input_from_array("", good), bad)), UsageError);
  const CallerArray fixed = array_at(std::as_const(cells).data(), good.type, {2, 3}, {12, 4});
  CHECK_THROWS_AS(run_job(copy_of(input_from_array("", good), fixed)), UsageError);
  CHECK_THROWS_AS(array_at(cells.data(), good.type, {2, 3}, {4}), UsageError);
}

TEST_CASE("a runner keeps a manager only for a job with the same budgets", "[api]") {
  std::vector<float> cells(100 * 100, 1);
  std::vector<float> result(cells.size());
  const auto job_on = [&](std::int64_t side, std::int64_t host_memory) {
    const auto array = [&](std::vector<float>& all) {
      return array_at(all.data(), ElementType::float32, {side, side}, {400, 4});
    };
    Job job = copy_of(input_from_array("", array(cells)), array(result));
    job.manager.host_memory = host_memory;
    return job;
  };
  const JobRunner runner;
  const std::int64_t peak = runner.run(job_on(100, gibibyte)).statistics.host_peak_bytes;
  const Statistics kept = runner.run(job_on(10, gibibyte)).statistics;
  CHECK(kept.host_peak_bytes == peak);
  CHECK(kept.bytes_read == 400);
  CHECK(kept.bytes_written == 400);
  CHECK(runner.run(job_on(10, mebibyte)).statistics.host_peak_bytes < peak);
  CHECK(result == cells);
}

}  // namespace chunkrun::test::api_arrays
