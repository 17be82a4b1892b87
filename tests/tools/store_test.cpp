#include <csignal>
#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/full_run.hpp"
#include "support/process.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::tools_store {
namespace {

using nlohmann::json;

// A chunked uint8 dataset with nothing written but `patch`, at its far corner.
void write_sparse(const fs::path& file, Shape shape, const std::optional<Array>& patch = {}) {
  const H5 creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(creation, 2, std::array<hsize_t, 2>{500, 500}.data());
  declare_dataset(file, "u", H5T_STD_U8LE,
                  {static_cast<hsize_t>(shape.rows), static_cast<hsize_t>(shape.cols)}, creation);
  if (patch) write_corner(file, "u", *patch);
}

json report_of(const Exit& exit, int status = 0) {
  CAPTURE(exit.err);
  REQUIRE(exit.status == status);
  return json::parse(exit.out);
}

}  // namespace

TEST_CASE("logical devices, and devices of two kinds, give the bits of one", "[cli][slow]") {
  const Scratch folder;
  const Array start = Array::random({120, 90}, 1);
  write_dataset(folder / "in.h5", "u", start);
  const bool is_pocl = test_device().kind == DeviceKind::cpu;
  const std::string first = std::to_string(test_device().index);
  const std::string devices =
      GENERATE_COPY(first + "," + first + "," + first, std::string(is_pocl ? "cpu" : "all"));
  const json report =
      report_of(run_chunkrun(folder,
                             {"run", "in.h5", "-o", "out.h5", "--stencil", "heat", "--steps", "20",
                              "--boundary", "wrap", "--devices", devices, "--json"},
                             {"POCL_DEVICES=basic pthread"}));
  CHECK(difference(read_dataset(folder / "out.h5", "u"),
                   interpret(Stencil::load("heat"), {{"u", start}}, 20, {Boundary::parse("wrap")})
                       .at("u")) == "");
  if (is_pocl) CHECK(report.at("devices").size() == (devices == "cpu" ? 2 : 3));
  for (const json& device : report.at("devices")) CHECK(device.at("cells_computed") > 0);
}

TEST_CASE("until stops the run, or else exits with 3 and still writes", "[cli][slow]") {
  const Scratch folder;
  write_dataset(folder / "in.h5", "u", Array::filled({3, 3}, 0));
  const Words job{"run",    "in.h5",  "-o",        "out.h5",  "--force",
                  "--json", "--expr", "u = u + 1", "--until", "min(u) >= 7"};
  CHECK(report_of(run_chunkrun(folder, job)).at("steps") == 256);
  CHECK(report_of(run_chunkrun(folder, job + Words{"--check-every", "4"})).at("converged") == true);
  CHECK(read_dataset(folder / "out.h5", "u").at(0, 0) == 8);
  CHECK(report_of(run_chunkrun(folder, job + Words{"--steps", "5"}), 3).at("converged") == false);
  CHECK(read_dataset(folder / "out.h5", "u").at(0, 0) == 5);
}

TEST_CASE("stats gives the physical values' figures", "[cli]") {
  const Scratch folder;
  Array packed = Array::filled({3, 3}, 2000);
  packed.at(1, 1) = -999;
  write_dataset(
      folder / "in.h5", "u", packed,
      {.type = H5T_STD_I16LE, .attributes = {{"_FillValue", {-999}}, {"scale_factor", {0.01}}}});
  const json figures = report_of(run_chunkrun(folder, {"stats", "in.h5", "--json"}));
  CHECK(figures == report_of(run_chunkrun(folder, {"stats", "in.h5", "--json", "--devices",
                                                   std::to_string(test_device().index)})));
  CHECK(figures.at("count") == 8);
  CHECK(figures.at("missing") == 1);
  for (const char* key : {"min", "max", "mean"}) CHECK(figures.at(key) == 20);
  CHECK(figures.at("std") == 0);
  CHECK(figures.at("norm").get<double>() == Approx(56.5685425));
  CHECK_THAT(run_chunkrun(folder, {"stats", "in.h5"}).out, Contains("mean     20\n"));
}

