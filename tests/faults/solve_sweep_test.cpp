#include <chunkrun/algorithms/solve.hpp>
#include <cmath>

#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/full_run.hpp"

namespace chunkrun::test::faults_solve_sweep {
namespace {

constexpr SolveOptions briefly{.problem = Problem::gap_fill, .most_iterations = 2};

// It pages and spills.
GridJob job_in(const Scratch& folder) {
  fs::create_directory(folder / "scratch");
  Array start = Array::random({96, 160}, 1);
  std::fill(start.cells.begin() + start.shape.cols, start.cells.end(), NAN);
  write_dataset(folder / "in.h5", "/u", start);
  return {.input = {"", folder / "in.h5"},
          .outputs = {{"u", folder / "out.h5"}},
          .manager = on_test_device({.device_memory = 400 * kibibyte,
                                     .host_memory = 800 * kibibyte,
                                     .scratch = folder / "scratch",
                                     .tile = Shape{32, 32},
                                     .transfer = Transfer::pinned})};
}

}  // namespace

TEST_CASE("a solve is whole or absent, whichever call fails", "[faults][slow]") {
  const Scratch folder;
  const GridJob job = job_in(folder);
  solve(job, briefly);
  const Array expected = read_dataset(folder / "out.h5", "/u");
  for (const Call call :
       {Call::allocate, Call::enqueue, Call::complete, Call::read, Call::spill, Call::read_back}) {
    std::int64_t nth = 0;
    for (bool has_fired = true; has_fired;) {
      CAPTURE(call, nth += 1 + (is_full_run() ? nth / 8 : 3 * nth));
      const Watchdog watchdog;
      fs::remove(folder / "out.h5");
      bool is_whole = true;
      {
        const Injector injector({folder.path(), Fault{call, nth}});
        try {
          solve(job, briefly);
        } catch (const Error&) {
          is_whole = false;
        }
        has_fired = injector.has_fired();
        CHECK(injector.open_files() + injector.live_objects() == 0);
        CHECK(injector.kernels_released_early() == 0);
      }
      CHECK((has_fired || is_whole));
      CHECK(folder.names().size() == (is_whole ? 3 : 2));
      if (is_whole) CHECK(difference(read_dataset(folder / "out.h5", "/u"), expected) == "");
    }
    CAPTURE(call);
    CHECK(nth > 1);
  }
}

TEST_CASE("a solve makes do with a device that is partly taken", "[faults][slow]") {
  const Scratch folder;
  GridJob job = job_in(folder);
  job.if_exists = IfExists::replace;
  job.manager.device_memory = 4 * mebibyte;
  solve(job, briefly);
  const Array expected = read_dataset(folder / "out.h5", "/u");
  const Watchdog watchdog;
  const Injector injector(
      {folder.path(), {}, SmallDevice{400 * kibibyte, mebibyte, SmallDevice::Tells::at_first_use}});
  CHECK(solve(job, briefly).statistics.devices.front().peak_bytes <= 400 * kibibyte);
  CHECK(injector.has_fired());
  CHECK(difference(read_dataset(folder / "out.h5", "/u"), expected) == "");
}

}  // namespace chunkrun::test::faults_solve_sweep
