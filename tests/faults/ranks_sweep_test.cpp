#include <chunkrun/io/input_dataset.hpp>

#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/full_run.hpp"
#include "support/reference.hpp"
#include "support/thread_ranks.hpp"

namespace chunkrun::test::faults_ranks_sweep {

TEST_CASE("ranks that write one Zarr store all fail or all succeed, whichever call fails",
          "[faults][ranks][slow]") {
  constexpr int count = 3;
  const bool is_volume = GENERATE(true, false);
  if (!is_volume && !is_full_run()) return;
  const Scratch folder;
  // Each rank has whole chunks of either.
  const Array start = is_volume ? Array::random({8 * count, 32}, 1).in_planes(count)
                                : Array::random({128 * count, 128}, 1);
  const Stencil stencil = Stencil::load(is_volume ? "heat3d" : "heat");
  const Array expected = interpret(stencil, {{"u", start}}, 2).at("u");
  ChunkManager manager(on_test_device());
  save(folder / "in.zarr", {{"u", manager.attach(source_of(start))}});

  const auto run = [&](const std::shared_ptr<Ranks>& ranks) {
    const JobReport report = run_job(
        {.inputs = {{"u", folder / "in.zarr"}},
         .outputs = {{"u", folder / "out.zarr"}},
         .if_exists = IfExists::replace,
         .stencil = stencil,
         .kernel = KernelChoice::general,
         .manager = on_test_device({.tile = Shape{is_volume ? 1 : 128, 128}, .ranks = ranks}),
         .run = {.steps = 2}});
    if (report.statistics.gathered_bytes > 0) throw std::logic_error("rank 0 wrote for the others");
  };
  for (const Call call : {Call::open, Call::read, Call::write, Call::sync, Call::rename}) {
    std::int64_t nth = 0;
    for (bool has_fired = true; has_fired;) {
      nth += is_full_run() ? 1 : 1 + nth / 6;
      CAPTURE(is_volume, call, nth);
      const Watchdog watchdog;
      for (const std::string& name : folder.names()) {
        if (name != "in.zarr") fs::remove_all(folder / name);
      }
      fs::copy(folder / "in.zarr", folder / "out.zarr", fs::copy_options::recursive);
      std::vector<std::string> errors;
      {
        const Injector injector({folder.path(), Fault{call, nth}});
        errors = on_ranks(count, run);
        has_fired = injector.has_fired();
        CHECK(injector.open_files() == 0);
      }
      CAPTURE(errors);
      const bool has_succeeded = errors.front().empty();
      CHECK(std::ranges::count(errors, "") == (has_succeeded ? count : 0));
      CHECK((has_fired || has_succeeded));
      const InputDataset output(folder / "out.zarr");
      const Array result =
          read_all(*(is_volume ? output.volume_source(ElementType::float32, count, 0)
                               : output.source(ElementType::float32)));
      CHECK(difference(result, has_succeeded ? expected : start) == "");
      const bool keeps_result = errors.front().find("The result is in") != std::string::npos;
      CHECK(folder.names().size() == (keeps_result ? 3 : 2));
    }
    CHECK(nth > 1);
  }
}

}  // namespace chunkrun::test::faults_ranks_sweep
