#include "libhdf5/hdf5_api.hpp"

#include <fmt/format.h>

#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun::hdf5 {
namespace {

// libhdf5's state belongs to the whole process, so its lock must too.
std::recursive_mutex& library_mutex() {
  static std::recursive_mutex mutex;
  // At exit, the library would crash in closing a file again after a failed write.
  [[maybe_unused]] static const herr_t first_call = H5dont_atexit();
  return mutex;
}

// Empty if the stack is.
std::string innermost_cause() {
  std::string cause;
  const auto take = [](unsigned depth, const H5E_error2_t* error, void* result) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(result) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take, &cause);
  return cause;
}

// The file drivers bury the system's own words in a list of their variables.
std::string readable(std::string_view description) {
  constexpr std::string_view opening = "error message = '";
  if (const std::size_t start = description.rfind(opening); start != std::string_view::npos) {
    description.remove_prefix(start + opening.size());
    description = description.substr(0, description.find('\''));
  }
  return printable(description);
}

std::string_view file_named_in(std::string_view description) {
  constexpr std::string_view opening = "filename = '";
  description = description.substr(0, description.rfind("', file descriptor = "));
  const std::size_t start = description.find(opening);
  return start == std::string_view::npos ? "" : description.substr(start + opening.size());
}

int errno_named_in(std::string_view description) {
  constexpr std::string_view opening = "errno = ";
  const std::size_t start = description.rfind(opening);
  if (start == std::string_view::npos) return 0;
  return static_cast<int>(
      parse_integer(split(description.substr(start + opening.size()), ',').front()).value_or(0));
}

Id half_type() {
  Id type(H5Tcopy(H5T_NATIVE_FLOAT));
  check(H5Tset_fields(type.get(), 15, 10, 5, 0, 10));
  check(H5Tset_size(type.get(), 2));
  check(H5Tset_ebias(type.get(), 15));
  return type;
}

}  // namespace

Lock::Lock() : guard_(library_mutex()) {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Lock::~Lock() {
  // A thread that ended with errors on its stack would leak them.
  H5Eclear2(H5E_DEFAULT);
  H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
}

void throw_if_unreadable() {
  const std::string description = innermost_cause();
  if (!description.starts_with("file read failed")) return;
  H5Eclear2(H5E_DEFAULT);
  const std::string cause = readable(description);
  throw ReadError(fmt::format("cannot read {}: {}.", quote(file_named_in(description)), cause),
                  cause);
}

void throw_failure() {
  throw_if_unreadable();
  const std::string description = innermost_cause();
  H5Eclear2(H5E_DEFAULT);
  if (description.empty()) throw Failure("libhdf5 gave no reason");
  const int code = errno_named_in(description);
  throw Failure(code == EMFILE ? describe_errno(code) : readable(description), code,
                description.starts_with("unable to lock"));
}

Id::~Id() {
  if (id_ < 0) return;
  const Lock lock;
  H5Idec_ref(id_);
}

void Id::close() {
  // An identifier whose closing failed still looks valid, but closing it again crashes.
  if (id_ >= 0) check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)));
}

Id memory_type(ElementType type) {
  switch (type) {
    case ElementType::int8: return Id(H5Tcopy(H5T_NATIVE_INT8));
    case ElementType::uint8: return Id(H5Tcopy(H5T_NATIVE_UINT8));
    case ElementType::int16: return Id(H5Tcopy(H5T_NATIVE_INT16));
    case ElementType::uint16: return Id(H5Tcopy(H5T_NATIVE_UINT16));
    case ElementType::int32: return Id(H5Tcopy(H5T_NATIVE_INT32));
    case ElementType::uint32: return Id(H5Tcopy(H5T_NATIVE_UINT32));
    case ElementType::int64: return Id(H5Tcopy(H5T_NATIVE_INT64));
    case ElementType::uint64: return Id(H5Tcopy(H5T_NATIVE_UINT64));
    case ElementType::float16: return half_type();
    case ElementType::float32: return Id(H5Tcopy(H5T_NATIVE_FLOAT));
    default: return Id(H5Tcopy(H5T_NATIVE_DOUBLE));
  }
}

std::uint32_t read_raw_chunk(hid_t dataset, const hsize_t* origin, std::span<std::byte> bytes) {
  std::uint32_t skipped = 0;
#if H5_VERS_MAJOR >= 2
  std::size_t room = bytes.size();
  check(H5Dread_chunk2(dataset, H5P_DEFAULT, origin, &skipped, bytes.data(), &room));
#else
  check(H5Dread_chunk(dataset, H5P_DEFAULT, origin, &skipped, bytes.data()));
#endif
  return skipped;
}

}  // namespace chunkrun::hdf5
