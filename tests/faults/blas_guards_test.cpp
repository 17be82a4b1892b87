#include <chunkrun/core/kernel_turn.hpp>
#include <cmath>

#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/grids.hpp"

namespace chunkrun::test::faults_blas_guards {
namespace {

// Any device then takes the path that NVIDIA's do.
ManagerOptions as_if_nvidia() {
  static const auto* const context = [] {
    DeviceInfo device = test_device();
    device.nvidia_capability = std::max(device.nvidia_capability, 1);
    // It is never released, since the driver may have shut down by the time statics are.
    return new std::shared_ptr(std::make_shared<Context>(device));
  }();
  return {.contexts = {*context}, .transfer = Transfer::pinned};
}

// Every routine, on tiles of 127 twos and a one.
void check_blas_on_tiles(std::int64_t count, ManagerOptions options) {
  const Watchdog watchdog;
  options.tile = Shape{8, 16};
  ChunkManager manager(std::move(options));
  Array array = Array::filled({8 * count, 16}, 2);
  for (std::int64_t tile = 0; tile < count; ++tile) array.at(8 * tile, 0) = 1;
  const Grid x = manager.attach(source_of(array));
  const Grid y = manager.attach(source_of(array));
  axpy(2, x, y).get();
  scal(-2, y).get();
  const std::array results{asum(y).get(), dot(x, y).get(), nrm2(x).get()};
  const auto tiles = static_cast<double>(count);
  CHECK(results[0] == 6 * 255 * tiles);
  CHECK(results[1] == -6 * 509 * tiles);
  CHECK(results[2] == Approx(std::sqrt(509 * tiles)));
}

}  // namespace

TEST_CASE("CLBlast's kernels are kept until they have run, and no longer", "[faults][slow]") {
  const Scratch folder;
  const Injector injector({folder.path()});
  check_blas_on_tiles(200, as_if_nvidia());
  CHECK(injector.kernels_released_early() == 0);
  CHECK(injector.most_kernels() < 100);
  CHECK(injector.live_objects() == 0);
}

// Allocations are left out, since CLBlast aborts if its own fails. See docs/library.md.
TEST_CASE("CLBlast's kernels are kept through the failure of each command", "[faults][slow]") {
  const Call call = GENERATE(Call::enqueue, Call::complete);
  const Scratch folder;
  for (std::int64_t nth = 1;; ++nth) {
    CAPTURE(call, nth);
    const Injector injector({folder.path(), Fault{call, nth}});
    try {
      check_blas_on_tiles(2, as_if_nvidia());
    } catch (const Error& error) {
      REQUIRE(injector.has_fired());
      CHECK_THAT(error.what(), Contains("OpenCL could not"));
    }
    CHECK(injector.kernels_released_early() == 0);
    CHECK(injector.live_objects() == 0);
    if (!injector.has_fired()) break;
  }
}

TEST_CASE("CLBlast's kernels on two devices take turns if the driver needs it", "[faults][slow]") {
  const ManagerOptions options = on_test_device({}, 2);
  const Scratch folder;
  const Injector injector({folder.path()});
  check_blas_on_tiles(200, options);
  if (cl::KernelTurn::is_needed_on(options.contexts.front()->make_queue().get()))
    CHECK(injector.overlapping_launches() == 0);
}

}  // namespace chunkrun::test::faults_blas_guards
