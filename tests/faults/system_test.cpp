#include <chunkrun/core/text.hpp>
#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/other_tools.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::faults_system {
namespace {

// A folder that holds in.h5.
struct Workplace : Scratch {
  explicit Workplace(Shape shape, const DatasetLayout& layout = {})
      : start(Array::random(shape, 1)) {
    write_dataset(*this / "in.h5", "/u", start, layout);
  }

  // The script has the binary as $0, and `arguments` as its own.
  Exit shell(const std::string& script, const Words& arguments, const Words& launcher = {}) const {
    return Process(path(), launcher + Words{"sh", "-c", script, chunkrun_binary()} + arguments)
        .wait();
  }

  Array heated(std::int64_t steps) const {
    return interpret(Stencil::load("heat"), {{"u", start}}, steps).at("u");
  }

  Array start;
};

Words heat_job() {
  return {"run", "in.h5", "--stencil", "heat", "--force"};
}

}  // namespace

TEST_CASE("a full disk or a file-size limit spares an earlier file", "[faults][slow]") {
  const Workplace place({1024, 1024});
  const Words job =
      heat_job() + GENERATE(Words{"-o", "disk/old"}, Words{"-o", "disk/old", "--compress", "gzip"},
                            Words{"-o", "out.h5", "--preview", "disk/old"},
                            Words{"-o", "out.h5", "--trace", "disk/old"},
                            Words{"-o", "out.h5", "--checkpoint", "disk/saves"},
                            Words{"-o", "out.h5", "--scratch", "disk", "--steps", "2", "--epoch",
                                  "1", "--host-memory", "1M", "--device-memory", "1M"});
  CAPTURE(job);
  fs::create_directory(place / "disk");
  // The mount is the script's own, and goes with it. The old file takes the disk's only page.
  const Words own_mounts{"unshare", "--map-root-user", "--mount"};
  const std::string mount = "mount -t tmpfs -o size=4k none disk && ";
  const std::string run = R"(echo earlier > disk/old && "$0" "$@"; s=$?; cat disk/old; )"
                          R"(find . -name '.?*'; exit $s)";
  const auto check_is_spared = [](const Exit& exit, const std::string& cause) {
    CAPTURE(exit.err);
    CHECK((exit.status == 1 || exit.status == 2));
    CHECK(exit.out == "earlier\n");
    CHECK_THAT(exit.err,
               Contains("chunkrun: error") && (Contains(cause) || Contains("has room for")));
  };
  if (place.shell(mount + "true", {}, Words{"env"} + own_mounts).status == 0) {
    check_is_spared(place.shell(mount + run, job, own_mounts), "No space left on device");
  } else {
    WARN("skipped the full disk, since this user may not mount one.");
  }
  if (contains(job, "--preview") || contains(job, "--trace")) return;
  // This is 2 MiB, since PoCL's compiler ends the process if it cannot write 1 MiB.
  check_is_spared(place.shell("ulimit -f 4096; " + run, job), "File too large");
}

TEST_CASE("closed standard streams spoil no file", "[faults]") {
  const Workplace place({40, 50});
  const auto [streams, status] = GENERATE(table<std::string, int>(
      {{">&-", 1}, {">/dev/full", 1}, {"2>&-", 0}, {"<&- 2>&-", 0}, {"<&- >&- 2>&-", 1}}));
  CAPTURE(streams);
  const Exit exit = place.shell(R"("$0" "$@" )" + streams,
                                heat_job() + Words{"-o", "out.h5", "--trace", "trace", "--json"});
  CHECK(exit.status == status);
  if (streams.starts_with('>')) CHECK_THAT(exit.err, Contains("cannot write to standard output"));
  CHECK(difference(read_dataset(place / "out.h5", "/u"), place.heated(1)) == "");
  CHECK(nlohmann::json::accept(read_file(place / "trace")));
}

TEST_CASE("an input that is cut short during a run is named, and gives no output",
          "[faults][slow]") {
  const std::string layout = GENERATE("contiguous", "chunks", "small chunks", "gzip", "nbit",
                                      "virtual", "removed", "NetCDF-3");
  CAPTURE(layout);
  if (!has_python()) return;
  const Scratch folder;
  run_python(folder, "layout = '" + layout + "'" + R"(
cells = np.random.default_rng(1).integers(1, 999, (200, 200)).astype('f4')
options = {'chunks': dict(chunks=(100, 200)), 'small chunks': dict(chunks=(10, 10)),
           'gzip': dict(compression='gzip'), 'nbit': dict(scaleoffset=0)}.get(layout, {})
if layout == 'NetCDF-3':
    with netCDF4.Dataset('cells', 'w', format='NETCDF3_CLASSIC') as f:
        f.createVariable('u', 'f4', (f.createDimension('y', 200), f.createDimension('x', 200)))[:] = cells
else:
    with h5py.File('cells', 'w') as f, h5py.File('virtual', 'w') as v:
        whole = h5py.VirtualLayout((200, 200), 'f4')
        whole[:] = h5py.VirtualSource(f.create_dataset('u', data=cells, **options))
        v.create_virtual_dataset('u', whole)
)");
  const bool is_removed = layout == "removed";
  const auto cut_short = [&](const Plan& /*plan*/, const std::string& /*kernel*/) {
    fs::resize_file(folder / "cells", fs::file_size(folder / "cells") - 1000);
    if (is_removed) fs::remove(folder / "cells");
  };
  const Job job{
      .inputs = {{"u", folder / (is_removed || layout == "virtual" ? "virtual" : "cells")}},
      .outputs = {{"u", folder / "out.h5"}},
      .stencil = Stencil::load("heat"),
      .manager = on_test_device(),
      .run = {.on_start = cut_short}};
  const std::vector<std::string> names = folder.names();
  CHECK_THAT(
      message_of<IoError>([&] { run_job(job); }),
      Contains((folder / "cells").string()) && Contains(is_removed ? "removed" : "cut short"));
  CHECK(folder.names().size() == names.size() - (is_removed ? 1 : 0));
}

}  // namespace chunkrun::test::faults_system
