#include <chunkrun/io/input_dataset.hpp>
#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>
#include <numeric>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace chunkrun::test::tools_grid_commands {
namespace {

using nlohmann::json;

struct Folder : Scratch {
  json report(const Words& words, int status = 0) const {
    // These need no device, so they are given none.
    const bool is_host_only = words[0] == "diff" || words[0] == "plot" || words[0] == "info";
    const Exit exit =
        run_chunkrun(*this, words + Words{"--json"},
                     is_host_only ? Words{"OCL_ICD_VENDORS=" + path().string()} : Words{});
    CAPTURE(words, exit.err);
    REQUIRE(exit.status == status);
    return json::parse(exit.out);
  }

  std::string refusal(const Words& words) const {
    const Words before = names();
    const Exit exit = run_chunkrun(*this, words);
    CAPTURE(words);
    CHECK(exit.status == 2);
    CHECK(names() == before);
    return exit.err;
  }

  template <class Cell>
  void write(const std::string& file, const std::string& dataset, hid_t type,
             const std::vector<hsize_t>& sides, const std::vector<Cell>& cells) const {
    declare_dataset(*this / file, dataset, type, sides);
    const H5 opened(H5Fopen((*this / file).c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
    REQUIRE(H5Dwrite(H5(H5Dopen2(opened, dataset.c_str(), H5P_DEFAULT)), type, H5S_ALL, H5S_ALL,
                     H5P_DEFAULT, cells.data()) >= 0);
  }

  /// 70000x70000 zeros, but for `corner` at the end.
  void write_sparse(const std::string& file, const Array& corner) const {
    const H5 creation(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_chunk(creation, 2, std::array<hsize_t, 2>{1000, 1000}.data());
    declare_dataset(*this / file, "grid", H5T_NATIVE_UINT8, {70000, 70000}, creation);
    write_corner(*this / file, "grid", corner);
  }

  /// The gray level at those shares of the way down and across a plot's grid.
  int level(const json& plot, double down, double across) const {
    const json& area = plot.at("area");
    const Picture picture = read_png(*this / plot.at("file").get<std::string>());
    const int y = area.at("top").get<int>() + static_cast<int>(down * area.at("height").get<int>());
    const int x =
        area.at("left").get<int>() + static_cast<int>(across * area.at("width").get<int>());
    return picture.pixels.at(y * picture.size.cols + x)[0];
  }
};

// 0, 1, 2 and so on, as 3x4x5x6.
std::vector<float> counting() {
  std::vector<float> cells(360);
  std::iota(cells.begin(), cells.end(), 0);
  return cells;
}

void write_packed(const fs::path& file) {
  write_dataset(file, "t", {{2, 2}, {2000, 2000, -999, 1000}},
                {.type = H5T_STD_I16LE,
                 .chunk = Shape{1, 2},
                 .configure = [](hid_t list) { H5Pset_deflate(list, 4); },
                 .attributes = {{"scale_factor", {0.5}}, {"_FillValue", {-999}}}});
}

}  // namespace

TEST_CASE("info lists a file's grids, or the one that is named", "[cli]") {
  const Folder folder;
  write_packed(folder / "in.h5");
  folder.write("in.h5", "a b/cube", H5T_NATIVE_FLOAT, {3, 4, 5, 6}, counting());
  CHECK(folder.report({"info", "in.h5"}).at("grids").size() == 2);
  CHECK(folder.report({"info", "in.h5:/a b"}).at("grids").at(0).at("shape") == json{3, 4, 5, 6});
  const json packed = folder.report({"info", "in.h5:/t"}).at("grids").at(0);
  CHECK(packed.at("type") == "int16");
  CHECK(packed.at("chunks") == json{1, 2});
  CHECK(packed.at("codec") == "gzip:4");
  CHECK_THAT(run_chunkrun(folder, {"info", "in.h5"}).out,
             Contains("/a b/cube") && Contains("3x4x5x6"));
  CHECK_THAT(folder.refusal({"info", "in.h5:/a b/cub"}), Contains("Did you mean '/a b/cube'"));
}

TEST_CASE("stats covers all of a slice's grids, and can take stored numbers", "[cli]") {
  const Folder folder;
  folder.write("cube.h5", "cube", H5T_NATIVE_FLOAT, {3, 4, 5, 6}, counting());
  const json all = folder.report({"stats", "cube.h5"});
  CHECK(all.at("count") == 360);
  CHECK(all.at("std") == Approx(std::sqrt((360.0 * 360 - 1) / 12)));
  const json part = folder.report({"stats", "cube.h5[1:,2,:,::5]"});
  CHECK(part.at("shape") == json{2, 5, 2});
  CHECK(part.at("min") == 180);
  CHECK(part.at("max") == 329);
  write_packed(folder / "packed.h5");
  CHECK(folder.report({"stats", "packed.h5"}).at("min") == 500);
  CHECK(folder.report({"stats", "packed.h5", "--raw"}).at("min") == -999);
}

TEST_CASE("diff counts cells and finds the largest difference on every axis", "[cli]") {
  const Folder folder;
  std::vector<float> cells = counting();
  cells[7] = NAN;
  cells[8] = INFINITY;
  folder.write("a.h5", "cube", H5T_NATIVE_FLOAT, {3, 4, 5, 6}, cells);
  cells[0] = -0.0F;
  cells[7] = -NAN;
  cells[10] += 0.5;
  cells[2 * 120 + 1 * 30 + 3 * 6 + 4] += 2;
  folder.write("b.h5", "cube", H5T_NATIVE_FLOAT, {3, 4, 5, 6}, cells);
  const Words diff{"diff", "a.h5", "b.h5"};
  const json result = folder.report(diff, 1);
  CHECK(result.at("differing") == 2);
  CHECK(result.at("largest") ==
        json{{"index", {2, 1, 3, 4}}, {"a", 292}, {"b", 294}, {"difference", 2}});
  CHECK_THAT(run_chunkrun(folder, diff).out,
             Contains("2 of 360") && Contains("[2,1,3,4]: 292 against 294"));
  CHECK(folder.report(diff + Words{"--atol", "2"}).at("largest").at("difference") == 2);
  CHECK(folder.report(diff + Words{"--rtol", "0.01"}, 1).at("largest").at("b") == 10.5);
  CHECK(folder.report({"diff", "a.h5[1]", "b.h5[1]"}).at("equal") == true);
  CHECK(folder.report({"diff", "a.h5[0,0]", "b.h5[0,:1]"}, 1).at("shapes") ==
        json{{5, 6}, {1, 5, 6}});

  const json odd =
      folder.report({"diff", "a.h5[0,1]", "a.h5[0,0]", "--atol", "99", "--rtol", "1"}, 1);
  CHECK(odd.at("differing") == 2);
  CHECK(odd.at("first_missing").at("index") == json{1, 1});
  CHECK(odd.at("largest").at("b") == "inf");
  CHECK_THAT(folder.refusal(diff + Words{"--atol", "-1"}), Contains("--atol"));
  CHECK_THAT(folder.refusal({"diff", "a.h5"}), Contains("2 inputs"));
}

TEST_CASE("diff compares 64-bit integers exactly, and packed cells by value", "[cli]") {
  const Folder folder;
  constexpr std::int64_t large = (std::int64_t{1} << 62) + 1;
  folder.write<std::int64_t>("in.h5", "a", H5T_NATIVE_INT64, {1, 2}, {large, large});
  folder.write<std::uint64_t>("in.h5", "b", H5T_NATIVE_UINT64, {1, 2}, {large, large + 1});
  CHECK(folder.report({"diff", "in.h5:/a", "in.h5:/b"}, 1).at("largest").dump() ==
        json{{"index", {0, 1}}, {"a", large}, {"b", large + 1}, {"difference", 1}}.dump());
  write_packed(folder / "packed.h5");
  write_dataset(folder / "plain.h5", "t", {{2, 2}, {1000, 1000, NAN, 500}});
  CHECK(folder.report({"diff", "packed.h5", "plain.h5"}).at("differing") == 0);
  CHECK(folder.report({"diff", "packed.h5", "plain.h5", "--raw"}, 1).at("differing") == 4);
}

TEST_CASE("diff and plot do not depend on the budget or the chunks", "[cli]") {
  const Folder folder;
  Array array = Array::filled({700, 900}, 1);
  write_dataset(folder / "a.h5", "grid", array, {.chunk = Shape{700, 9}});
  array.at(600, 2) = array.at(3, 800) = 5;
  write_dataset(folder / "b.h5", "grid", array, {.chunk = Shape{64, 50}});
  for (const std::string budget : {"100K", "1G"}) {
    const json result = folder.report({"diff", "a.h5", "b.h5", "--host-memory", budget}, 1);
    CHECK(result.at("differing") == 2);
    CHECK(result.at("largest").at("index") == json{3, 800});
    folder.report(
        {"plot", "b.h5", "-o", budget + ".png", "--host-memory", budget, "--size", "400"});
  }
  CHECK(read_file(folder / "100K.png") == read_file(folder / "1G.png"));
}

TEST_CASE("diff and plot take a sparse 70000x70000 grid", "[cli]") {
  const Folder folder;
  folder.write_sparse("a.h5", Array::filled({300, 300}, 9));
  folder.write_sparse("b.h5", Array::filled({1, 1}, 9));
  const json result = folder.report({"diff", "a.h5", "b.h5"}, 1);
  CHECK(result.at("cells") == 4'900'000'000);
  CHECK(result.at("differing") == 300 * 300 - 1);
  CHECK(result.at("largest").at("index") == json{69700, 69700});
  const Exit exit = run_chunkrun(folder, {"plot", "a.h5", "-o", "a.png", "--colormap", "gray",
                                          "--host-memory", "64M", "--json"});
  CHECK(folder.level(json::parse(exit.out), 0.999, 0.999) == 255);
  CHECK(folder.level(json::parse(exit.out), 0.99, 0.99) == 0);
}

TEST_CASE("plot puts north up, and takes a range and a size", "[cli][slow]") {
  const Folder folder;
  folder.report(
      {"generate", "-o", "in.nc", "--shape", "2x4", "--expr", "row", "--cell-size", "30"});
  for (const std::string slice : {"", "[::-1]"}) {
    const json plot = folder.report({"plot", "in.nc" + slice, "-o", "out.png", "--force",
                                     "--colormap", "gray", "--range", "-1,4", "--size", "500x320"});
    CHECK(read_png(folder / "out.png").size == Shape{320, 500});
    CHECK(folder.level(plot, 0.2, 0.5) == 51);
    CHECK(folder.level(plot, 0.8, 0.5) == 102);
  }
}

TEST_CASE("plot refuses what it cannot draw, and spares existing files", "[cli]") {
  const Folder folder;
  folder.write("in.h5", "cube", H5T_NATIVE_FLOAT, {3, 4, 5, 6}, counting());
  CHECK_THAT(folder.refusal({"plot", "in.h5", "-o", "a.png"}), Contains("'in.h5:/cube[0,0,:,:]'"));
  const Words plot{"plot", "in.h5[2:,:1]", "-o"};
  CHECK(folder.report(plot + Words{"a.png"}).at("range") == json{240, 269});
  CHECK_THAT(folder.refusal(plot + Words{"a.png"}), Contains("--force"));
  CHECK_THAT(folder.refusal(plot + Words{"in.h5", "--force"}), Contains("also an input"));
  CHECK_THAT(folder.refusal(plot + Words{"b.png", "--range", "3,1"}), Contains("lower value"));
  CHECK_THAT(folder.refusal(plot + Words{"b.png", "--range", "3"}), Contains("LO,HI"));
  CHECK_THAT(folder.refusal(plot + Words{"b.png", "--colormap", "grey"}), Contains("mean 'gray'"));
  CHECK_THAT(folder.refusal(plot + Words{"b.png", "--size", "8000", "--host-memory", "1M"}),
             Contains("--host-memory"));
}

TEST_CASE("generate saves statements' fields, with types and coordinates", "[cli][slow]") {
  const Folder folder;
  const json report =
      folder.report({"generate", "-o", "a=out.nc", "-o", "b=./out.nc:/mask", "--size", "2x3",
                     "--expr", "param k = 1; a = k*(row*cols + col); b = col >= rows", "--set",
                     "k=60", "--dtype", "uint8", "--compress", "gzip", "--global", "--units", "K"});
  CHECK(read_dataset(folder / "out.nc", "a").cells ==
        std::vector<double>{0, 60, 120, 180, 240, 255});
  CHECK(read_dataset(folder / "out.nc", "mask").cells == std::vector<double>{0, 0, 1, 0, 0, 1});
  CHECK(report.at("outputs").at(0).at("saturated_cells") == 1);
  CHECK(read_series(folder / "out.nc", "/lat") == std::vector<double>{45, -45});
  CHECK(read_series(folder / "out.nc", "/lon") == std::vector<double>{-120, 0, 120});
  const json grid = folder.report({"info", "out.nc:/a"}).at("grids").at(0);
  CHECK(grid.at("dimensions") == json{"lat", "lon"});
  CHECK(grid.at("units") == "K");
  CHECK(grid.at("type") == "uint8");
  CHECK_THAT(read_file(folder / "out.nc"),
             Contains("chunkrun generate -o a=out.nc") && Contains("--expr 'param k"));
}

TEST_CASE("a generated constant is a tiny file", "[cli][slow]") {
  const Folder folder;
  folder.report({"generate", "-o", "out.h5", "--shape", "8192", "--expr", "2 == 1"});
  CHECK(fs::file_size(folder / "out.h5") < 100'000);
  CHECK(read_corner(folder / "out.h5", "u", {1, 1}).cells.front() == 0);
  folder.report(
      {"generate", "-o", "third.h5", "--shape", "2", "--expr", "1/3", "--dtype", "float64"});
  CHECK(read_dataset(folder / "third.h5", "u").cells == std::vector<double>(4, 1.0 / 3));
}

TEST_CASE("noise depends on its seed alone, and has the stated form", "[cli][slow]") {
  const Folder folder;
  const std::string kind = GENERATE("uniform", "normal", "fractal");
  const auto generate = [&](const Words& more) {
    folder.report(
        Words{"generate", "-o", "out.h5", "--shape", "200x300", "--noise", kind, "--force"} + more);
    return read_dataset(folder / "out.h5", "u");
  };
  const Array noise = generate({"--seed", "5"});
  CHECK(difference(generate({"--seed", "5", "--tile", "17x23", "--device-memory", "64K"}), noise) ==
        "");
  CHECK(difference(generate({"--seed", "6"}), noise) != "");

  double mean = 0;
  double square = 0;
  double roughness = 0;
  int sinks = 0;
  constexpr double count = 198 * 298;
  for (std::int64_t row = 1; row < 199; ++row) {
    for (std::int64_t col = 1; col < 299; ++col) {
      const double value = noise.at(row, col);
      mean += value / count;
      square += value * value / count;
      roughness += std::pow(value - noise.at(row - 1, col), 2) / count;
      int lower = 0;
      for (int i = 0; i < 9; ++i) lower += noise.at(row + i / 3 - 1, col + i % 3 - 1) < value;
      sinks += lower == 0;
    }
  }
  const double variance = square - mean * mean;
  if (kind == "fractal") {
    CHECK(roughness < variance / 50);
    CHECK(sinks > 5);
    CHECK(std::all_of(noise.cells.begin(), noise.cells.end(),
                      [](double value) { return std::abs(value) < 1; }));
  } else {
    CHECK(mean == Approx(kind == "uniform" ? 0.5 : 0).margin(0.02));
    CHECK(variance == Approx(kind == "uniform" ? 1.0 / 12 : 1).epsilon(0.03));
    // Neighbours are independent.
    CHECK(roughness == Approx(2 * variance).epsilon(0.03));
  }
}

TEST_CASE("generate refuses what it would otherwise ignore or guess", "[cli]") {
  const Folder folder;
  const Words generate{"generate", "-o", "out.h5", "--shape", "4"};
  const std::vector<std::pair<Words, std::string>> cases{
      {{}, "--expr or --noise"},
      {{"--expr", "noise"}, "--noise"},
      {{"--expr", "row", "--noise", "normal"}, "does not read"},
      {{"--expr", "row", "--seed", "1"}, "--seed needs"},
      {{"--expr", "rou + 1"}, "Did you mean 'row'"},
      {{"--expr", "a = 1; b = 2"}, "-o a=FILE"},
      {{"--expr", "# Two fields.\ra = 1\rb = 2"}, "-o a=FILE"},
      {{"--expr", "1", "-o", "shm://job/u"}, "cannot be an output"},
      {{"--expr", "1", "--cell-size", "0"}, "--cell-size"},
      {{"--expr", "1", "--dtype", "int7"}, "--dtype"}};
  for (const auto& [more, message] : cases)
    CHECK_THAT(folder.refusal(generate + more), Contains(message));
}

TEST_CASE("an interrupt stops a scan, and leaves nothing behind", "[cli]") {
  const Folder folder;
  const H5 creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(creation, 2, std::array<hsize_t, 2>{100, 100}.data());
  declare_dataset(folder / "in.h5", "grid", H5T_NATIVE_FLOAT, {1'000'000, 1'000'000}, creation);
  // Once one chunk is written, each of the rest must be looked for.
  write_corner(folder / "in.h5", "grid", Array::filled({1, 1}, 1));
  const Words words =
      GENERATE(Words{"plot", "in.h5", "-o", "out.png"}, Words{"diff", "in.h5", "in.h5"});
  const Exit exit =
      Process(folder.path(), Words{"timeout", "--foreground", "--preserve-status", "-k", "60", "-s",
                                   "INT", "0.5", chunkrun_binary()} +
                                 words)
          .wait();
  CHECK(exit.status == 128 + SIGINT);
  CHECK(folder.names() == Words{"in.h5"});
}

}  // namespace chunkrun::test::tools_grid_commands
