#include <cmath>
#include <numeric>
#include <set>

#include "support/catch.hpp"
#include "support/grids.hpp"

namespace chunkrun::test::api_algebra {
namespace {

constexpr Shape shape{100, 130};

ManagerOptions paged(std::size_t devices = 1, Transfer transfer = Transfer::automatic) {
  return on_test_device({.device_memory = 40 * kibibyte,
                         .host_memory = 128 * kibibyte,
                         .tile = Shape{23, 37},
                         .transfer = transfer},
                        devices);
}

}  // namespace

TEST_CASE("BLAS on paged grids agrees with loops in float64", "[algebra][slow]") {
  const ElementType type = GENERATE(ElementType::float32, ElementType::float64);
  ChunkManager manager(paged(GENERATE(1, 2), GENERATE(from_range(available_transfers()))));
  const Array a = Array::random(shape, 1);
  Array b = Array::random(shape, 2);
  const Grid x = manager.attach(source_of(a, type));
  const Grid y = manager.attach(source_of(b, type));
  CHECK(dot(x, y).get() ==
        Approx(std::inner_product(a.cells.begin(), a.cells.end(), b.cells.begin(), 0.0))
            .margin(1e-3));
  CHECK(nrm2(x).get() ==
        Approx(std::sqrt(std::inner_product(a.cells.begin(), a.cells.end(), a.cells.begin(), 0.0)))
            .epsilon(1e-6));
  CHECK(asum(x).get() ==
        Approx(std::accumulate(a.cells.begin(), a.cells.end(), 0.0, [](double sum, double cell) {
          return sum + std::abs(cell);
        })).epsilon(1e-6));

  const Grid snapshot = manager.create(shape, type);
  snapshot.copy_from(y);
  axpy(2, x, y);
  scal(-0.5, y);
  CHECK(difference(read_all(snapshot), b) == "");
  for (std::size_t i = 0; i < b.cells.size(); ++i)
    b.cells[i] = -0.5 * (2 * a.cells[i] + b.cells[i]);
  CHECK_THAT(read_all(y).cells, Catch::Matchers::Approx(b.cells).margin(1e-6));
  CHECK(manager.statistics().get().devices.front().evictions > 0);
  CHECK(manager.statistics().get().devices.front().peak_bytes <= 40 * kibibyte);
}

TEST_CASE("nrm2 neither overflows nor underflows, and passes a NaN on", "[algebra][slow]") {
  const auto [type, cell] =
      GENERATE(table<ElementType, double>({{ElementType::float32, 0x1p70},
                                           {ElementType::float32, 0x1p-90},
                                           {ElementType::float32, 0},
                                           {ElementType::float64, 0x1p600},
                                           {ElementType::float64, 0x1p-600}}));
  ChunkManager manager(paged());
  Array array = Array::filled({100, 100}, cell);
  CHECK(nrm2(manager.attach(source_of(array, type))).get() == Approx(100 * cell).epsilon(1e-12));
  array.at(50, 50) = NAN;
  CHECK(std::isnan(nrm2(manager.attach(source_of(array, type))).get()));
}

TEST_CASE("a summary is exact, however far the mean is from 0", "[algebra][slow]") {
  const ElementType type = GENERATE(ElementType::float32, ElementType::float64);
  const double base = type == ElementType::float32 ? -0x1p23 : -0x1p52;
  Array array = Array::filled(shape, NAN);
  for (std::size_t i = 0; i < 10000; ++i) array.cells[i] = base + (i % 2 == 0 ? 1 : -1);
  ChunkManager manager(paged(GENERATE(1, 3)));
  const Grid grid = manager.attach(source_of(array, type));
  const Summary summary = summarize(grid).get();
  CHECK(summary.count == 10000);
  CHECK(summary.sum == 10000 * base);
  CHECK(summary.mean == base);
  CHECK(summary.standard_deviation == 1);
  CHECK(summary.norm == Approx(-100 * base).epsilon(1e-13));
  CHECK(minimum(grid).get() == base - 1);
  CHECK(maximum(grid).get() == base + 1);
}

TEST_CASE("a summary has the same bits on the host and on a device, at any magnitudes",
          "[algebra][slow]") {
  const ElementType type = GENERATE(ElementType::float32, ElementType::float64);
  const int widest = type == ElementType::float32 ? 120 : 1000;
  for (const auto& [low, high] :
       {std::pair{0, 1}, {-30, 30}, {-widest - 29, 0}, {-widest, widest}}) {
    Array array = Array::random(shape, 1, type);
    const Array powers = Array::whole(shape, 2, low, high);
    for (std::size_t i = 0; i < array.cells.size(); ++i)
      array.cells[i] =
          i % 97 == 0 ? NAN : std::ldexp(array.cells[i], static_cast<int>(powers.cells[i]));
    std::set<std::vector<double>> results;
    for (const Transfer transfer : available_transfers()) {
      ChunkManager manager(on_test_device({.transfer = transfer}));
      const Summary s = summarize(manager.attach(source_of(array, type))).get();
      results.insert({static_cast<double>(s.nonzero), s.min, s.max, s.sum, s.mean,
                      s.standard_deviation, s.norm});
    }
    CAPTURE(low, high);
    CHECK(results.size() == 1);
  }
}

TEST_CASE("a device is given many tiles of a reduction at once", "[algebra][slow]") {
  ChunkManager manager(on_test_device({.tile = Shape{10, 10}, .transfer = Transfer::pinned}));
  const Grid x = manager.attach(source_of(Array::filled(shape, 2)));
  CHECK(dot(x, x).get() == 4 * shape.cells());
  CHECK(manager.statistics().get().devices.front().launches == 1);
}

TEST_CASE("a summary of infinities, or of nothing, is as NumPy's", "[algebra]") {
  ChunkManager manager(paged());
  const auto summary_of = [&](const std::vector<double>& cells) {
    return summarize(manager.attach(source_of({{1, std::ssize(cells)}, cells}))).get();
  };
  CHECK(summary_of({1, -INFINITY}).mean == -INFINITY);
  CHECK(std::isnan(summary_of({INFINITY, -INFINITY}).sum));
  CHECK(summary_of({0x1p-149, 0, -0.0}).sum == 0x1p-149);
  CHECK(summary_of({0x1p-149, 0, -0.0}).nonzero == 1);
  CHECK(summary_of({NAN}).count == 0);
  CHECK(std::isnan(summary_of({NAN}).max));
}

TEST_CASE("a count over three devices is exact above 2^32", "[algebra]") {
  ChunkManager manager(on_test_device({.transfer = Transfer::pinned}, 3));
  const Grid grid = manager.create({70000, 70000});
  grid.fill(1);
  const float zero = 0;
  for (const std::int64_t at : {0, 30000, 45000, 69999})
    grid.write({at, at, at + 1, at + 1}, &zero).get();
  CHECK(count_nonzero(grid).get() == 4'900'000'000 - 4);
  CHECK(summarize(grid).get().sum == 4'900'000'000 - 4);
  const Statistics statistics = manager.statistics().get();
  for (const DeviceStatistics& device : statistics.devices) CHECK(device.launches > 0);
}

}  // namespace chunkrun::test::api_algebra
