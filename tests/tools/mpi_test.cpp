#include <csignal>
#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::tools_mpi {
namespace {

using nlohmann::json;

// A folder that holds in.h5, which has three rows of these tiles.
struct Workplace : Scratch {
  Workplace() { write_dataset(*this / "in.h5", "/grid", start); }

  Array start = Array::random({90, 70}, 1);
  Words job{"run", "in.h5", "--stencil", "heat", "--boundary", "wrap", "--tile", "32x32"};
};

}  // namespace

TEST_CASE("a command without MPI refuses several ranks, and only those", "[ranks]") {
  const Workplace place;
  // The binary has MPI only through the plugin beside it.
  fs::copy_file(chunkrun_binary(), place / "chunkrun");
  const auto copy_with = [&](const Words& environment) {
    return Process(place.path(), Words{"env"} + environment +
                                     Words{"./chunkrun", "run", "in.h5", "-o", "out.h5", "--steps",
                                           "0", "--force"})
        .wait();
  };
  for (const Words& launched : {Words{"OMPI_COMM_WORLD_SIZE=4"}, Words{"PMI_SIZE=4"},
                                Words{"PMIX_RANK=1", "SLURM_STEP_NUM_TASKS=4"},
                                Words{"PMI_SIZE=4", "PMIX_RANK=0", "SLURM_STEP_NUM_TASKS=1"}}) {
    const Exit exit = copy_with(launched);
    CHECK(exit.status == 2);
    CHECK_THAT(exit.err, Contains("4 ranks were started, but this chunkrun has no MPI"));
    CHECK_FALSE(fs::exists(place / "out.h5"));
  }
  for (const Words& alone :
       {Words{"OMPI_COMM_WORLD_SIZE=1"}, Words{"SLURM_NTASKS=4", "SLURM_STEP_NUM_TASKS=4"},
        Words{"OMPI_COMM_WORLD_SIZE=4", "CHUNKRUN_MPI=off"}})
    CHECK(copy_with(alone).status == 0);
}

#ifdef CHUNKRUN_MPIEXEC

