#include "libhdf5/hdf5_open.hpp"

#include <fmt/format.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/file_unavailable.hpp>

#include "files/file_signature.hpp"
#include "libhdf5/hdf5_addresses.hpp"

namespace chunkrun::hdf5 {
namespace {

namespace fs = std::filesystem;

std::string_view remedy_for(std::string_view cause) {
  const auto mentions = [&](std::string_view words) {
    return cause.find(words) != std::string_view::npos;
  };
  if (mentions("h5clear"))
    return " If no program is writing it now, clear the flag with 'h5clear -s'.";
  if (mentions("truncated")) return " The file is incomplete, so copy or make it again.";
  if (mentions("temporarily unavailable"))
    return " Another program has it open for writing. Close it there first.";
  return "";
}

}  // namespace

Id open_file(const fs::path& path) {
  const std::string signature = signature_of(path);
  if (H5Fis_hdf5(path.c_str()) == 0) refuse_format(path, signature);
  try {
    const Id access = telling_access_list();
    // The sieve would read 64 KiB for each row of a tile.
    check(H5Pset_sieve_buf_size(access.get(), 0));
    try {
      return Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access.get()));
    } catch (const Failure& failure) {
      if (failure.is_of_lock() && failure.system_error() != EWOULDBLOCK) {
        // No writer holds the lock, so the file system has none, as on some clusters.
        check(H5Pset_file_locking(access.get(), false, true));
      } else if (failure.is_of_lock() || failure.system_error() == 0) {
        // If this process is the writer, libhdf5 shares its open file through the plain driver.
        check(H5Pset_fapl_sec2(access.get()));
      } else {
        throw;
      }
    }
    return Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access.get()));
  } catch (const Failure& failure) {
    const std::string message = fmt::format("cannot open {}: {}.{}", quote(path.string()),
                                            failure.what(), remedy_for(failure.what()));
    if (failure.system_error() != 0) throw FileUnavailable(message);
    throw UsageError(message);
  }
}

std::filesystem::path file_name_of(hid_t object) {
  return text_from([&](char* text, std::size_t size) { return H5Fget_name(object, text, size); });
}

Sides sides_of(hid_t dataset) {
  return sides_of_space(Id(H5Dget_space(dataset)).get());
}

Sides sides_of_space(hid_t space) {
  std::array<hsize_t, H5S_MAX_RANK> sides{};
  const int rank = check(H5Sget_simple_extent_dims(space, sides.data(), nullptr));
  return {sides.begin(), sides.begin() + rank};
}

std::optional<ElementType> element_type_of(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  // h5py stores booleans as an enum.
  if (kind == H5T_ENUM) return element_type_of(Id(H5Tget_super(type)).get());
  const std::size_t size = H5Tget_size(type);
  if (kind == H5T_FLOAT) {
    // Other 16-bit floats, such as bfloat16, have a wider range than float16.
    if (size == 2 && H5Tget_ebias(type) == 15) return ElementType::float16;
    return size <= 4 ? ElementType::float32 : ElementType::float64;
  }
  if (kind != H5T_INTEGER) return std::nullopt;
  const bool is_signed = H5Tget_sign(type) != H5T_SGN_NONE;
  if (size == 1) return is_signed ? ElementType::int8 : ElementType::uint8;
  if (size == 2) return is_signed ? ElementType::int16 : ElementType::uint16;
  if (size <= 4) return is_signed ? ElementType::int32 : ElementType::uint32;
  return is_signed ? ElementType::int64 : ElementType::uint64;
}

}  // namespace chunkrun::hdf5
