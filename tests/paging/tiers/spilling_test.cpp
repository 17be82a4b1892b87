
#include "store/store.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/reference.hpp"
#include "support/variations.hpp"
#include "tuning/disk_rates.hpp"

namespace chunkrun::test::paging_spilling {
namespace {

constexpr Shape shape{192, 128};
constexpr Shape tile{16, 32};
constexpr std::int64_t grid_bytes = shape.cells() * 4;

TEST_CASE("a grid larger than both budgets spills, and keeps its bits", "[store]") {
  const Scratch scratch;
  const std::size_t devices = GENERATE(1, 2);
  const Stencil wave = Stencil::load("wave");
  const Arrays inputs{{"u", Array::random(shape, 1)}};
  const Outcome outcome =
      run_on_device(on_test_device({.device_memory = grid_bytes,
                                    .host_memory = grid_bytes / 2,
                                    .scratch = scratch.path(),
                                    .tile = tile,
                                    .transfer = GENERATE(from_range(available_transfers()))},
                                   devices),
                    wave, inputs, {.steps = 12, .epoch = 3});
  CHECK(difference(outcome.fields, interpret(wave, inputs, 12)) == "");
  CHECK(outcome.statistics.bytes_spilled > grid_bytes);
  CHECK(outcome.statistics.host_peak_bytes <= grid_bytes / 2);
  CHECK(scratch.names().empty());
}

TEST_CASE("a disk's speed is remembered for an hour, and its trial leaves no file", "[store]") {
  using namespace std::chrono_literals;
  const Scratch disk;
  const Scratch cache_folder;
  const DiskCache cache(cache_folder.path());
  const auto start = std::chrono::system_clock::now();
  const DiskRates measured = disk_rates_of(disk.path(), cache, start).value();
  CHECK(disk.names().empty());
  const std::string entry = read_file(cache_folder / cache_folder.names().at(0));

  const DiskRates recalled = disk_rates_of(disk.path(), cache, start + 59min).value();
  CHECK(std::pair(recalled.write, recalled.read) == std::pair(measured.write, measured.read));
  CHECK(read_file(cache_folder / cache_folder.names().at(0)) == entry);
  disk_rates_of(disk.path(), cache, start + 61min);
  CHECK(read_file(cache_folder / cache_folder.names().at(0)) != entry);
  CHECK_FALSE(disk_rates_of(disk / "missing", cache));
}

TEST_CASE("move_to_host leaves on the disk what the host has no room for", "[store]") {
  const Scratch scratch;
  ChunkManager manager(on_test_device({.device_memory = grid_bytes / 2,
                                       .host_memory = grid_bytes / 2,
                                       .scratch = scratch.path(),
                                       .tile = tile,
                                       .transfer = GENERATE(from_range(available_transfers()))}));
  const Grid u = manager.attach(source_of(Array::random(shape, 1)));
  u.move_to_host();
  const std::int64_t bytes_read = manager.statistics().get().bytes_read;
  CHECK(bytes_read > grid_bytes / 4);
  CHECK(bytes_read <= grid_bytes / 2);

  simulate(manager, Stencil::load("heat"), {{"u", u}}, {.steps = 2});
  const std::int64_t spilled_by_run = manager.statistics().get().bytes_spilled;
  u.move_to_host();
  // Only the tiles that left the device can have pushed others out.
  CHECK(manager.statistics().get().bytes_spilled - spilled_by_run < grid_bytes / 4);
}

TEST_CASE("a host fills up before it spills, and then lets an eighth of its blocks rest",
          "[store]") {
  const Scratch scratch;
  constexpr std::int64_t tile_bytes = 64 * kibibyte;
  Store store(on_test_device({.host_memory = 64 * tile_bytes, .scratch = scratch.path()}));
  HostTier& host = store.host();
  GridState grid{.tiling = Tiling({16384, 128}, {128, 128}), .cell = {ElementType::float32}};
  const auto place_next = [&] {
    return &host.place(*grid.tiles.emplace_back(store.tiers().make_tile(grid, grid.tiles.size())))
                .block();
  };
  // The tiles' records take the place of one.
  while (grid.tiles.size() < 63) place_next();
  CHECK(host.statistics().bytes_spilled == 0);

  while (grid.tiles.size() < 100) place_next();
  const Block* freed = place_next();
  grid.tiles.back().reset();
  int rested_for = 0;
  while (rested_for < 20 && place_next() != freed) ++rested_for;
  CHECK(rested_for == 8);
}

TEST_CASE("a tile stays on the host if it cannot be spilled", "[store]") {
  const Scratch scratch;
  fs::create_directory(scratch / "missing");
  Store store(on_test_device({.host_memory = mebibyte, .scratch = scratch / "missing"}));
  fs::remove(scratch / "missing");
  GridState grid{.tiling = Tiling({16384, 128}, {128, 128}), .cell = {ElementType::float32}};
  const auto fill_host = [&] {
    while (grid.tiles.size() < 128)
      store.host().place(
          *grid.tiles.emplace_back(store.tiers().make_tile(grid, grid.tiles.size())));
  };
  CHECK_THROWS_WITH(fill_host(), Contains("missing"));
  grid.tiles.pop_back();
  REQUIRE(grid.tiles.size() > 8);
  for (const TileRef& placed : grid.tiles) CHECK(store.host().holds(*placed));
}

}  // namespace
}  // namespace chunkrun::test::paging_spilling
