#include <chunkrun/algorithms/coarsen.hpp>
#include <chunkrun/algorithms/drain.hpp>
#include <chunkrun/algorithms/label.hpp>
#include <chunkrun/algorithms/solve.hpp>

#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/full_run.hpp"

namespace chunkrun::test::faults_algorithms_sweep {
namespace {

// A job from in.h5 to out.h5, which must be whole or absent whichever call fails.
struct Sweep {
  Sweep(const Array& input, const std::vector<std::string>& products, ManagerOptions manager) {
    fs::create_directory(folder / "scratch");
    write_dataset(folder / "in.h5", "/u", input);
    manager.scratch = folder / "scratch";
    job = {.input = {"", folder / "in.h5"}, .manager = on_test_device(std::move(manager))};
    for (const std::string& product : products) job.outputs.push_back({product, folder / "out.h5"});
  }

  Array result() const { return read_dataset(folder / "out.h5", "/" + job.outputs.back().field); }

  // Unless the run is full, each call that fails is `growth` times as late as the one before.
  void check(const std::vector<Call>& calls, std::int64_t growth,
             const std::function<void(const GridJob&)>& run) const {
    run(job);
    const Array expected = result();
    for (const Call call : calls) {
      std::int64_t nth = 0;
      for (bool has_fired = true; has_fired;) {
        CAPTURE(call, nth = 1 + nth * (is_full_run() ? 1 : growth));
        const Watchdog watchdog;
        fs::remove(folder / "out.h5");
        bool is_whole = true;
        {
          const Injector injector({folder.path(), Fault{call, nth}});
          try {
            run(job);
          } catch (const Error&) {
            is_whole = false;
          }
          has_fired = injector.has_fired();
          CHECK(injector.open_files() == 0);
          CHECK(injector.live_objects() == 0);
          CHECK(injector.kernels_released_early() == 0);
        }
        CHECK((has_fired || is_whole));
        CHECK(folder.names().size() == (is_whole ? 3 : 2));
        if (is_whole) CHECK(difference(result(), expected) == "");
      }
      CAPTURE(call);
      CHECK(nth > 1);
    }
  }

  Scratch folder;
  GridJob job;
};

}  // namespace

TEST_CASE("drainage that spills is whole or absent, whichever call on a file fails",
          "[faults][slow]") {
  Sweep(Array::whole({32, 2048}, 1, 0, 5), {"filled", "accumulation"},
        {.host_memory = 870 * kibibyte, .tile = Shape{32, 32}})
      .check({Call::read, Call::write, Call::spill, Call::read_back, Call::sync}, 2,
             [](const GridJob& job) { drain(job); });
}

TEST_CASE("labels are whole or absent, whichever call on a file fails", "[faults][slow]") {
  Sweep(Array::whole({32, 128}, 1, 0, 1), {"labels"}, {.tile = Shape{32, 32}})
      .check({Call::open, Call::read, Call::write, Call::sync, Call::rename}, 3,
             [](const GridJob& job) { label(job); });
}

TEST_CASE("blocks of two stages are whole or absent, whichever call fails", "[faults][slow]") {
  Sweep(Array::random({70, 128}, 1), {"u"}, {.device_memory = 64 * kibibyte, .tile = Shape{32, 32}})
      .check({Call::allocate, Call::enqueue, Call::complete, Call::read, Call::write, Call::rename},
             3, [](const GridJob& job) {
               coarsen(job, {{40, 3}});
             });
}

TEST_CASE("a solution is whole or absent, whichever call fails", "[faults][slow]") {
  Sweep(Array::random({70, 128}, 1), {"u"}, {.tile = Shape{64, 64}})
      .check({Call::allocate, Call::enqueue, Call::complete, Call::read, Call::write, Call::rename},
             4, [](const GridJob& job) { solve(job, {.tolerance = 1e-2}); });
}

}  // namespace chunkrun::test::faults_algorithms_sweep
