#include <sys/mman.h>

#include <cstdio>
#include <memory>

#include "fuzz_target.hpp"
#include "netcdf3/netcdf3_length.hpp"

namespace chunkrun::test {

void fuzz(std::string_view input) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      fdopen(memfd_create("input", MFD_CLOEXEC), "w+"), std::fclose);
  require(file && std::fwrite(input.data(), 1, input.size(), file.get()) == input.size(),
          "the input is written");
  std::rewind(file.get());
  allowing_refusal([&] { check_netcdf3_length(file.get(), "the input"); });
}

}  // namespace chunkrun::test
