#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

/// A wheel cannot install anything where the system's loaders look. So the Python package, and the
/// command in it, look for their optional libraries among the packages that are installed with it.
namespace chunkrun {

/// The folder that holds the Python package, if this code is running from one.
std::optional<std::filesystem::path> site_packages();

/// The file in site_packages()/`folder` whose name starts with `prefix`. In a wheel, a library's
/// name goes on with a hash.
std::optional<std::filesystem::path> packaged_file(std::string_view folder,
                                                   std::string_view prefix);

}  // namespace chunkrun
