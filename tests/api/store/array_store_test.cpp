#include <chunkrun/io/attribute_values.hpp>
#include <cstring>
#include <fstream>
#include <future>
#include <numeric>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/process.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::api_array_store {
namespace {

using Names = std::vector<std::string>;

ArrayStore writer_of(const fs::path& path, double wait = 0) {
  return open_store(path, Access::write, {.wait_for_readers = std::chrono::duration<double>(wait)});
}

template <class Number>
Number cell_at(const ArrayStore& store, const std::string& name, std::int64_t row,
               std::int64_t col) {
  Number cell{};
  store.read(name, Box{row, col, row + 1, col + 1}, std::span(&cell, 1));
  return cell;
}

template <class Number>
void set_cell(ArrayStore& store, const std::string& name, std::int64_t row, std::int64_t col,
              Number cell) {
  store.write(name, Box{row, col, row + 1, col + 1}, std::span(&cell, 1));
}

struct Traffic {
  std::int64_t written = 0;
  std::int64_t calls = 0;
};

// What the process reads and writes during `work`, by the system's count.
template <class Work>
Traffic traffic_of(Work work) {
  const auto so_far = [] {
    std::map<std::string, std::int64_t> counts;
    std::ifstream file("/proc/self/io");
    for (std::string name; file >> name;) file >> counts[name];
    return Traffic{counts.at("wchar:"), counts.at("syscr:") + counts.at("syscw:")};
  };
  const Traffic before = so_far();
  work();
  const Traffic after = so_far();
  return {after.written - before.written, after.calls - before.calls};
}

}  // namespace

TEST_CASE("every element type comes back from a store exactly", "[store]") {
  const Format format = GENERATE(Format::zarr, Format::zarr2, Format::hdf5);
  const Compression compression = Compression::parse(GENERATE("none", "gzip", "zstd"));
  const Scratch folder;
  std::vector<std::byte> noise(std::size_t{30} * 20 * 8);
  for (std::size_t i = 0; i < noise.size(); ++i)
    noise[i] = static_cast<std::byte>(i * i * 31 + i / 3);
  const auto each_type = [&](const auto& use) {
    for (int index = 0; index <= static_cast<int>(ElementType::float64); ++index) {
      const auto type = static_cast<ElementType>(index);
      use(std::string(name_of(type)), type, std::span(noise).first(600 * size_of(type)));
    }
  };
  ChunkManager manager(on_test_device());
  {
    ArrayStore store = create_store(folder / "store", format);
    each_type([&](const std::string& name, ElementType type, std::span<const std::byte> cells) {
      store.add(name, {{30, 20}, type, {"y", "x"}, std::nullopt, compression, {16, 7}});
      store.write(name, {}, cells, type);
      if (!is_integer(type)) return;
      store.add("copies/" + name, {{30, 20}, type});
      store.write("copies/" + name, store.attach(manager, name));
    });
    store.commit();
  }
  const ArrayStore store = open_store(folder / "store");
  each_type([&](const std::string& name, ElementType type, std::span<const std::byte> cells) {
    CHECK(store.describe(name).dimensions == Names{"y", "x"});
    for (const std::string& array :
         is_integer(type) ? Names{name, "copies/" + name} : Names{name}) {
      CAPTURE(array, name_of(format));
      std::vector<std::byte> back(cells.size());
      store.read(array, {}, back, type);
      CHECK(std::ranges::equal(back, cells));
    }
  });
}

TEST_CASE("others see a store's changes only once they are committed", "[store]") {
  const Scratch folder;
  const fs::path path = folder / GENERATE("a.zarr", "a.h5");
  {
    ArrayStore store = create_store(path);
    store.add("u", {.sides = {5, 5}, .nodata = -9});
    store.add("old", {.sides = {3}});
    store.set_attribute("/", {"title", "NaN \"quoted\"\n\xc2\xb0"});
    store.set_attribute("u", {"names", Names{"a", "b"}});
    CHECK(store.arrays() == Names{"/old", "/u"});
    CHECK(open_store(path).arrays().empty());
    store.commit();

    set_cell(store, "u", 1, 2, 7.0F);
    store.remove("old");
    store.remove_attribute("u", "names");
    CHECK(cell_at<float>(store, "u", 1, 2) == 7);
    CHECK(store.arrays() == Names{"/u"});
    CHECK_FALSE(has_attribute(store.attributes("u"), "names"));
    store.discard();
    CHECK(cell_at<float>(store, "u", 1, 2) == -9);
    set_cell(store, "u", 1, 2, 8.0F);
  }
  ArrayStore store = open_store(path);
  CHECK(store.arrays() == Names{"/old", "/u"});
  CHECK(cell_at<float>(store, "u", 1, 2) == -9);
  CHECK(text_in(store.attributes("/"), "title") == "NaN \"quoted\"\n\xc2\xb0");
  CHECK(text_in(store.attributes("u"), "names") == "a b");
  CHECK(numbers_in(store.attributes("u"), "_FillValue") == std::vector<long double>{-9});
  CHECK_THAT(message_of([&] { set_cell(store, "u", 0, 0, 1.0F); }),
             Contains("not open for writing"));
  CHECK(folder.names() == Names{path.filename()});
  CHECK_FALSE(fs::exists(path / ".chunkrun"));
}

