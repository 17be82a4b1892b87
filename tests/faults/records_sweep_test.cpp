#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/full_run.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::faults_records_sweep {

std::vector<Call> every_call() {
  return {Call::open, Call::read, Call::write, Call::rename};
}

// The job reads gain.h5, and writes out.nc and saves.
void sweep(const Scratch& folder, const Job& job, const std::vector<Call>& calls,
           const std::function<void(const JobReport&)>& check_resumed) {
  for (const Call call : calls) {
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
      check_resumed(run_job(job));
      CHECK(folder.names() == std::vector<std::string>{"gain.h5", "out.nc", "saves"});
    }
    CHECK(nth > 1);
  }
}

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

  sweep(folder, job, every_call(), [&](const JobReport& report) {
    CHECK(report.records.at(0).value == 1600);
    CHECK(read_series(folder / "out.nc", "/mass") == std::vector<double>{600, 900, 1600});
  });
}

TEST_CASE("a job on a volume resumes after the failure of each call on a file",
          "[faults][volumes][slow]") {
  const Scratch folder;
  declare_dataset(folder / "gain.h5", "/gain", H5T_IEEE_F32LE, {3, 1, 2});
  const Job job{
      .inputs = {{"gain", folder / "gain.h5"}},
      .outputs = {{"u", folder / "out.nc"}},
      .stencil = Stencil("u = u[1,0,0] + gain + plane * (1 + 4 * col)"),
      .kernel = KernelChoice::general,
      .manager = on_test_device(),
      .run = {.steps = 2},
      .checkpoints = CheckpointOptions{.folder = folder / "saves", .every = 1, .resume = true}};

  const auto calls = is_full_run() ? every_call() : std::vector{Call::rename};
  sweep(folder, job, calls, [&](const JobReport& /*report*/) {
    CHECK(read_flat(folder / "out.nc", "/u").cells == std::vector<double>{1, 5, 3, 15, 4, 20});
  });
}

}  // namespace chunkrun::test::faults_records_sweep
