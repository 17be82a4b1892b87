#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <memory>
#include <string>

namespace chunkrun {

/// Stored in each output as the root's attribute `chunkrun_format`.
inline constexpr int hdf5_output_format = 1;

/// A new HDF5 file of chunked datasets, which appears only when it is committed. Thread-safe.
class Hdf5Output {
 public:
  /// Throws UsageError if the file could not be written.
  Hdf5Output(const std::filesystem::path& file, IfExists if_exists);

  /// Where the file will be, with symbolic links followed.
  const std::filesystem::path& target() const;

  /// A sink that writes the dataset at that path. Groups are made as needed.
  /// Throws UsageError if the path is not valid or clashes with an earlier one.
  std::shared_ptr<TileSink> add(const std::string& dataset);

  /// Closes the draft once every sink has been given its grid. Throws IoError.
  void finish();

  /// Finishes the file if need be, and gives it its name. Throws IoError.
  void commit();

 private:
  class File;
  class Sink;

  std::shared_ptr<File> file_;
};

}  // namespace chunkrun