TEST_CASE("a store refuses what it cannot do, and is left as it was", "[store]") {
  const Scratch folder;
  ArrayStore store = create_store(folder / "a.zarr");
  store.add("g/u", {.sides = {4, 4}, .type = ElementType::uint8});
  const auto refusal_of = [&](const std::string& name, const ArrayOptions& options) {
    return message_of([&] { store.add(name, options); });
  };
  for (const char* name : {"../out", "g/../../out", "..\\out"})
    CHECK_THAT(refusal_of(name, {{2}}), Contains("outside the store"));
  for (const char* name : {"zarr.json", ".chunkrun/x"})
    CHECK_THAT(refusal_of(name, {{2}}), Contains("reserved"));
  for (const char* name : {"g", "g/u", "g/u/v"})
    CHECK_THAT(refusal_of(name, {{2}}), Contains("already has"));
  CHECK_THAT(refusal_of("v", {{std::int64_t{1} << 40, 1 << 20}}), Contains("2^48"));
  CHECK_THAT(refusal_of("v", {.sides = {4}, .type = ElementType::uint8, .nodata = -1}),
             Contains("cannot hold"));
  CHECK_THAT(message_of([&] { store.remove("../a.zarr"); }), Contains("outside the store"));
  CHECK_THAT(message_of([&] { set_cell(store, "g/u", 0, 0, 1.0F); }), Contains("1 cells of uint8"));
  CHECK_THAT(message_of([&] { create_store(folder / "a.zarr"); }), Contains("already exists"));

  ChunkManager manager(on_test_device({.tile = Shape{2, 4}}));
  Array cells = Array::filled({4, 4}, 3);
  cells.at(3, 3) = 256;
  CHECK_THAT(message_of([&] { store.write("g/u", manager.attach(source_of(cells))); }),
             Contains("cannot hold the value 256"));
  CHECK(cell_at<std::uint8_t>(store, "g/u", 0, 0) == 0);
  store.commit();

  fs::create_directory(folder / "elsewhere");
  fs::create_directory_symlink(folder / "elsewhere", folder / "a.zarr/g/u/c");
  set_cell<std::uint8_t>(store, "g/u", 0, 0, 1);
  CHECK_THAT(message_of<IoError>([&] { store.commit(); }), Contains("symbolic link"));
  CHECK(fs::is_empty(folder / "elsewhere"));
  fs::remove(folder / "a.zarr/g/u/c");
  store.commit();
  CHECK(cell_at<std::uint8_t>(open_store(folder / "a.zarr"), "g/u", 0, 0) == 1);
}

TEST_CASE("a second writer is refused by the name of the first", "[store]") {
  const Scratch folder;
  const std::string name = GENERATE("a.zarr", "a.h5");
  std::optional<ArrayStore> first = create_store(folder / name);
  first->add("u", {.sides = {2, 2}});
  first->commit();
  const std::string holder = "open for writing by process " + std::to_string(getpid());
  CHECK_THAT(message_of([&] { writer_of(folder / name); }), Contains(holder));
  const Exit exit = run_chunkrun(folder, {"update", name, "--from", name});
  CHECK(exit.status == 2);
  CHECK_THAT(exit.err, Contains(holder));
  first.reset();
  CHECK(run_chunkrun(folder, {"update", name, "--from", name}).status == 0);
}