TEST_CASE("default budgets keep within a Slurm job's memory", "[cli]") {
  const Scratch folder;
  write_dataset(folder / "in.h5", "u", Array::filled({3, 3}, 0));
  const Words limit =
      GENERATE(Words{"SLURM_MEM_PER_NODE=1280"},
               Words{"SLURM_MEM_PER_NODE=0", "SLURM_MEM_PER_CPU=320", "SLURM_CPUS_ON_NODE=4"});
  CHECK_THAT(run_chunkrun(folder, {"run", "in.h5", "-o", "out.h5", "--stencil", "heat"}, limit).err,
             Contains(" of 512 MiB, 0 B spilled"));
}

TEST_CASE("scratch is gone after a kill", "[cli][slow]") {
  const Scratch folder;
  const Scratch scratch;
  write_dataset(folder / "in.h5", "u", Array::random({500, 500}, 1));
  Process process(folder.path(),
                  {chunkrun_binary(), "run", "in.h5", "-o", "out.h5", "--stencil", "heat",
                   "--steps", "1000000000", "--epoch", "4", "--device-memory", "256K",
                   "--host-memory", "256K", "--scratch", scratch.path()});
  process.await_message("progress:");
  process.send(SIGKILL);
  CHECK(process.wait().status == 128 + SIGKILL);
  CHECK(scratch.names().empty());
  CHECK(folder.names() == Words{"in.h5"});
}

TEST_CASE("a large grid keeps its bits within small budgets", "[large][slow]") {
  const Scratch folder;
  const std::int64_t grid_bytes = is_full_run() ? gibibyte : 320 * mebibyte;
  write_sparse(folder / "shape.h5", {grid_bytes / 4 / 16384, 16384});
  write_sparse(folder / "tiny.h5", {500, 500});
  const auto run = [&](const char* input, const char* output, const Words& options) {
    return run_chunkrun(
        folder, Words{"run", input, "-o", output, "--force", "--json", "--scratch", folder.path()} +
                    options);
  };
  report_of(run("shape.h5", "in.h5", {"--expr", "u = u + (row * 31 + col * 17) % 1009"}));
  const Words heat{"--stencil", "heat", "--steps", "24"};
  const Words small{"--host-memory",   std::to_string(grid_bytes / 8),
                    "--device-memory", std::to_string(grid_bytes / 16),
                    "--epoch",         "8"};
  report_of(run("in.h5", "roomy.h5", heat + Words{"--device-memory", "256MiB"}));
  // The first of these compiles the kernels.
  report_of(run("tiny.h5", "out.h5", heat + small));
  const std::int64_t tiny_peak = run("tiny.h5", "out.h5", heat + small).peak_resident_bytes;
  const Exit paged = run("in.h5", "out.h5", heat + small);
  CHECK(report_of(paged).at("bytes_spilled") > grid_bytes);
  CHECK(paged.peak_resident_bytes <= tiny_peak + grid_bytes / 8 + grid_bytes / 16 + 64 * mebibyte);

  CHECK(run_chunkrun(folder, {"diff", "out.h5", "roomy.h5"}).status == 0);
}

TEST_CASE("a sparse grid of billions of cells is right at its far corner, and stays sparse",
          "[large][slow]") {
  const Scratch folder;
  Array patch = Array::random({40, 40}, 1);
  for (std::int64_t i = 0; i < patch.shape.cells(); ++i)
    patch.cells[static_cast<std::size_t>(i)] =
        i / 40 < 8 || i % 40 < 8 ? 0 : static_cast<double>(i % 251);
  // These have over 2^32 cells, and over 2^31.
  const std::int64_t side = is_full_run() ? 70000 : 47000;
  write_sparse(folder / "in.h5", {side, side}, patch);
  const json report =
      report_of(run_chunkrun(folder, {"run", "in.h5", "-o", "out.h5", "--stencil", "mean5",
                                      "--device-memory", "256MiB", "--json"}));
  CHECK(difference(read_corner(folder / "out.h5", "u", patch.shape),
                   interpret(Stencil::load("mean5"), {{"u", patch}}, 1).at("u")) == "");
  CHECK(report.at("cells_computed") == side * side);
  CHECK(report.at("bytes_read") < 16 * mebibyte);
  CHECK(report.at("bytes_spilled") == 0);
  CHECK(fs::file_size(folder / "out.h5") < mebibyte);
  CHECK(report_of(run_chunkrun(folder, {"stats", "out.h5", "--json"})).at("count") == side * side);
}

}  // namespace chunkrun::test::tools_store
