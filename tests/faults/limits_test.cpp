#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/core/tiling.hpp>

#include "support/catch.hpp"
#include "support/other_tools.hpp"

namespace chunkrun::test::faults_limits {
namespace {

constexpr hsize_t power(int exponent) {
  return hsize_t{1} << exponent;
}

// `pattern` has the number, from 1, as {0} and the one before it as {1}.
std::string numbered(std::string_view pattern, int count) {
  std::string text;
  for (int i = 1; i <= count; ++i) text += fmt::format(fmt::runtime(pattern), i, i - 1);
  return text;
}

// A program that this one starts is charged with this one's peak memory, so a small one starts it.
struct Measured : Exit {
  Measured(const Scratch& folder, const Words& arguments)
      : Exit(Process(folder.path(), Words{"env", "time", "--quiet", "--format=%M", "--output=peak",
                                          chunkrun_binary()} +
                                        arguments)
                 .wait()) {
    peak_resident_bytes = parse_integer(trimmed(read_file(folder / "peak"))).value() * kibibyte;
    REQUIRE(peak_resident_bytes > mebibyte);
  }
};

void check_is_cheap_refusal(const Scratch& folder, const Words& arguments,
                            const std::string& limit) {
  const Measured exit(folder, arguments);
  CAPTURE(arguments, exit.err);
  CHECK(exit.status == 2);
  CHECK_THAT(exit.err, Contains(limit));
  CHECK(exit.peak_resident_bytes < 200'000'000);
  CHECK(!fs::exists(folder / "out.h5"));
}

void declare(const fs::path& file, const std::vector<hsize_t>& sides,
             const std::vector<hsize_t>& chunk) {
  const H5 creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(creation, static_cast<int>(chunk.size()), chunk.data());
  H5Pset_deflate(creation, 1);
  declare_dataset(file, "u", H5T_IEEE_F32LE, sides, creation);
}

}  // namespace

TEST_CASE("a stencil past a limit is refused in little memory", "[limits][slow]") {
  if (!has_program("time")) return;
  const Scratch folder;
  write_dataset(folder / "in.h5", "/u", Array::random({8, 8}, 1));
  for (const auto& [text, limit] : std::vector<std::pair<std::string, std::string>>{
           {"u = u" + std::string(mebibyte, ' '), "1048576 bytes"},
           {"u = " + std::string(1'000'000, '('), "never closed"},
           {"u = " + std::string(1'000'000, '-') + "u", "200 deep"},
           {"let a0 = u\n" + numbered("let a{0} = a{1} + a{1}\n", 30'000), "20000 operations"},
           {numbered("let a{0} = median(u[0..63,0..63], {0})\n", 20'000), "cells in all"},
           {numbered("let a{0} = nanmean(u[0..8,0..8])\n", 20'000), "cells in all"},
           {"u = sum(" + numbered("u[0..63,0..63],", 50'000) + "u)", "too many arguments"},
           {"u = u[1000000,0]", "at most 65536"},
           {"u = sum(u[-65536..65536,-65536..65536])", "4096 cells"},
           {numbered("f{0} = 1\n", 33), "32 fields"},
           {numbered("boundary f{0}/wrap\n", 40'000), "32 fields"},
           {numbered("param p{0} = 1\n", 129), "128 params"},
           {numbered("u = u[0,1]\nthen\n", 32) + "u = u", "32 stages"},
           {"param a = 1\n" + numbered("require a > 0, \"\"\n", 50'000), "128 requirements"},
           {"u = u[0,1]\nuntil " + numbered("sum(u + {0}) + ", 17) + "0 > 0", "16 totals"}}) {
    write_file(folder / "stencil", text);
    check_is_cheap_refusal(folder, {"run", "in.h5", "-o", "out.h5", "--stencil", "stencil"}, limit);
  }
}

TEST_CASE("a grid or a run past a limit is refused in little memory", "[limits]") {
  if (!has_program("time")) return;
  const Scratch folder;
  declare(folder / "vast.h5", {power(40), power(40)}, {8, 8});
  declare(folder / "tall.h5", {power(39) + 1, 2}, {power(19), 2});
  declare(folder / "stack.h5", {power(19), power(15), power(15)}, {1, 4096, 4096});
  declare(folder / "crumbs.h5", {power(20), power(20)}, {8, 8});
  declare(folder / "chunk.h5", {32000, 32000}, {32000, 32000});
  declare(folder / "large.h5", {power(16), power(16)}, {1024, 1024});
  const Words heat{"run", "-o", "out.h5", "--stencil", "heat"};
  // A large GPU would hold all of large.h5 in one window.
  const Words small_device{"--device-memory", "8GiB"};
  const Words generate{"generate", "-o", "out.h5", "--expr", "1", "--shape"};
  for (const auto& [arguments, limit] : std::vector<std::pair<Words, std::string>>{
           {heat + Words{"vast.h5"}, "2^59"},
           {heat + Words{"tall.h5"}, "2^40 in a grid"},
           {heat + Words{"stack.h5"}, "2^48 in all"},
           {heat + Words{"crumbs.h5"}, "2^28"},
           {heat + Words{"chunk.h5"}, "h5repack"},
           {heat + Words{"large.h5", "--tile", "2"}, "16777216"},
           {heat + Words{"large.h5", "--steps", "1000000000001"}, "1000000000000"},
           {heat + Words{"large.h5", "--epoch", "1000000", "--steps", "1000000"} + small_device,
            "one window"},
           {Words{"run", "large.h5", "-o", "out.h5", "--expr", "u = u[65536,65536]"} + small_device,
            "one window"},
           {generate + Words{"1099511627776x1099511627776"}, "2^40"},
           {generate + Words{"16000000x16000000"}, "2^40"}})
    check_is_cheap_refusal(folder, arguments, limit);
  ChunkManager manager(on_test_device());
  CHECK_THROWS_WITH(manager.create({power(21), power(20)}, ElementType::float32), Contains("2^40"));
}

TEST_CASE("default tiles grow with a vast grid, so that their records stay small", "[limits]") {
  constexpr std::int64_t side = power(20);
  for (const Shape grid : {Shape{side, side}, Shape{side * side / 2, 2}, Shape{70'000, 70'000}})
    CHECK(Tiling(grid, default_tile(grid, mebibyte)).size() <= power(19));
}

}  // namespace chunkrun::test::faults_limits
