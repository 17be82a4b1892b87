#pragma once

#include <chunkrun/core/descriptor.hpp>

#include "libhdf5/hdf5_api.hpp"

/// Has libhdf5 say where a chunk lies, so that its bytes can move outside the lock. Its own calls
/// for that search all the chunks. So files are opened through a copy of its plain driver, which
/// notes the place of one read or write instead of making it. The caller holds a Lock.
namespace chunkrun::hdf5 {

/// Bytes of a file, counted from its very start.
struct Extent {
  std::int64_t offset = 0;
  std::int64_t size = 0;
};

/// A list of access properties with that driver.
Id telling_access_list();
/// Whether an object's file was opened with one.
bool tells_addresses(hid_t object);

/// Where a written chunk of that stored size lies. `skipped` gets a set bit for each filter that
/// was not applied.
Extent find_chunk(hid_t dataset, const hsize_t* origin, std::size_t size, std::uint32_t& skipped);
/// Enters a chunk in the dataset's index, and returns where the caller must write it.
Extent place_chunk(hid_t dataset, const hsize_t* origin, std::size_t size);

/// A new descriptor for an object's file, or -1 if that is not an ordinary one. Throws IoError.
Descriptor descriptor_of(hid_t object);

}  // namespace chunkrun::hdf5
