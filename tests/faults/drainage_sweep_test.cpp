#include <chunkrun/algorithms/drain.hpp>

#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/full_run.hpp"

namespace chunkrun::test::faults_drainage_sweep {

TEST_CASE("drainage that spills is whole or absent, whichever call on a file fails",
          "[faults][slow]") {
  const Scratch folder;
  fs::create_directory(folder / "scratch");
  write_dataset(folder / "in.h5", "/z", Array::whole({32, 2048}, 1, 0, 5));
  GridJob job{
      .input = {"", folder / "in.h5"},
      .outputs = {{"filled", folder / "out.h5"}, {"accumulation", folder / "out.h5"}},
      .manager = on_test_device(
          {.host_memory = 870 * kibibyte, .scratch = folder / "scratch", .tile = Shape{32, 32}})};
  drain(job);
  const Array expected = read_dataset(folder / "out.h5", "/accumulation");
  for (const Call call : {Call::read, Call::write, Call::spill, Call::read_back, Call::sync}) {
    std::int64_t nth = 0;
    for (bool has_fired = true; has_fired;) {
      CAPTURE(call, nth += 1 + (is_full_run() ? 0 : nth));
      const Watchdog watchdog;
      fs::remove(folder / "out.h5");
      bool is_whole = true;
      {
        const Injector injector({folder.path(), Fault{call, nth}});
        try {
          drain(job);
        } catch (const Error&) {
          is_whole = false;
        }
        has_fired = injector.has_fired();
        CHECK(injector.open_files() == 0);
      }
      CHECK((has_fired || is_whole));
      CHECK(folder.names().size() == (is_whole ? 3 : 2));
      if (is_whole)
        CHECK(difference(read_dataset(folder / "out.h5", "/accumulation"), expected) == "");
    }
    CAPTURE(call);
    CHECK(nth > 1);
  }
}

}  // namespace chunkrun::test::faults_drainage_sweep
