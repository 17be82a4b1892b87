#include "hdf5/output_draft.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <vector>

#include "libhdf5/hdf5_filters.hpp"

namespace chunkrun {
namespace {

using hdf5::check;
using hdf5::Id;

// NetCDF's library can append only to files that track the order in which things were made. That
// also selects the kind of header that holds attributes of over 64 KiB.
Id ordered_creation_list(hid_t list_class) {
  Id list(H5Pcreate(list_class));
  constexpr unsigned order = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
  check(H5Pset_attr_creation_order(list.get(), order));
  if (list_class != H5P_DATASET_CREATE) check(H5Pset_link_creation_order(list.get(), order));
  return list;
}

}  // namespace

hid_t OutputDraft::root() {
  if (is_closed_) throw hdf5::Failure("it is already finished");
  if (!id_) {
    const Id access = hdf5::telling_access_list();
    // Whole uncompressed chunks then start on pages, at next to no cost in space.
    check(H5Pset_alignment(access.get(), 256 * kibibyte, BulkWriter::page));
    // No one else knows the draft's name, and some cluster file systems have no locks.
    check(H5Pset_file_locking(access.get(), false, true));
    const char* name = atomic_.draft().c_str();
    id_ = Id(is_created_ ? H5Fopen(name, H5F_ACC_RDWR, access.get())
                         : H5Fcreate(name, H5F_ACC_TRUNC,
                                     ordered_creation_list(H5P_FILE_CREATE).get(), access.get()));
    is_created_ = true;
    if (!rests_) bulk_.emplace(hdf5::descriptor_of(id_.get()), atomic_.draft());
  }
  return id_.get();
}

Id OutputDraft::dataset_creation_list(std::span<const hsize_t> chunk) {
  Id list = ordered_creation_list(H5P_DATASET_CREATE);
  if (!chunk.empty()) check(H5Pset_chunk(list.get(), static_cast<int>(chunk.size()), chunk.data()));
  return list;
}

Id OutputDraft::creation_list_for(const ArrayLayout& layout) {
  using Codec = Compression::Codec;
  Id creation =
      dataset_creation_list(std::vector<hsize_t>(layout.chunk.begin(), layout.chunk.end()));
  const Id type = hdf5::memory_type(layout.type);
  // Without a fill value of its own a dataset reads as zeros, and readers mask none of them.
  if (layout.background != 0)
    check(H5Pset_fill_value(creation.get(), type.get(), &layout.background));
  const Codec codec = layout.chunk.empty() ? Codec::none : layout.compression.codec;
  const auto level = static_cast<unsigned>(layout.compression.level);
  if (codec != Codec::none) check(H5Pset_shuffle(creation.get()));
  if (codec == Codec::gzip) check(H5Pset_deflate(creation.get(), level));
  // As a mandatory filter it would need its plugin here too.
  if (codec == Codec::zstd)
    check(H5Pset_filter(creation.get(), hdf5::zstd_filter, H5Z_FLAG_OPTIONAL, 1, &level));
  return creation;
}

Id OutputDraft::create_dataset_in(hid_t file, const std::string& path, const Id& type,
                                  std::span<const hsize_t> sides,
                                  std::optional<std::size_t> unlimited_axis, const Id& creation) {
  const Id links(H5Pcreate(H5P_LINK_CREATE));
  check(H5Pset_char_encoding(links.get(), H5T_CSET_UTF8));
  for (std::size_t end = path.find('/', 1); end != std::string::npos;
       end = path.find('/', end + 1)) {
    const std::string group = path.substr(0, end);
    if (check(H5Lexists(file, group.c_str(), H5P_DEFAULT)) > 0) continue;
    Id(H5Gcreate2(file, group.c_str(), links.get(), ordered_creation_list(H5P_GROUP_CREATE).get(),
                  H5P_DEFAULT))
        .close();
  }
  std::vector<hsize_t> limits(sides.begin(), sides.end());
  if (unlimited_axis) limits[*unlimited_axis] = H5S_UNLIMITED;
  const Id space(H5Screate_simple(static_cast<int>(sides.size()), sides.data(), limits.data()));
  return Id(H5Dcreate2(file, path.c_str(), type.get(), space.get(), links.get(), creation.get(),
                       H5P_DEFAULT));
}

std::optional<hdf5::Extent> OutputDraft::enter_chunk(const Id& dataset,
                                                     std::span<const hsize_t> start,
                                                     std::span<const std::byte> bytes) {
  if (bulk_) return hdf5::place_chunk(dataset.get(), start.data(), bytes.size());
  check(H5Dwrite_chunk(dataset.get(), H5P_DEFAULT, 0, start.data(), bytes.size(), bytes.data()));
  return std::nullopt;
}

void OutputDraft::write_at(hdf5::Extent place, std::span<const std::byte> bytes) {
  if (const int code = bulk_->write(place.offset, bytes); code != 0)
    locked([&] { fail(describe_errno(code)); });
}

void OutputDraft::rest(Id& dataset) {
  if (!rests_) return;
  dataset.close();
  id_.close();
}

void OutputDraft::close() {
  is_closed_ = true;
  if (bulk_) {
    hsize_t size = 0;
    check(H5Fget_filesize(id_.get(), &size));
    if (const int code = bulk_->trim(static_cast<std::int64_t>(size)); code != 0)
      fail(describe_errno(code));
    bulk_.reset();
  }
  id_.close();
}

void OutputDraft::fail(const std::string& cause) {
  if (failure_.empty()) failure_ = cause;
  throw IoError(fmt::format("cannot write {}: {}.", quote(target().string()), failure_));
}

}  // namespace chunkrun
