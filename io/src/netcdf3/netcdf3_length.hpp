#pragma once

#include <cstdio>
#include <string>

namespace chunkrun {

/// Throws UsageError unless a NetCDF-3 file is as long as its header says. libnetcdf reads zeros
/// past the end, and does not tell where variables start, so this walks the header itself.
void check_netcdf3_length(std::FILE* file, const std::string& label);

}  // namespace chunkrun
