#include <cmath>
#include <numeric>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/failing.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::paging_narrow {
namespace {

using enum ElementType;

constexpr Shape shape{192, 256};
constexpr std::array every_type{int8,  uint8,  int16,   uint16,  int32,  uint32,
                                int64, uint64, float16, float32, float64};

ManagerOptions paged(Transfer transfer = Transfer::automatic) {
  return on_test_device(
      {.device_memory = 48 * kibibyte, .tile = Shape{16, 32}, .transfer = transfer});
}

}  // namespace

TEST_CASE("a paged uint8 field moves a quarter of the bytes of a float32 one", "[paging][slow]") {
  const Transfer transfer = GENERATE(from_range(available_transfers()));
  const Stencil life = Stencil::load("life");
  const Stencil wide("let n = sum(u[-1..1,-1..1]) - u; u = n == 3 || (n == 2 && u != 0)");
  const Array start = Array::whole({512, 512}, 1, 0, 1);
  const Array expected = interpret(life, {{"u", start}}, 6).at("u");
  const auto traffic = [&](const Stencil& stencil, ElementType type) {
    ManagerOptions options = paged(transfer);
    options.device_memory = 192 * kibibyte;
    options.host_memory = 128 * kibibyte;
    ChunkManager manager(options);
    const Grid u = manager.attach(source_of(start, type));
    simulate(manager, stencil, {{"u", u}}, {.steps = 6, .epoch = 2}).get();
    const Statistics statistics = manager.statistics().get();
    CHECK(difference(read_all(u), expected) == "");
    return std::array{statistics.devices.front().bytes_up, statistics.devices.front().bytes_down,
                      statistics.bytes_read, statistics.bytes_spilled};
  };
  const std::array narrow_bytes = traffic(life, uint8);
  const std::array wide_bytes = traffic(wide, float32);
  for (std::size_t i = 0; i < narrow_bytes.size(); ++i) {
    CAPTURE(i, name_of(transfer));
    CHECK(narrow_bytes[i] > 0);
    CHECK(4 * narrow_bytes[i] <= wide_bytes[i]);
  }
}

TEST_CASE("a typed field of a float32 grid is kept narrow, and keeps any NaN", "[paging][slow]") {
  const auto [text, has_nan, cell_bytes] =
      GENERATE(table<std::string, bool, int>({{"field u: uint8; u = u[0,1] > 2", true, 1},
                                              {"field u: uint8; u = u[0,1] + 100", true, 2},
                                              {"field u: int8; u = sqrt(u[1,0] - 1) * 3", false, 2},
                                              {"field u: float16; u = u[1,1] / 3", true, 2},
                                              {"field u: int16; u = u[0,1] * 5000", true, 4}}));
  CAPTURE(text);
  Array start = Array::whole(shape, 1, 0, 9);
  if (has_nan) start.at(100, 100) = NAN;
  ChunkManager manager(paged());
  const Grid u = written_grid(manager, start);
  simulate(manager, Stencil(text), {{"u", u}}, {.steps = 3});
  u.move_to_host();
  CHECK(manager.statistics().get().devices.front().bytes_down == cell_bytes * shape.cells());
  CHECK(difference(read_all(u), interpret(Stencil(text), {{"u", start}}, 3).at("u")) == "");
}

TEST_CASE("a grid of any type serves as a mask and in reductions", "[paging][slow]") {
  const Transfer transfer = GENERATE(from_range(available_transfers()));
  const Stencil masked("u = mask[0,1] > 2 ? u[1,0] : mask");
  const Arrays start{{"u", Array::random({40, 70}, 1)}, {"mask", Array::whole({40, 70}, 2, 0, 5)}};
  const std::vector<double>& cells = start.at("mask").cells;
  const double sum = std::accumulate(cells.begin(), cells.end(), 0.0);
  const double squares = std::inner_product(cells.begin(), cells.end(), cells.begin(), 0.0);
  ChunkManager manager(paged(transfer));
  for (const ElementType type : every_type) {
    CAPTURE(name_of(type), name_of(transfer));
    const Grid mask = manager.attach(source_of(start.at("mask"), type));
    CHECK(summarize(mask).get().sum == sum);
    CHECK(maximum(mask).get() == 5);
    CHECK(count_nonzero(mask).get() == std::ssize(cells) - std::ranges::count(cells, 0));
    CHECK(asum(mask).get() == sum);
    CHECK(nrm2(mask).get() == Approx(std::sqrt(squares)));
    CHECK(dot(mask, manager.attach(source_of(start.at("mask")))).get() == squares);
    if (type == float64) continue;
    const Grid u = manager.attach(source_of(start.at("u")));
    simulate(manager, masked, {{"u", u}, {"mask", mask}}, {.steps = 2}).get();
    CHECK(difference(read_all(u), interpret(masked, start, 2).at("u")) == "");
  }
}

TEST_CASE("a copy to another type rounds half to even, and saturates", "[paging]") {
  ChunkManager manager(paged());
  const Array small = Array::whole({20, 70}, 1, 0, 127);
  for (const ElementType from : every_type) {
    for (const ElementType to : every_type) {
      const Grid copy = manager.create(small.shape, to);
      copy.copy_from(manager.attach(source_of(small, from)));
      CHECK(difference(read_all(copy), small) == "");
    }
  }
  const Grid bytes = manager.create({1, 6}, uint8);
  const Array rounded{{1, 6}, {0, 0, 2, 2, 255, 255}};
  bytes.copy_from(written_grid(manager, {{1, 6}, {-3, 0.5, 1.5, 2.5, 300, INFINITY}}));
  CHECK(difference(read_all(bytes), rounded) == "");
  const Grid gaps = written_grid(manager, {{1, 6}, {1, 2, NAN, 4, 5, 6}});
  CHECK_THAT(message_of<Error>([&] { bytes.copy_from(gaps).get(); }), Contains("NaN"));
  CHECK(difference(read_all(bytes), rounded) == "");
}

TEST_CASE("a run is refused an integer grid that might have to hold a NaN", "[paging]") {
  ChunkManager manager(paged());
  const Fields fields{{"u", manager.create(shape, uint8)}};
  CHECK_THAT(message_of([&] {
               simulate(manager, Stencil("field u: uint8; u = u / u[0,1]"), fields, {}).get();
             }),
             Contains("uint8") && Contains("NaN"));
}

}  // namespace chunkrun::test::paging_narrow
