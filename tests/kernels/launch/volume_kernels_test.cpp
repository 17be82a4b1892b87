#include "support/catch.hpp"
#include "support/full_run.hpp"
#include "support/trial.hpp"

namespace chunkrun::test::kernels_volumes {
namespace {

Array random_volume(std::int64_t planes, std::int64_t rows, std::int64_t cols, unsigned seed) {
  return Array::random({planes * rows, cols}, seed).in_planes(planes);
}

// A trial of a GPU's kernels, which has been checked against the interpreter.
Trial checked(const std::string& text, const std::vector<std::string>& boundaries,
              std::int64_t cols) {
  Trial trial{Stencil(text),
              {{"u", random_volume(13, 37, cols, 1)}, {"w", random_volume(13, 37, cols, 2)}},
              boundaries,
              {.kernel = KernelChoice::fused_gpu}};
  trial.run.steps = 7;
  CHECK(trial.fault() == "");
  return trial;
}

std::string wave_with(const std::string& history) {
  return "u = 0.5 * u[2,0,0] + 0.25 * u[0,-3,0] + u[-1,0,4] - w; " + history;
}

}  // namespace

TEST_CASE("a GPU takes a wave's steps in pairs, so as not to copy its history",
          "[kernels][volumes]") {
  const Trial trial = checked(wave_with("w = u"), {"z=mirror,y=constant:1,x=odd"}, 12);
  CHECK(trial.outcome.summary.kernel == "streaming-gpu");
  CHECK(trial.outcome.summary.plan.fused == 2);
  CHECK(trial.outcome.device.launches == 4);
}

TEST_CASE("a history that is more than a copy is written at each step", "[kernels][volumes]") {
  std::vector<std::pair<std::string, std::string>> cases{{"w = u", "w/fixed"}};
  if (is_full_run())
    cases.insert(cases.end(), {{"w = u[0,0,1]", "w/nearest"}, {"w = 2 * u", "w/nearest"}});
  for (const auto& [history, boundary] : cases)
    CHECK(checked(wave_with(history), {"reflect", boundary}, 6).outcome.summary.plan.fused == 1);
}

TEST_CASE("a GPU fuses a volume's steps across several beams, with any corner",
          "[kernels][volumes][slow]") {
  const std::string corners = "u = w + u[-1,-1,-1] / 3 + u[1,1,1] / 5 + u[1,-1,0] / 7 + u[0,1,-1]";
  const std::string star = "u = w + (u[-1,0,0] + u[1,0,0] + u[0,-1,0] + u[0,1,0] + u[0,0,1]) / 7";
  const std::vector<std::string> boundaries{
      "front=constant:1,back=odd,top=odd,bottom=constant:2,left=mirror,right=odd",
      "front=odd,back=mirror,top=mirror,bottom=reflect,left=constant:3,right=mirror", "wrap",
      "constant:2", "odd"};
  for (std::size_t i = 0; i < (is_full_run() ? 20 : 1); ++i) {
    const Trial trial = checked(i < 10 ? corners : star, {boundaries[i % 5]},
                                129 + static_cast<std::int64_t>(i % 4));
    CHECK(trial.outcome.summary.kernel.starts_with("fused-gpu"));
    CHECK(trial.outcome.summary.plan.fused >= 2);
  }
}

}  // namespace chunkrun::test::kernels_volumes