TEST_CASE("a commit to Zarr waits for its readers, or is refused by their names", "[store]") {
  const Scratch folder;
  const fs::path path = folder / "a.zarr";
  std::optional<ArrayStore> store = create_store(path, {}, {.wait_for_readers = {}});
  store->add("u", {.sides = {2, 2}});
  store->commit();
  std::optional<ArrayStore> reader = open_store(path);
  set_cell(*store, "u", 0, 0, 1.0F);
  CHECK_THAT(message_of<IoError>([&] { store->commit(); }), Contains("is being read by"));
  CHECK(cell_at<float>(*reader, "u", 0, 0) == 0);

  store.reset();
  store = writer_of(path, 600);
  set_cell(*store, "u", 0, 0, 2.0F);
  std::future<void> commit = std::async(std::launch::async, [&] { store->commit(); });
  while (!fs::exists(path / ".chunkrun/draft/journal.json")) std::this_thread::yield();
  CHECK(cell_at<float>(*reader, "u", 0, 0) == 0);
  reader.reset();
  commit.get();
  CHECK(cell_at<float>(open_store(path), "u", 0, 0) == 2);
}

TEST_CASE("a reader notices a change that no lock held back", "[store]") {
  const Scratch folder;
  {
    ArrayStore store = create_store(folder / "a.zarr");
    store.add("u", {.sides = {2, 2}});
    set_cell(store, "u", 0, 0, 1.0F);
    store.commit();
  }
  const ArrayStore reader = open_store(folder / "a.zarr");
  CHECK(cell_at<float>(reader, "u", 0, 0) == 1);
  fs::remove_all(folder / "a.zarr");
  CHECK_THAT(message_of<IoError>([&] { cell_at<float>(reader, "u", 0, 0); }),
             Contains("changed or removed"));
}

TEST_CASE("a stencil's result goes back into a store at the cost of the tiles that changed",
          "[store]") {
  const Scratch folder;
  ArrayStore store = create_store(folder / "a.zarr");
  const Array start = Array::random({256, 256}, 1);
  ChunkManager manager(on_test_device({.tile = Shape{64, 64}}));
  store.add("u", {.sides = {2, 256, 256}, .chunk = {1, 64, 64}});
  const GridOptions second{Slice::parse("[1]")};
  store.write("u", manager.attach(source_of(start)), second);
  store.commit();

  const Grid u = store.attach(manager, "u", second);
  const Grid untouched = store.attach(manager, "u", second);
  const auto written_by_commit = [&] {
    return traffic_of([&] {
             store.write("u", u, second);
             store.commit();
           })
        .written;
  };
  CHECK(written_by_commit() == 0);
  const float one = 1;
  u.write({70, 70, 71, 71}, &one).get();
  // It is staged, drafted, and kept as it was for each of the two grids.
  constexpr std::int64_t chunk_bytes = std::int64_t{64} * 64 * 4;
  CHECK(written_by_commit() / chunk_bytes == 4);
  CHECK(written_by_commit() == 0);

  const Stencil heat = Stencil::load("heat");
  simulate(manager, heat, {{"u", u}}, {.steps = 5}).get();
  written_by_commit();
  Array expected = start;
  expected.at(70, 70) = 1;
  expected = interpret(heat, {{"u", expected}}, 5).at("u");
  CHECK(difference(read_all(attach(manager, {"u", folder / "a.zarr", "/u", second.slice})),
                   expected) == "");
  CHECK(difference(read_all(untouched), start) == "");
}

TEST_CASE("committing one cell of a huge array costs the same however many chunks exist",
          "[store]") {
  const Scratch folder;
  ArrayStore store = create_store(folder / "a.zarr");
  store.add("u", {.sides = {100'000, 100'000}});
  std::vector<float> shard(std::size_t{2048} * 2048);
  std::iota(shard.begin(), shard.end(), 1.0F);
  store.write("u", Box{0, 0, 2048, 2048}, shard);
  std::vector<Traffic> costs;
  for (const std::int64_t others : {4, 40}) {
    for (std::int64_t other = 1; other <= others; ++other)
      set_cell(store, "u", 99'999, 2048 * other, 1.0F);
    store.commit();
    costs.push_back(traffic_of([&] {
      set_cell(store, "u", 5, 5, static_cast<float>(-others));
      store.commit();
    }));
  }
  CHECK(costs[0].written < 17 * mebibyte);
  CHECK(costs[1].written == costs[0].written);
  CHECK(costs[1].calls == costs[0].calls);
  CHECK(cell_at<float>(store, "u", 5, 5) == -40);
  CHECK(cell_at<float>(store, "u", 2047, 2047) == shard.back());
}

}  // namespace chunkrun::test::api_array_store
