#include "netcdf3/netcdf_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/python_package.hpp>

namespace chunkrun {

NetcdfLibrary::NetcdfLibrary(const std::string& label) : library_(load(label)) {}

SharedLibrary NetcdfLibrary::load(const std::string& label) {
  const auto bundled = packaged_file("chunkrun", "libchunkrun-netcdf");
  if (SharedLibrary library(bundled ? bundled->c_str() : CHUNKRUN_NETCDF_LIBRARY); library)
    return library;
  throw UsageError(
      fmt::format("{} is a NetCDF-3 file, which needs libnetcdf: {}. Install it, or convert the "
                  "file elsewhere with 'nccopy -k nc4 IN OUT'.",
                  label, dlerror()));  // NOLINT(concurrency-mt-unsafe): glibc's is per thread.
}

void NetcdfLibrary::refuse_missing(const char* name) {
  throw UsageError(fmt::format("{} lacks {}. Install it again.", CHUNKRUN_NETCDF_LIBRARY, name));
}

}  // namespace chunkrun
