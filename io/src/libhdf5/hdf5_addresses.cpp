#include "libhdf5/hdf5_addresses.hpp"

#include <fcntl.h>

namespace chunkrun::hdf5 {
namespace {

// libhdf5 has one table of drivers for the whole process, and the Lock guards this along with it.
struct Driver {
  hid_t id = H5I_INVALID_HID;
  H5FD_class_t plain{};
  // A transfer whose buffer is this is only noted here.
  Extent asked;
};

Driver& driver() {
  static Driver only;
  return only;
}

template <auto call, class Buffer>
herr_t note_or_transfer(H5FD_t* file, H5FD_mem_t kind, hid_t list, haddr_t address,
                        std::size_t size, Buffer* buffer) {
  Driver& own = driver();
  if (buffer != &own.asked) return (own.plain.*call)(file, kind, list, address, size, buffer);
  own.asked = {static_cast<std::int64_t>(address), static_cast<std::int64_t>(size)};
  return 0;
}

hid_t driver_id() {
  Driver& own = driver();
  if (H5Iget_type(own.id) == H5I_VFL) return own.id;
  const Id access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_sec2(access.get()));
  // Only an open file shows its driver's functions.
  H5FD_t* const sample = H5FDopen("/dev/null", H5F_ACC_RDONLY, access.get(), HADDR_UNDEF);
  if (sample == nullptr) throw_failure();
  own.plain = *sample->cls;
  check(H5FDclose(sample));
  H5FD_class_t telling = own.plain;
  telling.name = "chunkrun";
#if H5_VERSION_GE(1, 13, 0)
  telling.value = H5_VFD_MAX;
#endif
  telling.terminate = nullptr;
  telling.read = note_or_transfer<&H5FD_class_t::read, void>;
  telling.write = note_or_transfer<&H5FD_class_t::write, const void>;
  return own.id = check(H5FDregister(&telling));
}

hid_t driver_of(hid_t object) {
  return H5Pget_driver(Id(H5Fget_access_plist(Id(H5Iget_file_id(object)).get())).get());
}

Extent noted(std::size_t size) {
  const Extent extent = std::exchange(driver().asked, {});
  if (extent.size != static_cast<std::int64_t>(size)) throw Failure("a chunk has no address");
  return extent;
}

}  // namespace

Id telling_access_list() {
  Id access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_driver(access.get(), driver_id(), nullptr));
  return access;
}

bool tells_addresses(hid_t object) {
  return driver_of(object) == driver_id();
}

Extent find_chunk(hid_t dataset, const hsize_t* origin, std::size_t size, std::uint32_t& skipped) {
  try {
    skipped =
        read_raw_chunk(dataset, origin, {reinterpret_cast<std::byte*>(&driver().asked), size});
  } catch (const Failure& failure) {
    if (std::string_view(failure.what()).find("overflow") == std::string_view::npos) throw;
    throw Failure("its address or size lies past the end of the file");
  }
  return noted(size);
}

Extent place_chunk(hid_t dataset, const hsize_t* origin, std::size_t size) {
  check(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, origin, size, &driver().asked));
  return noted(size);
}

Descriptor descriptor_of(hid_t object) {
  if (!tells_addresses(object) && driver_of(object) != H5FD_SEC2) return Descriptor();
  void* handle = nullptr;
  check(H5Fget_vfd_handle(Id(H5Iget_file_id(object)).get(), H5P_DEFAULT, &handle));
  Descriptor copy(fcntl(*static_cast<int*>(handle), F_DUPFD_CLOEXEC, 0));
  if (copy.get() < 0) throw IoError("cannot open a file: " + describe_errno(errno) + ".");
  return copy;
}

}  // namespace chunkrun::hdf5
