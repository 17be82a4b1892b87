#include <chunkrun/io/input_dataset.hpp>

#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/full_run.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::faults_formats_sweep {

TEST_CASE("a job between Zarr stores survives the failure of each call on a file",
          "[faults][slow]") {
  const bool is_volume = GENERATE(false, true);
  const Format format = GENERATE(Format::zarr, Format::zarr2);
  if (is_volume && format == Format::zarr2 && !is_full_run()) return;
  const Scratch folder;
  const Array plane = Array::random({16, 32}, 1);
  const Array start = is_volume ? plane.in_planes(2) : plane;
  const Stencil stencil = Stencil::load(is_volume ? "heat3d" : "heat");
  const Array expected = interpret(stencil, {{"u", start}}, 2).at("u");
  const Job job{.inputs = {{"u", folder / "in"}},
                .outputs = {{"u", folder / "out"}},
                .compression = Compression::parse("zstd"),
                .if_exists = IfExists::replace,
                .stencil = stencil,
                .kernel = KernelChoice::general,
                .manager = on_test_device(),
                .run = {.steps = 2},
                .format = format};
  ChunkManager manager(on_test_device());
  save(folder / "in", {{"u", manager.attach(source_of(start))}}, {.format = format});

  for (const Call call : {Call::open, Call::read, Call::write, Call::sync, Call::rename}) {
    std::int64_t nth = 0;
    for (bool has_fired = true; has_fired;) {
      CAPTURE(name_of(format), is_volume, call, ++nth);
      const Watchdog watchdog;
      for (const std::string& name : folder.names()) {
        if (name != "in") fs::remove_all(folder / name);
      }
      fs::copy(folder / "in", folder / "out", fs::copy_options::recursive);
      std::string error;
      {
        const Injector injector({folder.path(), Fault{call, nth}});
        try {
          run_job(job);
        } catch (const Error& thrown) {
          error = thrown.what();
        }
        has_fired = injector.has_fired();
        CHECK(injector.open_files() == 0);
      }
      CAPTURE(error);
      CHECK((has_fired || error.empty()));
      CHECK_THAT(error, !Contains("not a Zarr store"));
      const InputDataset output(folder / "out");
      const Array result = read_all(*(is_volume ? output.volume_source(ElementType::float32, 2, 0)
                                                : output.source(ElementType::float32)));
      CHECK(difference(result, error.empty() ? expected : start) == "");
      // A result that is whole is kept, and the message says where.
      CHECK(folder.names().size() == (error.find("The result is in") == std::string::npos ? 2 : 3));
    }
    CHECK(nth > 1);
  }
}

}  // namespace chunkrun::test::faults_formats_sweep
