#pragma once

#include <hdf5.h>

#include <chunkrun/core/slice.hpp>
#include <filesystem>
#include <functional>
#include <optional>

#include "support/grids.hpp"

namespace chunkrun::test {

namespace fs = std::filesystem;

/// A new folder, which goes with all that is in it.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const fs::path& path() const { return path_; }
  fs::path operator/(const std::string& name) const { return path_ / name; }
  /// Sorted, with hidden files too.
  std::vector<std::string> names() const;

 private:
  fs::path path_;
};

std::string read_file(const fs::path& path);
void write_file(const fs::path& path, std::string_view contents);

/// Where CHUNKRUN_TEST_DATA points, if it is set.
std::optional<fs::path> real_data_folder();

/// Closes an HDF5 identifier. The tests use libhdf5 directly, and not the product's layer over it.
class H5 {
 public:
  explicit H5(hid_t id);
  ~H5() { H5Idec_ref(id_); }
  H5(const H5&) = delete;
  H5& operator=(const H5&) = delete;

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

struct DatasetLayout {
  hid_t type = H5T_IEEE_F32LE;
  std::optional<Shape> chunk;
  /// May add filters to the creation list.
  std::function<void(hid_t)> configure;
  std::map<std::string, std::vector<double>> attributes;
};

/// Adds a dataset to the file, which is made if need be.
void write_dataset(const fs::path& file, const std::string& dataset, const Array& array,
                   const DatasetLayout& layout = {});
/// Adds a dataset of any type and sides, with nothing written to it.
void declare_dataset(const fs::path& file, const std::string& dataset, hid_t type,
                     const std::vector<hsize_t>& sides, hid_t creation = H5P_DEFAULT);
Array read_dataset(const fs::path& file, const std::string& dataset);
/// The last axis is the columns, and all the others are the rows.
Array read_flat(const fs::path& file, const std::string& dataset);
/// By the product's own reader.
std::vector<double> read_series(const fs::path& file, const std::string& dataset,
                                const Slice& slice = {});

/// These two take the cells at the last rows and columns.
void write_corner(const fs::path& file, const std::string& dataset, const Array& array);
Array read_corner(const fs::path& file, const std::string& dataset, Shape shape);
bool dataset_has_type(const fs::path& file, const std::string& dataset, hid_t type);

struct Picture {
  Shape size;
  std::vector<std::array<std::uint8_t, 3>> pixels;

  int brightness(std::int64_t y, std::int64_t x) const;
};

Picture read_png(const fs::path& path);

}  // namespace chunkrun::test
