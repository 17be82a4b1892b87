#pragma once

#include <chunkrun/io/atomic_file.hpp>
#include <optional>
#include <span>

#include "dataset/output_target.hpp"
#include "files/bulk_writer.hpp"
#include "libhdf5/hdf5_addresses.hpp"

namespace chunkrun {

/// An output's HDF5 file under its hidden name. It is created when it is first needed.
class OutputDraft {
 public:
  /// An open file costs libhdf5 half a MiB. So one of very many `rests`: it is closed between
  /// writes.
  OutputDraft(const std::filesystem::path& target, IfExists if_exists, bool rests)
      : atomic_(target, if_exists), rests_(rests) {}

  const std::filesystem::path& target() const { return atomic_.target(); }
  const std::filesystem::path& draft_path() const { return atomic_.draft_path(); }

  /// Runs `work` under the HDF5 lock, which the members below need, and turns an hdf5::Failure into
  /// an IoError. After one failure the draft cannot be trusted, so every later call fails too.
  template <class Work>
  void locked(Work work) {
    const hdf5::Lock lock;
    if (!failure_.empty()) fail(failure_);
    try {
      work();
    } catch (const hdf5::Failure& failure) {
      fail(failure.what());
    } catch (const hdf5::ReadError& error) {
      fail(error.cause());
    }
  }

  hid_t root();

  /// A list for create_dataset_in() that holds what NetCDF needs. `chunk` is empty for none.
  static hdf5::Id dataset_creation_list(std::span<const hsize_t> chunk);

  /// The same with the chunks, filters and background of an array.
  static hdf5::Id creation_list_for(const ArrayLayout& layout);

  /// Makes groups as needed. `path` starts with a slash.
  static hdf5::Id create_dataset_in(hid_t file, const std::string& path, const hdf5::Id& type,
                                    std::span<const hsize_t> sides,
                                    std::optional<std::size_t> unlimited_axis,
                                    const hdf5::Id& creation);

  /// Writes a chunk, or else returns the place that the caller must pass to write_at().
  std::optional<hdf5::Extent> enter_chunk(const hdf5::Id& dataset, std::span<const hsize_t> start,
                                          std::span<const std::byte> bytes);

  /// Closes the dataset and the file, if this draft rests. root() opens the file again.
  void rest(hdf5::Id& dataset);
  void stop_resting() { rests_ = false; }

  void close();

  /// These two need no lock.
  void write_at(hdf5::Extent place, std::span<const std::byte> bytes);
  void commit() { atomic_.commit(); }

 private:
  [[noreturn]] void fail(const std::string& cause);

  AtomicFile atomic_;
  std::optional<BulkWriter> bulk_;
  hdf5::Id id_;
  bool rests_;
  bool is_created_ = false;
  bool is_closed_ = false;
  std::string failure_;
};

}  // namespace chunkrun
