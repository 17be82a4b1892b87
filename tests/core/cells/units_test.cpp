#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <cmath>

#include "support/catch.hpp"

namespace chunkrun::test::core_units {

TEST_CASE("sizes are in powers of 1024, or a share of the whole", "[core]") {
  CHECK(parse_size("4096", 0) == 4096);
  CHECK(parse_size("512K", 0) == 524288);
  CHECK(parse_size("64MiB", 0) == 67108864);
  CHECK(parse_size("64mb", 0) == 67108864);
  CHECK(parse_size("1.5G", 0) == 1610612736);
  CHECK(parse_size(" 2 TiB ", 0) == 2199023255552);
  CHECK(parse_size("80%", 1000) == 800);
  const char* bad = GENERATE("", "G", "-1M", "1X", "1,5G", "1.2.3K", "101%", "nan", "99999999999T");
  CHECK_THROWS_AS(parse_size(bad, 1000), UsageError);
}

TEST_CASE("a printed size is never less than the size", "[core]") {
  CHECK(format_size(1023) == "1023 B");
  CHECK(format_size(2 * mebibyte) == "2 MiB");
  CHECK(format_size(1025) == "1.1 KiB");
  for (std::int64_t bytes = 1; bytes < 1024 * gibibyte; bytes = bytes * 3 + 1)
    CHECK(parse_size(format_size(bytes), 0) >= bytes);
}

TEST_CASE("a shape is rows by columns, or one side of a square", "[core]") {
  CHECK(parse_shape("3x40") == Shape{3, 40});
  CHECK(parse_shape("64") == Shape{64, 64});
  const char* bad =
      GENERATE("", "x", "0x4", "4x-1", "4x", "1x2x3", "4.5x2", "99999999999999999999x1");
  CHECK_THROWS_AS(parse_shape(bad), UsageError);
}

TEST_CASE("quoted text cannot steer a terminal", "[core]") {
  CHECK(quote("a\x1b[2J\nb") == "'a\\x1b[2J\\x0ab'");
  CHECK(quote("höhe") == "'höhe'");
}

TEST_CASE("only a near name is suggested", "[core]") {
  CHECK(suggestion("aplha", {"beta", "alpha"}) == " Did you mean 'alpha'?");
  CHECK(suggestion("gamma", {"beta", "alpha"}).empty());
}

TEST_CASE("float16 values are exact, down to the denormals", "[core]") {
  CHECK(float16_value(0x3c00) == 1);
  CHECK(float16_value(0xfbff) == -65504);
  CHECK(float16_value(0x0001) == 0x1p-24F);
  CHECK(float16_value(0x0400) == 0x1p-14F);
  CHECK(std::isinf(float16_value(0x7c00)));
  CHECK(std::isnan(float16_value(0x7c01)));
}

}  // namespace chunkrun::test::core_units
