#include "mpi_plugin.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun::c {
namespace {

template <class Function>
Function* plugin_function(const char* name) {
  // It is found by this library's run path, and stays loaded.
  void* plugin = dlopen("chunkrun-mpi.so", RTLD_NOW | RTLD_LOCAL);
  void* function = plugin == nullptr ? nullptr : dlsym(plugin, name);
  if (function == nullptr) {
    throw UsageError(fmt::format("this chunkrun has no MPI ({}). Build it with MPI installed.",
                                 printable(dlerror())));  // NOLINT(concurrency-mt-unsafe)
  }
  // One MPI would crash on another's handles. Profilers replace the MPI_ names, but not these.
  const void* programs_mpi = dlsym(RTLD_DEFAULT, "PMPI_Initialized");
  if (programs_mpi != nullptr && programs_mpi != dlsym(plugin, "PMPI_Initialized")) {
    throw UsageError(
        "the program's MPI is not the one that chunkrun was built with. Build both with the same.");
  }
  return reinterpret_cast<Function*>(function);
}

}  // namespace

void check_communicator(int communicator) {
  plugin_function<void(int)>("chunkrun_check_communicator")(communicator);
}

std::shared_ptr<Ranks> ranks_of(int communicator) {
  return ranks_over(std::unique_ptr<Network>(
      plugin_function<Network*(int)>("chunkrun_join_communicator")(communicator)));
}

}  // namespace chunkrun::c
