#include <chunkrun/io/input_dataset.hpp>
#include <chunkrun/io/output_file.hpp>
#include <cmath>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace chunkrun::test::io_hdf5 {
namespace {

Array counting(Shape shape) {
  Array array = Array::filled(shape, 0);
  for (std::size_t i = 0; i < array.cells.size(); ++i)
    array.cells[i] = static_cast<double>(i % 127);
  return array;
}

Array read_through_tiles(const InputDataset& input, ElementType type) {
  ChunkManager manager(on_test_device({.tile = Shape{7, 9}}));
  return read_all(manager.attach(input.source(type)));
}

std::string refusal_of(const fs::path& file, const std::string& dataset = {}) {
  return message_of([&] { const InputDataset input(file, dataset); });
}

}  // namespace

TEST_CASE("every integer and float type reads, in either byte order", "[io]") {
  const H5 odd_width(H5Tcopy(H5T_STD_I32BE));
  H5Tset_size(odd_width, 3);
  const std::vector<std::pair<hid_t, ElementType>> types{
      {H5T_STD_I8LE, ElementType::int8},          {H5T_STD_U8BE, ElementType::uint8},
      {H5T_STD_I16BE, ElementType::int16},        {H5T_STD_U16LE, ElementType::uint16},
      {H5T_STD_I32LE, ElementType::int32},        {H5T_STD_U32BE, ElementType::uint32},
      {H5T_STD_I64BE, ElementType::int64},        {H5T_STD_U64LE, ElementType::uint64},
      {H5T_IEEE_F32BE, ElementType::float32},     {H5T_IEEE_F64BE, ElementType::float64},
      {H5T_NATIVE_LDOUBLE, ElementType::float64}, {odd_width, ElementType::int32}};
  for (const auto& [file_type, type] : types) {
    const Scratch folder;
    Array array = counting({20, 30});
    if (H5Tget_class(file_type) == H5T_FLOAT || H5Tget_sign(file_type) == H5T_SGN_2)
      array.at(3, 4) = -100;
    write_dataset(folder / "in.h5", "grid", array, {.type = file_type});
    const InputDataset input(folder / "in.h5");
    CAPTURE(name_of(type));
    CHECK(input.stored_type() == type);
    CHECK(difference(read_all(*input.source(compute_type_for(type))), array) == "");
    CHECK(difference(read_all(*input.source(type)), array) == "");
  }
}

TEST_CASE("any chunks and any of libhdf5's filters read", "[io]") {
  const Shape chunk = GENERATE(Shape{1, 30}, Shape{20, 1}, Shape{8, 8}, Shape{20, 30});
  const std::vector<std::function<void(hid_t)>> filters{
      {},
      [](hid_t list) {
        H5Pset_shuffle(list);
        H5Pset_deflate(list, 4);
      },
      [](hid_t list) { H5Pset_fletcher32(list); },
      [](hid_t list) { H5Pset_scaleoffset(list, H5Z_SO_INT, H5Z_SO_INT_MINBITS_DEFAULT); },
      [](hid_t list) { H5Pset_nbit(list); }};
  for (const auto& filter : filters) {
    const Scratch folder;
    write_dataset(folder / "in.h5", "a/b c", counting({20, 30}),
                  {.type = H5T_STD_I16LE, .chunk = chunk, .configure = filter});
    const InputDataset input(folder / "in.h5");
    CHECK(input.dataset() == "/a/b c");
    CHECK(difference(read_through_tiles(input, ElementType::float32), counting({20, 30})) == "");
  }
}

TEST_CASE("unwritten chunks read as the fill value, and are known without reading", "[io]") {
  const Scratch folder;
  const H5 creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(creation, 2, std::array<hsize_t, 2>{10, 10}.data());
  const double fill = 7;
  H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &fill);
  declare_dataset(folder / "in.h5", "grid", H5T_STD_I16BE, {40, 50}, creation);
  write_corner(folder / "in.h5", "grid", counting({3, 12}));
  const Array expected = read_dataset(folder / "in.h5", "grid");
  const InputDataset input(folder / "in.h5");
  const auto source = input.source(ElementType::float32);
  CHECK(difference(read_all(*source), expected) == "");
  CHECK(source->is_uniform({0, 0, 40, 30}));
  CHECK_FALSE(source->is_uniform({0, 0, 31, 31}));
  CHECK(difference(read_through_tiles(input, ElementType::float32), expected) == "");
}

TEST_CASE("missing cells are found before the rest are unpacked", "[io]") {
  const Scratch folder;
  write_dataset(folder / "in.h5", "packed", {{1, 5}, {2000, -999, -998, 3001, 0}},
                {.type = H5T_STD_I16LE,
                 .attributes = {{"_FillValue", {-999}},
                                {"missing_value", {-998}},
                                {"valid_max", {3000}},
                                {"scale_factor", {0.25}},
                                {"add_offset", {1}}}});
  write_dataset(folder / "in.h5", "real", {{1, 2}, {-9999.9, 1}},
                {.attributes = {{"missing_value", {-9999.9}}}});
  const InputDataset packed(folder / "in.h5", "/packed");
  CHECK(packed.is_encoded());
  CHECK(difference(read_all(*packed.source(ElementType::float32)),
                   {{1, 5}, {501, NAN, NAN, NAN, 1}}) == "");
  CHECK_THROWS_AS(packed.source(ElementType::int16), UsageError);
  CHECK(difference(read_all(*InputDataset(folder / "in.h5", "real").source(ElementType::float64)),
                   {{1, 2}, {NAN, 1}}) == "");
}

