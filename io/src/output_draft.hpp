#pragma once

#include <chunkrun/io/atomic_file.hpp>
#include <optional>
#include <span>

#include "hdf5_api.hpp"
#include "write_back.hpp"

namespace chunkrun {

/// An output's HDF5 file under its hidden name. It is created when it is first needed.
class OutputDraft {
 public:
  OutputDraft(const std::filesystem::path& target, IfExists if_exists)
      : atomic_(target, if_exists) {}

  const std::filesystem::path& target() const { return atomic_.target(); }

  /// Runs `work`, and turns an hdf5::Failure into an IoError. After one failure the draft cannot
  /// be trusted, so every later call fails too.
  template <class Work>
  void guarded(Work work) {
    try {
      return work();
    } catch (const hdf5::Failure& failure) {
      fail(failure.what());
    } catch (const hdf5::ReadError& error) {
      fail(error.cause());
    }
  }

  /// The same under the HDF5 lock, which the members below need.
  template <class Work>
  void locked(Work work) {
    const hdf5::Lock lock;
    if (!failure_.empty()) fail(failure_);
    guarded(work);
  }

  hid_t root();

  /// A list for create_dataset() that holds what NetCDF needs. `chunk` is empty for none.
  static hdf5::Id dataset_creation_list(std::span<const hsize_t> chunk);

  /// Makes groups as needed. `path` starts with a slash.
  hdf5::Id create_dataset(const std::string& path, ElementType type, std::span<const hsize_t> sides,
                          std::optional<std::size_t> unlimited_axis, const hdf5::Id& creation);

  void write_chunk(const hdf5::Id& dataset, std::span<const hsize_t> start,
                   std::span<const std::byte> bytes);

  void close();

  /// Needs no lock.
  void commit() { atomic_.commit(); }

 private:
  [[noreturn]] void fail(const std::string& cause);

  AtomicFile atomic_;
  std::optional<WriteBack> write_back_;
  hdf5::Id id_;
  bool is_closed_ = false;
  std::string failure_;
};

}  // namespace chunkrun
