#include "netcdf_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <chunkrun/core/error.hpp>

namespace chunkrun {

NetcdfLibrary::NetcdfLibrary(const std::string& label) : handle_(load(label)) {}

void NetcdfLibrary::Close::operator()(void* handle) const {
  dlclose(handle);
}

void* NetcdfLibrary::load(const std::string& label) {
  // It registers handlers for exit, so it must stay in memory.
  void* handle = dlopen(CHUNKRUN_NETCDF_LIBRARY, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (handle != nullptr) return handle;
  throw UsageError(
      fmt::format("{} is a NetCDF-3 file, which needs libnetcdf: {}. Install it, or convert the "
                  "file elsewhere with 'nccopy -k nc4 IN OUT'.",
                  label, dlerror()));  // NOLINT(concurrency-mt-unsafe): glibc's is per thread.
}

void* NetcdfLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_.get(), name);
  if (address != nullptr) return address;
  throw UsageError(fmt::format("{} lacks {}. Install it again.", CHUNKRUN_NETCDF_LIBRARY, name));
}

}  // namespace chunkrun
