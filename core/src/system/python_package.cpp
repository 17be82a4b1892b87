#include <dlfcn.h>

#include <chunkrun/core/python_package.hpp>

namespace chunkrun {

std::optional<std::filesystem::path> site_packages() {
  static constexpr char in_this_binary = 0;
  Dl_info binary{};
  if (dladdr(&in_this_binary, &binary) == 0) return std::nullopt;
  const std::filesystem::path package = std::filesystem::path(binary.dli_fname).parent_path();
  std::error_code error;
  // Any other program's neighbours may belong to anyone.
  if (!package.is_absolute() || package.filename() != "chunkrun" ||
      !exists(package / "__init__.py", error))
    return std::nullopt;
  return package.parent_path();
}

std::optional<std::filesystem::path> packaged_file(std::string_view folder,
                                                   std::string_view prefix) {
  const auto packages = site_packages();
  if (!packages) return std::nullopt;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(*packages / folder, error)) {
    if (entry.path().filename().native().starts_with(prefix)) return entry.path();
  }
  return std::nullopt;
}

}  // namespace chunkrun
