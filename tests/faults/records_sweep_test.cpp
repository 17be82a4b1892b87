#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::faults_records_sweep {

TEST_CASE(
    "a job with a size, a table and a record resumes after the failure of each call on a file",
    "[faults][slow]") {
  const Scratch folder;
  write_dataset(folder / "gain.h5", "/gain", {{1, 3}, {1, 5, 2}});
  const Job job{
      .outputs = {{"mass", folder / "out.nc"}},
      .stencil = Stencil("table gain; u = u + gain[0, step % 3] * (random() < 2)"),
      .kernel = KernelChoice::general,
      .manager = on_test_device(),
      .run = {.steps = 6},
      .checkpoints = CheckpointOptions{.folder = folder / "saves", .every = 4, .resume = true},
      .size = Shape{4, 25},
      .records = {"mass = grid_sum(u)"},
      .record_every = 2,
      .tables = {{"gain", folder / "gain.h5"}},
      .seed = 7};

  for (const Call call : {Call::open, Call::read, Call::write, Call::rename}) {
    std::int64_t nth = 0;
    for (bool has_fired = true; has_fired;) {
      CAPTURE(call, ++nth);
      const Watchdog watchdog;
      fs::remove_all(folder / "saves");
      fs::remove(folder / "out.nc");
      {
        const Injector injector({folder.path(), Fault{call, nth}});
        try {
          run_job(job);
        } catch (const Error& error) {
          CAPTURE(error.what());
          CHECK(injector.has_fired());
        }
        has_fired = injector.has_fired();
        CHECK(injector.open_files() == 0);
      }
      CHECK(run_job(job).records.at(0).value == 1600);
      CHECK(read_series(folder / "out.nc", "/mass") == std::vector<double>{600, 900, 1600});
      CHECK(folder.names() == std::vector<std::string>{"gain.h5", "out.nc", "saves"});
    }
    CHECK(nth > 1);
  }
}

}  // namespace chunkrun::test::faults_records_sweep
