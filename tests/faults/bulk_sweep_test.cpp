#include <chunkrun/io/input_dataset.hpp>

#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/other_tools.hpp"

namespace chunkrun::test::faults_bulk_sweep {
namespace {

// Fails ever fewer of the calls of that kind, until past the last. Each job must give the bytes of
// an untroubled one's cells, or leave the earlier output.
void sweep(const Scratch& folder, const Job& job, Call call, std::int64_t thinning) {
  const fs::path out = job.outputs.front().file;
  const fs::path right = folder / "right.h5";
  if (!fs::exists(right)) {
    run_job(job);
    fs::rename(out, right);
  }
  std::int64_t nth = 1;
  for (bool has_fired = true; has_fired; nth += 1 + nth / thinning) {
    CAPTURE(call, nth);
    const Watchdog watchdog;
    write_file(out, "earlier");
    const std::vector<std::string> names = folder.names();
    bool has_failed = false;
    {
      const Injector injector({folder.path(), Fault{call, nth}});
      try {
        run_job(job);
      } catch (const Error&) {
        has_failed = true;
      }
      has_fired = injector.has_fired();
      CHECK(injector.live_objects() == 0);
      CHECK(injector.open_files() == 0);
    }
    CHECK(folder.names() == names);
    if (has_failed) {
      REQUIRE((has_fired && read_file(out) == "earlier"));
    } else {
      REQUIRE(run_chunkrun(folder, {"diff", out, right}).status == 0);
    }
  }
  CHECK(nth > 2);
}

Job job_in(const Scratch& folder, const std::string& text, const ManagerOptions& manager) {
  return {.inputs = {{"u", folder / "in.h5"}},
          .outputs = {{"u", folder / "out.h5"}},
          .if_exists = IfExists::replace,
          .stencil = Stencil(text),
          .manager = on_test_device(manager)};
}

}  // namespace

TEST_CASE("a stack of narrow slices that are chunked along time survives each failure",
          "[faults][slow]") {
  if (!has_python()) return;
  const Scratch folder;
  fs::create_directory(folder / "scratch");
  run_python(folder,
             "cells = np.random.default_rng(1).integers(0, 9, (2400, 16, 32), 'u1')\n"
             "h5py.File('in.h5', 'w').create_dataset('u', data=cells, chunks=(2400, 8, 8), "
             "compression='gzip')");
  const Job job = job_in(
      folder, "field u: uint8; u = u[1,0] + u[0,-1]",
      {.host_memory = 2 * mebibyte, .scratch = folder / "scratch", .transfer = Transfer::pinned});
  for (const Call call : {Call::allocate, Call::enqueue, Call::complete, Call::read, Call::write,
                          Call::spill, Call::read_back})
    sweep(folder, job, call, 1);
}

TEST_CASE("a large output that many threads write survives a full disk", "[faults][slow]") {
  const Scratch folder;
  output_of(folder, {chunkrun_binary(), "generate", "-o", "in.h5", "--shape", "3584", "--noise",
                     "uniform"});
  sweep(folder, job_in(folder, "u = u[1,0]", {}), Call::write, 2);
}

}  // namespace chunkrun::test::faults_bulk_sweep
