#pragma once

#include <netcdf.h>

#include <chunkrun/core/shared_library.hpp>
#include <memory>
#include <string>

namespace chunkrun {

/// The calls into libnetcdf. It brings dozens of other libraries with it, so it is loaded only
/// when a file needs it.
class NetcdfLibrary {
 public:
  /// Throws UsageError, which says that the file called `label` needs the library.
  explicit NetcdfLibrary(const std::string& label);

 private:
  static SharedLibrary load(const std::string& label);
  [[noreturn]] static void refuse_missing(const char* name);
  template <class Function>
  Function* find(const char* name) const {
    auto* const function = library_.find<Function>(name);
    if (function == nullptr) refuse_missing(name);
    return function;
  }

  SharedLibrary library_;

 public:
// NOLINTBEGIN(bugprone-macro-parentheses): it declares that name.
#define CHUNKRUN_NETCDF_CALL(name) \
  decltype(&nc_##name) name = find<decltype(nc_##name)>("nc_" #name)
  // NOLINTEND(bugprone-macro-parentheses)
  CHUNKRUN_NETCDF_CALL(open);
  CHUNKRUN_NETCDF_CALL(close);
  CHUNKRUN_NETCDF_CALL(strerror);
  CHUNKRUN_NETCDF_CALL(inq_format);
  CHUNKRUN_NETCDF_CALL(inq_dim);
  CHUNKRUN_NETCDF_CALL(inq_nvars);
  CHUNKRUN_NETCDF_CALL(inq_var);
  CHUNKRUN_NETCDF_CALL(inq_varid);
  CHUNKRUN_NETCDF_CALL(inq_varname);
  CHUNKRUN_NETCDF_CALL(inq_vardimid);
  CHUNKRUN_NETCDF_CALL(inq_varnatts);
  CHUNKRUN_NETCDF_CALL(inq_att);
  CHUNKRUN_NETCDF_CALL(inq_attname);
  CHUNKRUN_NETCDF_CALL(get_att);
  CHUNKRUN_NETCDF_CALL(get_att_text);
  CHUNKRUN_NETCDF_CALL(get_vara);
#undef CHUNKRUN_NETCDF_CALL
};

}  // namespace chunkrun
