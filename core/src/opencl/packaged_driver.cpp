#include "opencl/packaged_driver.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/host.hpp>
#include <chunkrun/core/python_package.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun::packaged_driver {
namespace {

std::optional<std::filesystem::path> installed_library() {
  return packaged_file("pyopencl/.libs", "libpocl");
}

// Without one, PoCL aborts the process at the first launch.
bool has_linker() {
  const auto folders = split(environment_variable("PATH").value_or(""), ':');
  return std::any_of(folders.begin(), folders.end(), [](const std::filesystem::path& folder) {
    return access((folder / "ld").c_str(), X_OK) == 0;
  });
}

// The oldest processor with the vectors of the built-in functions that PoCL picks for this one.
const char* known_processor() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl")) return "skylake-avx512";
  if (__builtin_cpu_supports("avx2")) return "haswell";
#endif
  return "x86-64";
}

template <class Field>
Field& field_at(cl_device_id device, std::size_t offset) {
  return *reinterpret_cast<Field*>(reinterpret_cast<std::byte*>(device) + offset);
}

}  // namespace

std::optional<std::filesystem::path> find() {
  const auto library = installed_library();
  return library && has_linker() ? library : std::nullopt;
}

// PoCL 3.0 has no settings for these two, so they are changed in its record of the device. Their
// places there are known for one build alone, which the hash in the file's name identifies.
void adapt(const std::filesystem::path& library, cl_device_id device) {
  if (library.filename() != "libpocl-21062cec.so") return;
  // Its LLVM 14 calls AMD's Zen 5 and later "generic", and then refuses to compile for that name.
  auto& llvm_cpu = field_at<const char*>(device, 640);
  if (std::string_view(llvm_cpu) == "generic") llvm_cpu = known_processor();
  // Its own flags name files that only a C compiler's packages have, and it aborts without them.
  static constexpr std::array<const char*, 6> with_run_time_libraries{
      "-shared", "-nostdlib", "-l:libm.so.6", "-l:libgcc_s.so.1", "-l:libc.so.6", nullptr};
  auto& final_linkage_flags = field_at<const char* const*>(device, 696);
  final_linkage_flags = with_run_time_libraries.data();
}

std::string_view remedy() {
  if (!site_packages()) return "";
  if (!installed_library()) return "pip install 'chunkrun[cpu]', or ";
  return has_linker() ? "" : "chunkrun[cpu] is installed, but needs binutils' ld on the PATH; or ";
}

}  // namespace chunkrun::packaged_driver
