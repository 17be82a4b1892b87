#include "process/launched_ranks.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host.hpp>
#include <chunkrun/core/text.hpp>
#include <iostream>

namespace chunkrun::tool {
namespace {

constexpr const char* plugin_name = "chunkrun-mpi.so";
constexpr const char* ways_out =
    "Start one process, or set CHUNKRUN_MPI=off if each one is a job of its own.";

std::string_view variable(const char* name) {
  return environment_variable(name).value_or("");
}

// A launcher's own count comes first, since it may have been started inside a step of Slurm's.
// Slurm's variables alone are no sign of ranks: every command in an allocation has them. PMIx names
// a rank only in a task that was started for MPI.
std::int64_t ranks_launched() {
  if (variable("CHUNKRUN_MPI") == "off") return 1;
  for (const char* name :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "MPI_LOCALNRANKS"}) {
    if (const auto count = parse_integer(variable(name))) return *count;
  }
  return variable("PMIX_RANK").empty()
             ? 1
             : parse_integer(variable("SLURM_STEP_NUM_TASKS")).value_or(1);
}

}  // namespace

void LaunchedRanks::join() {
  const std::int64_t launched = ranks_launched();
  if (launched <= 1) return;
  // It stays loaded. MPI's own plugins need its symbols to be global.
  void* plugin = dlopen(plugin_name, RTLD_NOW | RTLD_GLOBAL);
  void* start = plugin == nullptr ? nullptr : dlsym(plugin, "chunkrun_start_mpi");
  void* end = start == nullptr ? nullptr : dlsym(plugin, "chunkrun_end_mpi");
  if (end == nullptr) {
    // Every rank says so, since it may be only this node that lacks something.
    throw UsageError(fmt::format(
        "{} ranks were started, but this chunkrun has no MPI ({}). Build it with MPI installed. {}",
        launched, printable(dlerror()), ways_out));  // NOLINT(concurrency-mt-unsafe)
  }
  std::unique_ptr<Network> network(reinterpret_cast<Network* (*)()>(start)());
  end_mpi_ = reinterpret_cast<void (*)()>(end);
  const RankPlace place = network->place();
  if (place.count < launched) {
    throw UsageError(fmt::format(
        "{} ranks were started, but MPI has joined {}. Use the launcher of the MPI that "
        "chunkrun was built with. {}",
        launched, place.count, ways_out));
  }
  ranks_ = ranks_over(std::move(network));
  if (place.rank != 0) fall_silent();
}

void LaunchedRanks::fall_silent() {
  out_ = std::cout.rdbuf(&silence_);
  err_ = std::cerr.rdbuf(&silence_);
}

LaunchedRanks::~LaunchedRanks() {
  std::cout.flush();
  ranks_.reset();
  if (end_mpi_ != nullptr) end_mpi_();
  if (out_ != nullptr) std::cout.rdbuf(out_);
  if (err_ != nullptr) std::cerr.rdbuf(err_);
}

}  // namespace chunkrun::tool