namespace {

Words launcher(int ranks) {
  return {"env",
          "OMPI_ALLOW_RUN_AS_ROOT=1",
          "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
          "OMPI_MCA_rmaps_base_oversubscribe=1",
          "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
          "OMPI_MCA_hwloc_base_binding_policy=none",
          "OMPI_MCA_odls_base_sigkill_timeout=0",
          "MPIEXEC_TIMEOUT=200",
          CHUNKRUN_MPIEXEC,
          "-n",
          std::to_string(ranks)};
}

// Each rank runs `script` first, which may add to the arguments.
Words on_ranks(int ranks, const Words& arguments, const std::string& script = ":") {
  return launcher(ranks) +
         Words{"sh", "-c", "rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; " + script + "; exec \"$@\"",
               "sh", chunkrun_binary()} +
         arguments;
}

std::size_t count_of(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

void check_same(const Workplace& place, const std::string& one, const std::string& other) {
  const Exit exit = run_chunkrun(place, {"diff", one, other});
  CAPTURE(one, other, exit.out, exit.err);
  CHECK(exit.status == 0);
}

}  // namespace

TEST_CASE("the algorithms refuse several ranks, once", "[mpi][slow]") {
  const Workplace place;
  const Words job = GENERATE(Words{"drain", "in.h5", "-o", "filled=out.h5"},
                             Words{"label", "in.h5", "-o", "out.h5"},
                             Words{"solve", "poisson", "in.h5", "-o", "out.h5"},
                             Words{"coarsen", "in.h5", "-o", "out.h5", "--by", "2"});
  const Exit exit = Process(place.path(), on_ranks(2, job)).wait();
  CHECK(exit.status == 2);
  CHECK(count_of(exit.err, "cannot be spread over ranks") == 1);
  CHECK(place.names() == Words{"in.h5"});
}

TEST_CASE("ranks write their own chunks of a Zarr output, beside other outputs", "[mpi][slow]") {
  const Workplace place;
  write_dataset(place / "tall.h5", "/grid", Array::random({700, 300}, 2));
  const auto job = [&](const std::string& name) {
    return Words{"run",          "tall.h5",
                 "--stencil",    "heat",
                 "--tile",       "128x128",
                 "--steps",      "8",
                 "--every",      "4",
                 "--receivers",  "r=u[::99,5]",
                 "--checkpoint", name + "-saves",
                 "-o",           name + ".h5",
                 "-o",           name + ".zarr",
                 "-o",           "r=" + name + ".zarr"};
  };
  REQUIRE(run_chunkrun(place, job("one")).status == 0);
  const Exit exit = Process(place.path(), on_ranks(3, job("three"))).wait();
  CAPTURE(exit.err);
  REQUIRE(exit.status == 0);
  check_same(place, "one.h5", "three.h5");
  check_same(place, "one.h5", "three.zarr:/grid");
  check_same(place, "one.zarr:/r", "three.zarr:/r");

  // Where the ranks see different folders under one name, rank 0 writes it all.
  for (const char* node : {"node0", "node1"}) fs::create_directory(place / node);
  const Words copy{"run", "../tall.h5", "--steps", "0", "--tile", "128x128", "-o", "own.zarr"};
  REQUIRE(Process(place.path(), on_ranks(2, copy, "cd node$rank")).wait().status == 0);
  check_same(place, "tall.h5", "node0/own.zarr");
  CHECK(fs::is_empty(place / "node1"));
}

TEST_CASE("ranks that start from a size give one rank's cells and series", "[mpi][slow]") {
  const Workplace place;
  const auto job = [](const std::string& name) {
    return Words{"run", "--size", "90x70", "--tile", "32x32", "--steps", "7", "--seed", "3"} +
           Words{"--expr", "u = u[1,0] + random(); record mass = grid_sum(u)", "--kernel",
                 "general"} +
           Words{"--checkpoint", name + "-saves",         "-o", name + ".zarr",
                 "-o",           "mass=" + name + ".zarr"};
  };
  REQUIRE(run_chunkrun(place, job("one")).status == 0);
  const Exit exit = Process(place.path(), on_ranks(2, job("two"))).wait();
  CAPTURE(exit.err);
  REQUIRE(exit.status == 0);
  check_same(place, "one.zarr:/u", "two.zarr:/u");
  check_same(place, "one.zarr:/mass", "two.zarr:/mass");
}

TEST_CASE("one to four ranks give the same bits, and rank 0 reports for all", "[mpi][slow]") {
  const Workplace place;
  const Words flags{
      "--until", "max_change(u) < 0.002", "--check-every", "4",        "--epoch",
      "9",       "--receivers",           "r=u[::11,5]",   "--source", "u@70,3=0.0001",
      "--json"};
  std::int64_t steps = 0;
  for (const int ranks : {1, 2, 3, 4}) {
    const std::string file = "out" + std::to_string(ranks) + ".h5";
    const Exit exit =
        Process(place.path(),
                on_ranks(ranks, place.job + flags + Words{"-o", file, "-o", "r=" + file}))
            .wait();
    CAPTURE(ranks, exit.err);
    REQUIRE(exit.status == 0);
    CHECK(count_of(exit.err, "done:") == 1);
    const json report = json::parse(exit.out);
    CHECK(report.at("ranks") == ranks);
    CHECK(report.at("devices").back().at("rank") == ranks - 1);
    CHECK((report.at("halo_bytes") > 0) == (ranks > 1));
    CHECK(report.at("converged") == true);
    if (ranks == 1) steps = report.at("steps");
    CHECK(report.at("steps") == steps);
    CHECK(difference(read_dataset(place / file, "/r"), read_dataset(place / "out1.h5", "/r")) ==
          "");
    StencilOptions options{.sources = {{"u", 70, 3, [](std::int64_t /*step*/) { return 0.0001; }}}};
    options.boundary.add("wrap");
    CHECK(difference(
              read_dataset(place / file, "/grid"),
              interpret(Stencil::load("heat"), {{"u", place.start}}, steps, options).at("u")) ==
          "");
  }
  CHECK(steps > 20);
}

TEST_CASE("one rank's refusal or failure ends the job, with one message and no output",
          "[mpi][slow]") {
  const Workplace place;
  const auto check_ends = [&](const std::string& script, int status, const std::string& message) {
    const Exit exit =
        Process(place.path(), on_ranks(3, place.job + Words{"--steps", "50"}, script)).wait();
    CAPTURE(exit.err);
    CHECK(exit.status == status);
    CHECK(count_of(exit.err, "chunkrun: error: ") == 1);
    CHECK_THAT(exit.err, Contains(message));
    CHECK(place.names() == Words{"in.h5"});
  };
  const std::string saves = "set -- \"$@\" -o out.h5; ";
  check_ends(saves + "[ $rank != 2 ] || set -- \"$@\" --device-memory 1K", 2,
             "rank 2: the device memory budget is too small");
  check_ends("set -- \"$@\" -o out$rank.h5", 2, "different inputs, outputs, stencils or steps");
  check_ends(saves + "set -- \"$@\" --share name", 2, "cannot be shared");
  check_ends(saves + "set -- \"$@\" w=shm://name/u", 2, "cannot read a running job");
  // A chunk in the last band that does not decode.
  fs::remove(place / "in.h5");
  write_dataset(place / "in.h5", "/grid", place.start,
                {.chunk = Shape{32, 32}, .configure = [](hid_t list) { H5Pset_deflate(list, 1); }});
  {
    const H5 file(H5Fopen((place / "in.h5").c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
    const H5 dataset(H5Dopen2(file, "/grid", H5P_DEFAULT));
    const std::array<hsize_t, 2> corner{64, 32};
    REQUIRE(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, corner.data(), 7, "rubbish") >= 0);
  }
  check_ends(saves + ":", 1, "in.h5");
}

TEST_CASE("a signal to any rank stops all, and the job resumes on other numbers of ranks",
          "[mpi][slow]") {
  const Workplace place;
  const auto job = [&](std::int64_t steps, const std::string& file) {
    return place.job + Words{"--steps",     std::to_string(steps), "--every", "100",
                             "--receivers", "r=u[::40,5]",         "-o",      file,
                             "-o",          "r=" + file,           "--json"};
  };
  const Words saves{"--checkpoint", "saves", "--resume"};
  Process first(place.path(), on_ranks(3, job(1'000'000, "out.h5") + saves + Words{"--epoch", "2"},
                                       "echo $$ > process$rank"));
  first.await_message("plan:");
  kill(std::stoi(read_file(place / "process2")), SIGUSR1);
  const Exit stopped = first.wait();
  CAPTURE(stopped.err);
  REQUIRE(stopped.status == 75);
  CHECK(count_of(stopped.err, "stopped by a signal") == 1);
  const json report = json::parse(stopped.out);
  CHECK(report.at("checkpoints").at("written") == 1);
  CHECK_FALSE(fs::exists(place / "out.h5"));

  std::int64_t done = report.at("steps");
  for (const int ranks : {2, 4}) {
    const std::int64_t steps = round_up(done + 150, 100);
    const Exit exit = Process(place.path(), on_ranks(ranks, job(steps, "out.h5") + saves)).wait();
    CAPTURE(exit.err);
    REQUIRE(exit.status == 0);
    CHECK(json::parse(exit.out).at("checkpoints").at("resumed_at") == std::exchange(done, steps));
  }
  const Exit again = Process(place.path(), on_ranks(2, job(done, "out.h5") + saves)).wait();
  CHECK(json::parse(again.out).at("checkpoints").at("was_finished") == true);
  REQUIRE(run_chunkrun(place, job(done, "unbroken.h5")).status == 0);
  check_same(place, "out.h5:/grid", "unbroken.h5:/grid");
  check_same(place, "out.h5:/r", "unbroken.h5:/r");
}

TEST_CASE("the example embeds the library in an MPI program", "[mpi][slow]") {
  const Scratch folder;
  const fs::path example = fs::path(chunkrun_binary()).parent_path() / "examples/example_mpi_heat";
  const Exit exit = Process(folder.path(), launcher(3) + Words{example, "heat.h5"}).wait();
  CAPTURE(exit.err);
  CHECK(exit.status == 0);
  CHECK_THAT(exit.out, Contains("total heat 10000 on 3 ranks"));
  CHECK(folder.names() == Words{"heat.h5"});
}

#endif

}  // namespace chunkrun::test::tools_mpi
