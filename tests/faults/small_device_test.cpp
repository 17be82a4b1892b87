#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::faults_small_device {

using Tells = SmallDevice::Tells;

TEST_CASE("a small device runs a grid that no one buffer holds", "[faults][slow]") {
  const Tells tells = GENERATE(Tells::at_creation, Tells::at_first_use, Tells::at_completion);
  const std::int64_t free_bytes = GENERATE(4 * mebibyte, 2 * mebibyte, 300 * kibibyte);
  CAPTURE(tells, free_bytes);
  static const Arrays start{{"u", Array::random({768, 768}, 1)}};
  static const Arrays expected = interpret(Stencil::load("heat"), start, 3);
  DeviceInfo device = test_device();
  device.memory_bytes = 4 * mebibyte;
  device.max_buffer_bytes = mebibyte;
  std::string warnings;
  const ManagerOptions options{.devices = {device},
                               .device_memory = device.memory_bytes,
                               .transfer = Transfer::pinned,
                               .on_warning = [&](const std::string& text) { warnings += text; }};
  const Scratch folder;
  const Watchdog watchdog;
  const Injector injector({folder.path(), {}, SmallDevice{free_bytes, mebibyte, tells}});
  const Outcome outcome = run_on_device(options, Stencil::load("heat"), start, {.steps = 3});
  CHECK(difference(outcome.fields, expected) == "");
  CHECK(outcome.device.peak_bytes <= free_bytes);
  CHECK(injector.has_fired() == (free_bytes < device.memory_bytes));
  CHECK(Contains("less free memory than its budget").match(warnings) == injector.has_fired());
  CHECK(injector.live_objects() == 0);
}

TEST_CASE("a device with no room for one window fails with the remedy", "[faults]") {
  const Scratch folder;
  const ManagerOptions options = on_test_device({.transfer = Transfer::pinned});
  const Watchdog watchdog;
  const Injector injector(
      {folder.path(), {}, SmallDevice{kibibyte, gibibyte, SmallDevice::Tells::at_first_use}});
  CHECK_THAT(message_of<DeviceMemoryError>([&] {
               run_on_device(options, Stencil::load("heat"), {{"u", Array::random({99, 99}, 1)}},
                             {.steps = 3});
             }),
             Contains("Free the device"));
  CHECK(injector.live_objects() == 0);
}

TEST_CASE("reductions, prefetches and leases make do with a device that is partly taken",
          "[faults][slow]") {
  const Tells tells = GENERATE(Tells::at_creation, Tells::at_first_use, Tells::at_completion);
  const auto first_call = GENERATE(as<std::string>(), "reduce", "prefetch", "lease");
  CAPTURE(tells, first_call);
  const Array start = Array::random({768, 768}, 1);
  std::string warnings;
  const ManagerOptions options =
      on_test_device({.device_memory = 4 * mebibyte,
                      .tile = Shape{64, 64},
                      .transfer = Transfer::pinned,
                      .on_warning = [&](const std::string& text) { warnings += text; }});
  const Scratch folder;
  const Watchdog watchdog;
  const Injector injector({folder.path(), {}, SmallDevice{mebibyte, gibibyte, tells}});
  ChunkManager manager(options);
  const Grid u = manager.attach(source_of(start));
  if (first_call == "prefetch") u.prefetch().get();
  if (first_call == "lease") CHECK(u.lease({0, 0, 200, 768}).extent().rows() == 200);
  CHECK(summarize(u).get().max == *std::max_element(start.cells.begin(), start.cells.end()));
  CHECK(difference(read_all(u), start) == "");
  CHECK(injector.has_fired());
  CHECK_THAT(warnings, Contains("less free memory than its budget"));
}

TEST_CASE("a device without 64-bit atomics gives the same totals in float32", "[faults][slow]") {
  DeviceInfo device = test_device();
  device.has_int64_atomics = false;
  Stencil stencil("u = 0.5 * u[0,1]");
  stencil.stop_when("sum(abs(u)) < 1 && max_change(u) < 1 && count(u < 0) > 0", 1);
  const Arrays start{{"u", Array::random({200, 300}, 1)}};
  ChunkManager lacking({.devices = {device}, .transfer = Transfer::pinned});
  ChunkManager able(on_test_device());
  const Outcome outcome = run_on_device(lacking, stencil, start, {.steps = 99});
  // The sum starts near 30000, and halves at each step.
  CHECK(outcome.summary.steps == 15);
  CHECK(difference(outcome.fields, interpret(stencil, start, 15)) == "");
  const auto totals = [&](ChunkManager& manager, ElementType type) {
    const Summary summary = summarize(manager.attach(source_of(start.at("u"), type))).get();
    return std::array{summary.sum, summary.min, summary.max};
  };
  CHECK(totals(lacking, ElementType::float32) == totals(able, ElementType::float32));
  CHECK_THAT(message_of([&] { totals(lacking, ElementType::float64); }),
             Contains("no 64-bit atomics"));
}

}  // namespace chunkrun::test::faults_small_device
