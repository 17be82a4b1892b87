#include "support/files.hpp"

#include <png.h>

#include <algorithm>
#include <chunkrun/io/series_reader.hpp>
#include <cstdlib>
#include <fstream>

namespace chunkrun::test {
namespace {

void must(bool succeeded, const char* what) {
  if (!succeeded) throw std::runtime_error(std::string("the test could not ") + what);
}

hid_t open_or_create(const fs::path& file) {
  return fs::exists(file) ? H5Fopen(file.c_str(), H5F_ACC_RDWR, H5P_DEFAULT)
                          : H5Fcreate(file.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
}

std::vector<hsize_t> sides_of(Shape shape) {
  return {static_cast<hsize_t>(shape.rows), static_cast<hsize_t>(shape.cols)};
}

void move_corner(const fs::path& file, const std::string& dataset, Shape shape,
                 const std::function<herr_t(hid_t, hid_t, hid_t)>& move) {
  const H5 id(H5Dopen2(H5(open_or_create(file)), dataset.c_str(), H5P_DEFAULT));
  const H5 space(H5Dget_space(id));
  const std::vector<hsize_t> count = sides_of(shape);
  std::array<hsize_t, 2> start{};
  H5Sget_simple_extent_dims(space, start.data(), nullptr);
  start = {start[0] - count[0], start[1] - count[1]};
  H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
  must(move(id, H5(H5Screate_simple(2, count.data(), nullptr)), space) >= 0, "move a corner");
}

}  // namespace

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "chunkrun-test-XXXXXX";
  must(mkdtemp(pattern.data()) != nullptr, "make a folder");
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<std::string> Scratch::names() const {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_))
    names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void write_file(const fs::path& path, std::string_view contents) {
  std::ofstream(path, std::ios::binary) << contents;
}

std::optional<fs::path> real_data_folder() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only main() sets any.
  const char* folder = std::getenv("CHUNKRUN_TEST_DATA");
  if (folder == nullptr || *folder == '\0') return std::nullopt;
  return fs::absolute(folder);
}

H5::H5(hid_t id) : id_(id) {
  must(id >= 0, "get an HDF5 object");
}

void declare_dataset(const fs::path& file, const std::string& dataset, hid_t type,
                     const std::vector<hsize_t>& sides, hid_t creation) {
  const H5 links(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(links, 1);
  const H5 space(H5Screate_simple(static_cast<int>(sides.size()), sides.data(), nullptr));
  const H5 created(H5Dcreate2(H5(open_or_create(file)), dataset.c_str(), type, space, links,
                              creation, H5P_DEFAULT));
}

void write_dataset(const fs::path& file, const std::string& dataset, const Array& array,
                   const DatasetLayout& layout) {
  const H5 creation(H5Pcreate(H5P_DATASET_CREATE));
  if (layout.chunk) H5Pset_chunk(creation, 2, sides_of(*layout.chunk).data());
  if (layout.configure) layout.configure(creation);
  declare_dataset(file, dataset, layout.type, sides_of(array.shape), creation);
  const H5 id(H5Dopen2(H5(open_or_create(file)), dataset.c_str(), H5P_DEFAULT));
  must(H5Dwrite(id, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.cells.data()) >= 0,
       "write a dataset");
  for (const auto& [name, values] : layout.attributes) {
    const hsize_t count = values.size();
    const H5 attribute(H5Acreate2(id, name.c_str(), H5T_IEEE_F64LE,
                                  H5(H5Screate_simple(1, &count, nullptr)), H5P_DEFAULT,
                                  H5P_DEFAULT));
    must(H5Awrite(attribute, H5T_NATIVE_DOUBLE, values.data()) >= 0, "write an attribute");
  }
}

Array read_dataset(const fs::path& file, const std::string& dataset) {
  const H5 id(H5Dopen2(H5(H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)), dataset.c_str(),
                       H5P_DEFAULT));
  std::array<hsize_t, H5S_MAX_RANK> sides{};
  must(H5Sget_simple_extent_dims(H5(H5Dget_space(id)), sides.data(), nullptr) == 2,
       "find two dimensions");
  Array array =
      Array::filled({static_cast<std::int64_t>(sides[0]), static_cast<std::int64_t>(sides[1])}, 0);
  must(H5Dread(id, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.cells.data()) >= 0,
       "read a dataset");
  return array;
}

void write_corner(const fs::path& file, const std::string& dataset, const Array& array) {
  move_corner(file, dataset, array.shape, [&](hid_t id, hid_t memory, hid_t space) {
    return H5Dwrite(id, H5T_NATIVE_DOUBLE, memory, space, H5P_DEFAULT, array.cells.data());
  });
}

Array read_corner(const fs::path& file, const std::string& dataset, Shape shape) {
  Array array = Array::filled(shape, 0);
  move_corner(file, dataset, shape, [&](hid_t id, hid_t memory, hid_t space) {
    return H5Dread(id, H5T_NATIVE_DOUBLE, memory, space, H5P_DEFAULT, array.cells.data());
  });
  return array;
}

bool dataset_has_type(const fs::path& file, const std::string& dataset, hid_t type) {
  const H5 id(H5Dopen2(H5(H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)), dataset.c_str(),
                       H5P_DEFAULT));
  return H5Tequal(H5(H5Dget_type(id)), type) > 0;
}

int Picture::brightness(std::int64_t y, std::int64_t x) const {
  const auto& [red, green, blue] = pixels.at(static_cast<std::size_t>(y * size.cols + x));
  return 2 * red + 7 * green + blue;
}

Picture read_png(const fs::path& path) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  must(png_image_begin_read_from_file(&image, path.c_str()) != 0, "open a PNG");
  image.format = PNG_FORMAT_RGB;
  Picture picture{{image.height, image.width}, {}};
  picture.pixels.resize(static_cast<std::size_t>(picture.size.cells()));
  must(png_image_finish_read(&image, nullptr, picture.pixels.data(), 0, nullptr) != 0,
       "read a PNG");
  return picture;
}

Array read_flat(const fs::path& file, const std::string& dataset) {
  const H5 id(H5Dopen2(H5(H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)), dataset.c_str(),
                       H5P_DEFAULT));
  const H5 space(H5Dget_space(id));
  std::array<hsize_t, H5S_MAX_RANK> sides{};
  const auto cols = static_cast<std::int64_t>(
      sides.at(H5Sget_simple_extent_dims(space, sides.data(), nullptr) - 1));
  Array array = Array::filled({H5Sget_simple_extent_npoints(space) / cols, cols}, 0);
  if (H5Dread(id, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.cells.data()) < 0)
    throw std::runtime_error("cannot read " + dataset);
  return array;
}

std::vector<double> read_series(const fs::path& file, const std::string& dataset,
                                const Slice& slice) {
  SeriesReader reader({{file, dataset, slice}}, mebibyte, once_each(nullptr));
  std::vector<double> values;
  values.reserve(static_cast<std::size_t>(reader.length(0)));
  for (std::int64_t step = 0; step < reader.length(0); ++step)
    values.push_back(reader.value(0, step));
  return values;
}

}  // namespace chunkrun::test