TEST_CASE("what is not a grid is refused by name", "[io]") {
  const Scratch folder;
  const fs::path file = folder / "in.h5";
  write_dataset(file, "group/height", counting({2, 2}));
  write_dataset(file, "depth", counting({2, 2}));
  declare_dataset(file, "names", H5T_C_S1, {2, 2});
  declare_dataset(file, "line", H5T_IEEE_F32LE, {5});
  declare_dataset(file, "empty", H5T_IEEE_F32LE, {0, 5});
  H5Lcreate_soft("/nowhere", H5(H5Fopen(file.c_str(), H5F_ACC_RDWR, H5P_DEFAULT)), "dangling",
                 H5P_DEFAULT, H5P_DEFAULT);
  CHECK_THAT(refusal_of(file),
             Contains("several grids") && Contains("'/group/height'") && !Contains("names"));
  CHECK_THAT(refusal_of(file, "/detph"),
             Contains("no dataset '/detph'") && Contains("Did you mean '/depth'?"));
  CHECK_THAT(refusal_of(file, "/no/such/group"), Contains("no dataset"));
  CHECK_THAT(refusal_of(file, "/group"), Contains("is a group"));
  CHECK_THAT(refusal_of(file, "/names"), Contains("strings"));
  CHECK_THAT(refusal_of(file, "/line"), Contains("shape (5)"));
  CHECK_THAT(refusal_of(file, "/empty"), Contains("shape (0, 5)"));
  CHECK_THAT(refusal_of(file, "/dangling"), Contains("link"));
  CHECK_THAT(refusal_of(folder.path()), Contains("folder"));
  fs::resize_file(file, fs::file_size(file) - 1);
  CHECK_THAT(refusal_of(file), Contains("incomplete"));
}

TEST_CASE("a filter that libhdf5 lacks is named", "[io]") {
  const Scratch folder;
  const auto add_filter = [](hid_t list) {
    H5Pset_filter(list, 32999, H5Z_FLAG_OPTIONAL, 0, nullptr);
  };
  write_dataset(folder / "in.h5", "grid", counting({4, 4}),
                {.chunk = Shape{2, 2}, .configure = add_filter});
  CHECK_THAT(refusal_of(folder / "in.h5"), Contains("32999") && Contains("HDF5_PLUGIN_PATH"));
}

TEST_CASE("a virtual dataset reads its sources, and is refused without one", "[io]") {
  const Scratch folder;
  write_dataset(folder / "part.h5", "grid", counting({4, 4}));
  const std::vector<hsize_t> sides{4, 4};
  const H5 space(H5Screate_simple(2, sides.data(), nullptr));
  const H5 creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_virtual(creation, space, "part.h5", "grid", space);
  declare_dataset(folder / "whole.h5", "grid", H5T_IEEE_F32LE, sides, creation);
  CHECK(difference(read_all(*InputDataset(folder / "whole.h5").source(ElementType::float32)),
                   counting({4, 4})) == "");
  CHECK(InputDataset(folder / "whole.h5").files().back() == folder / "part.h5");
  const H5 outer(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_virtual(outer, space, "whole.h5", "grid", space);
  declare_dataset(folder / "outer.h5", "grid", H5T_IEEE_F32LE, sides, outer);
  fs::remove(folder / "part.h5");
  CHECK_THAT(refusal_of(folder / "whole.h5"), Contains("'part.h5' is missing"));
  CHECK_THAT(refusal_of(folder / "outer.h5"), Contains("'part.h5' is missing"));
  write_dataset(folder / "part.h5", "other", counting({4, 4}));
  CHECK_THAT(refusal_of(folder / "outer.h5"), Contains("has no dataset 'grid'"));
}

TEST_CASE("an output is chunked and versioned, and appears only when it is committed", "[io]") {
  const Scratch folder;
  const Array array = Array::random(GENERATE(Shape{1, 1}, Shape{601, 1031}), 1);
  ChunkManager manager;
  OutputFile output(folder / "out.h5", IfExists::refuse);
  manager.attach(source_of(array)).write_to(output.add("/a/höhe")->slice()).get();
  manager.create({2, 3}, ElementType::int16).write_to(output.add("zeros")->slice()).get();
  CHECK_FALSE(fs::exists(folder / "out.h5"));
  output.commit();

  CHECK(folder.names() == std::vector<std::string>{"out.h5"});
  CHECK(difference(read_dataset(folder / "out.h5", "/a/höhe"), array) == "");
  CHECK(read_dataset(folder / "out.h5", "/zeros").cells == std::vector<double>(6));
  CHECK(dataset_has_type(folder / "out.h5", "/zeros", H5T_NATIVE_INT16));
  const H5 file(H5Fopen((folder / "out.h5").c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  CHECK(H5Pget_layout(H5(H5Dget_create_plist(H5(H5Dopen2(file, "/a/höhe", H5P_DEFAULT))))) ==
        H5D_CHUNKED);
  int format = 0;
  H5Aread(H5(H5Aopen(file, "chunkrun_format", H5P_DEFAULT)), H5T_NATIVE_INT, &format);
  CHECK(format == 1);
}

TEST_CASE("an output with clashing or unwritten datasets is not committed", "[io]") {
  const Scratch folder;
  {
    OutputFile output(folder / "out.h5", IfExists::refuse);
    output.add("/a/b")->slice()->begin({4, 4}, ElementType::float32, {4, 4});
    for (const char* clash : {"/", "a//b/", "/a", "/a/b/c"})
      CHECK_THROWS_AS(output.add(clash), UsageError);
    CHECK_THAT(message_of<IoError>([&] { output.commit(); }), Contains("incomplete"));
  }
  CHECK(folder.names().empty());
}

}  // namespace chunkrun::test::io_hdf5
