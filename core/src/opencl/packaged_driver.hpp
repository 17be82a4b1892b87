#pragma once

#include <chunkrun/core/device.hpp>
#include <filesystem>
#include <optional>
#include <string_view>

/// The PoCL that Python's extra chunkrun[cpu] installs, which has no ICD file.
namespace chunkrun::packaged_driver {

/// Empty unless it is installed and can link a kernel.
std::optional<std::filesystem::path> find();

/// Lets a device of that library build kernels on any processor, and with no C compiler installed.
void adapt(const std::filesystem::path& library, cl_device_id device);

/// How to get it working, to go before another remedy. Empty outside the Python package.
std::string_view remedy();

}  // namespace chunkrun::packaged_driver
