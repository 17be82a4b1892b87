#pragma once

#include <hdf5.h>

#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/geometry.hpp>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

/// A thin layer over libhdf5, so that callers never see a negative return code.
namespace chunkrun::hdf5 {

/// Hold one round every HDF5 call, since many builds of libhdf5 are not thread-safe. It also keeps
/// the library from printing its error stack. Locks may nest.
class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  std::lock_guard<std::recursive_mutex> guard_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// A failed call. The message is the innermost cause, for the caller to put in context.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& cause, int system_error = 0, bool is_of_lock = false)
      : std::runtime_error(cause), system_error_(system_error), is_of_lock_(is_of_lock) {}

  /// The errno behind it, or 0.
  int system_error() const { return system_error_; }
  /// Whether what failed was taking the file's lock.
  bool is_of_lock() const { return is_of_lock_; }

 private:
  int system_error_;
  bool is_of_lock_;
};

/// The system failed a read. This is no Failure, so that it never passes for something's absence.
class ReadError : public IoError {
 public:
  ReadError(const std::string& message, std::string cause)
      : IoError(message), cause_(std::move(cause)) {}

  const std::string& cause() const { return cause_; }

 private:
  std::string cause_;
};

/// Throws ReadError if that is why the last call failed.
void throw_if_unreadable();

/// Throws ReadError or Failure for the last call.
[[noreturn]] void throw_failure();

/// For a call whose failure means only that something is absent. Throws ReadError.
template <class Result>
Result probe(Result result) {
  if (result < 0) throw_if_unreadable();
  return result;
}

template <class Result>
Result check(Result result) {
  if (result < 0) throw_failure();
  return result;
}

/// Owns an identifier of any kind.
class Id {
 public:
  Id() = default;
  /// Throws Failure if `id` is an error.
  explicit Id(hid_t id) : id_(check(id)) {}
  Id(Id&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Id& operator=(Id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Id();

  hid_t get() const { return id_; }
  explicit operator bool() const { return id_ >= 0; }

  /// Closes it now, throwing Failure if what it had cached could not be written.
  void close();

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// The HDF5 type of cells in memory.
Id memory_type(ElementType type);

/// Reads a chunk as it is stored, which must take exactly `bytes`. Returns a set bit for each
/// filter that was not applied.
std::uint32_t read_raw_chunk(hid_t dataset, const hsize_t* origin, std::span<std::byte> bytes);

}  // namespace chunkrun::hdf5
