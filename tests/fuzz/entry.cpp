#include "fuzz_target.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  chunkrun::test::fuzz({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
