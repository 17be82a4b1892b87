#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/failing.hpp"
#include "support/held_queue.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::paging_merging {
namespace {

constexpr Shape shape{96, 128};

struct Loop {
  explicit Loop(bool is_paged = true)
      : manager(on_test_device(
            is_paged ? ManagerOptions{.device_memory = 40 * kibibyte, .tile = Shape{16, 32}}
                     : ManagerOptions{})) {}

  Pending<RunSummary> queue(const Stencil& stencil, const RunOptions& run = {},
                            const StencilOptions& options = {}) {
    return simulate(manager, stencil, {{"u", u}}, run, options);
  }
  std::array<std::int64_t, 3> traffic() {
    const DeviceStatistics device = manager.statistics().get().devices.front();
    return {device.bytes_up, device.bytes_down, device.launches};
  }

  ChunkManager manager;
  Array start = Array::random(shape, 1);
  Grid u = written_grid(manager, start);
};

}  // namespace

TEST_CASE("queued calls of one step move the bytes of one long call", "[paging]") {
  const bool is_paged = GENERATE(false, true);
  const Stencil heat = Stencil::load("heat");
  Loop whole(is_paged);
  whole.queue(heat, {.steps = 256});
  Loop parts(is_paged);
  std::vector<Pending<RunSummary>> calls;
  {
    const HeldQueue held(parts.manager);
    for (int i = 0; i < 256; ++i) calls.push_back(parts.queue(heat));
  }
  CHECK(parts.traffic() == whole.traffic());
  for (Pending<RunSummary>& call : calls) CHECK(call.get().steps == 1);
  CHECK(parts.u.step().get() == 1);
  CHECK(difference(read_all(parts.u), interpret(heat, {{"u", parts.start}}, 256).at("u")) == "");
}

TEST_CASE("queued calls that differ in anything are kept apart", "[paging]") {
  Stencil stencil("param p = 0.5; u = p * u[1,0] + 0.25 * u[0,-1] + step");
  Loop loop;
  Array expected = loop.start;
  Array midway = Array::filled(shape, 0);
  Array expected_midway;
  const auto queue = [&](std::int64_t first_step, const StencilOptions& options = {}) {
    loop.queue(stencil, {.steps = first_step + 2, .first_step = first_step}, options);
    expected =
        interpret(stencil, {{"u", expected}}, first_step + 2, options, {}, first_step).at("u");
  };
  {
    const HeldQueue held(loop.manager);
    for (const std::int64_t first_step : {0, 0, 2, 4, 9}) queue(first_step);
    loop.u.write_to(sink_into(midway));
    expected_midway = expected;
    queue(11);
    stencil.set("p", 0.125);
    queue(13);
    StencilOptions wrapping;
    wrapping.boundary.add("wrap");
    queue(15, wrapping);
  }
  CHECK(difference(read_all(loop.u), expected) == "");
  CHECK(difference(midway, expected_midway) == "");
}

TEST_CASE("each of the calls that are merged has its own refusal", "[paging]") {
  ChunkManager manager(on_test_device({.device_memory = 256}));
  const Fields fields{{"u", manager.create(shape)}};
  std::vector<Pending<RunSummary>> calls;
  {
    const HeldQueue held(manager);
    for (int i = 0; i < 3; ++i)
      calls.push_back(simulate(manager, Stencil::load("heat"), fields, {}));
  }
  for (Pending<RunSummary>& call : calls) CHECK_THROWS_AS(call.get(), BudgetError);
}

}  // namespace chunkrun::test::paging_merging
