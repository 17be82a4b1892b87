#include <chunkrun/io/input_dataset.hpp>
#include <cmath>

#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/thread_ranks.hpp"

namespace chunkrun::test::api_zarr_on_ranks {

TEST_CASE("each rank saves its own rows of a Zarr store, and none travel", "[ranks]") {
  const int count = GENERATE(2, 3, 4);
  const Format format = GENERATE(Format::zarr, Format::zarr2, Format::hdf5);
  CAPTURE(count, name_of(format));
  const Scratch folder;
  Array start = Array::whole({std::int64_t{128} * count, 128}, 1, -99, 99);
  // The last rank has the first choice of a fill value, which the first rank's missing cell wants.
  start.at(3, 3) = NAN;
  start.at(start.shape.rows - 1, 0) = -32768;
  std::int64_t gathered = -1;
  const auto errors = on_ranks(count, [&](const std::shared_ptr<Ranks>& ranks) {
    ChunkManager manager(on_test_device({.tile = Shape{128, 128}, .ranks = ranks}));
    const Grid grid = manager.create(start.shape);
    const Box band = grid.band();
    const std::vector<float> own(start.cells.begin() + band.top * 128,
                                 start.cells.begin() + band.bottom * 128);
    grid.write_own(band, own).get();
    GridWriter writer({.compression = Compression::parse("zstd"), .format = format});
    writer.add({"u", folder / "out"}, grid);
    writer.add({"counts", folder / "out"}, grid, {.type = ElementType::int16});
    const std::vector<OutputReport> reports = writer.commit();
    const Statistics statistics = manager.statistics().get();
    if (place_of(*ranks).rank == 0) gathered = statistics.gathered_bytes;
    if (reports.size() != (place_of(*ranks).rank == 0 ? 2 : 0))
      throw std::logic_error("only rank 0 reports");
  });
  REQUIRE(errors == std::vector<std::string>(static_cast<std::size_t>(count)));
  CHECK((gathered == 0) == (format != Format::hdf5));
  for (const char* name : {"/u", "/counts"})
    CHECK(difference(read_all(*InputDataset(folder / "out", name).source(ElementType::float32)),
                     start) == "");
  CHECK(folder.names() == std::vector<std::string>{"out"});
}

TEST_CASE("each rank saves its own planes of a volume to Zarr", "[ranks][volumes]") {
  // The second has so many chunks that they are put in shards, which span ranks' bands.
  const std::int64_t planes = GENERATE(3, 301);
  const Scratch folder;
  Array start = Array::whole({planes * 5, 7}, 1, -99, 99);
  start.at(3, 3) = NAN;
  std::int64_t gathered = -1;
  const auto errors = on_ranks(3, [&](const std::shared_ptr<Ranks>& ranks) {
    ChunkManager manager(on_test_device({.ranks = ranks}));
    const Grid grid = manager.create_sized({{5, 7}, planes});
    const Box band = grid.band();
    if (band.empty()) throw std::logic_error("a rank has no planes");
    const std::vector<float> own(start.cells.begin() + band.top * 35,
                                 start.cells.begin() + band.bottom * 35);
    grid.write_own(band, own).get();
    GridWriter writer;
    writer.add({"u", folder / "out.zarr"}, grid, {.type = ElementType::int16});
    writer.commit();
    const Statistics statistics = manager.statistics().get();
    if (place_of(*ranks).rank == 0) gathered = statistics.gathered_bytes;
  });
  REQUIRE(errors == std::vector<std::string>(3));
  CHECK((gathered == 0) == (planes == 3));
  const InputDataset saved(folder / "out.zarr", "/u");
  CHECK(difference(read_all(*saved.stacked_source(ElementType::float32, 0, planes)), start) == "");
}

TEST_CASE("a Zarr output that one rank refuses is refused on all, and leaves nothing", "[ranks]") {
  const Scratch folder;
  fs::create_directory(folder / "out.zarr");
  for (const std::string& error : on_ranks(3, [&](const std::shared_ptr<Ranks>& ranks) {
         ChunkManager manager(on_test_device({.ranks = ranks}));
         save(folder / "out.zarr", {{"u", manager.create({300, 300})}}, {IfExists::replace});
       }))
    CHECK_THAT(error, Contains("is not a Zarr store"));
  CHECK(folder.names() == std::vector<std::string>{"out.zarr"});
}

}  // namespace chunkrun::test::api_zarr_on_ranks
