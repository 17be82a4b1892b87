#include "libhdf5/hdf5_storage.hpp"

#include <algorithm>
#include <array>

#include "libhdf5/hdf5_open.hpp"

namespace chunkrun::hdf5 {
namespace {

using Extents = std::array<hsize_t, H5S_MAX_RANK>;

Extents extents_of(const Sides& sides) {
  Extents extents{};
  std::copy(sides.begin(), sides.end(), extents.begin());
  return extents;
}

Id share(hid_t id) {
  check(H5Iinc_ref(id));
  return Id(id);
}

}  // namespace

Id space_of(const Sides& sides, const Selection& selection) {
  Id space(H5Screate_simple(static_cast<int>(sides.size()), extents_of(sides).data(), nullptr));
  if (selection.empty()) return space;
  Extents start{};
  Extents step{};
  for (std::size_t axis = 0; axis < selection.size(); ++axis) {
    start[axis] = static_cast<hsize_t>(selection[axis].start);
    step[axis] = static_cast<hsize_t>(selection[axis].step);
  }
  check(H5Sselect_hyperslab(space.get(), H5S_SELECT_SET, start.data(), step.data(),
                            extents_of(counts_of(selection)).data(), nullptr));
  return space;
}

std::optional<std::uint64_t> fill_bits_of(hid_t creation, ElementType type) {
  H5D_fill_value_t status{};
  check(H5Pfill_value_defined(creation, &status));
  if (status != H5D_FILL_VALUE_USER_DEFINED) return std::nullopt;
  std::uint64_t bits = 0;
  check(H5Pget_fill_value(creation, memory_type(type).get(), &bits));
  return bits;
}

Sides chunk_of(hid_t dataset) {
  const Id creation(H5Dget_create_plist(dataset));
  if (H5Pget_layout(creation.get()) != H5D_CHUNKED) return {};
  Extents sides{};
  const int rank = check(H5Pget_chunk(creation.get(), H5S_MAX_RANK, sides.data()));
  return {sides.begin(), sides.begin() + rank};
}

Storage::Storage(hid_t dataset, ElementType cell_type)
    : type(cell_type),
      sides(sides_of(dataset)),
      chunk(chunk_of(dataset)),
      filters(filters_of(dataset)),
      dataset_(share(dataset)),
      creation_(H5Dget_create_plist(dataset)),
      memory_type_(memory_type(cell_type)) {
  Id stored(H5Dget_type(dataset));
  if (H5Tget_class(stored.get()) == H5T_ENUM) stored = Id(H5Tget_super(stored.get()));
  const Id same_order = memory_type(type);
  const H5T_order_t order = H5Tget_order(stored.get());
  if (order == H5T_ORDER_LE || order == H5T_ORDER_BE) {
    check(H5Tset_order(same_order.get(), order));
    is_plain = check(H5Tequal(same_order.get(), stored.get())) > 0;
    is_swapped = is_plain && order != H5Tget_order(memory_type_.get());
  }
  fill = fill_bits_of(creation_.get(), type).value_or(0);
  if (chunk.empty()) return;
  if (chunk.size() != sides.size() || product_of(chunk) <= 0)
    throw Failure("its chunks do not match its shape");
  unsigned options = 0;
  check(H5Pget_chunk_opts(creation_.get(), &options));
  filters_partial_chunks_ = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
}

void Storage::read(const Selection& selection, const Sides& into, std::byte* cells) const {
  const Id in_file = space_of(sides, selection);
  const Id in_memory = space_of(into, all_of(counts_of(selection)));
  check(H5Dread(dataset_.get(), memory_type_.get(), in_memory.get(), in_file.get(), H5P_DEFAULT,
                cells));
}

std::size_t Storage::stored_bytes(const Sides& origin) const {
  try {
    hsize_t bytes = 0;
    check(H5Dget_chunk_storage_size(dataset_.get(), extents_of(origin).data(), &bytes));
    return bytes;
  } catch (const Failure& failure) {
    // libhdf5 1.10 reports an unwritten chunk as an error.
    if (std::string_view(failure.what()).find("not allocated") == std::string_view::npos) throw;
    return 0;
  }
}

std::uint32_t Storage::skipped_in(const Sides& origin, std::uint32_t noted) const {
  for (std::size_t axis = 0; axis < sides.size() && !filters_partial_chunks_; ++axis) {
    if (origin[axis] + chunk[axis] > sides[axis]) return ~std::uint32_t{0};
  }
  return noted;
}

std::optional<StoredChunk> Storage::find(const Sides& origin) const {
  const std::size_t size = stored_bytes(origin);
  if (size == 0) return std::nullopt;
  std::uint32_t skipped = 0;
  const Extent extent = find_chunk(dataset_.get(), extents_of(origin).data(), size, skipped);
  return StoredChunk{extent, skipped_in(origin, skipped)};
}

Sides Storage::chunk_counts() const {
  Sides counts;
  for (std::size_t axis = 0; axis < sides.size(); ++axis)
    counts.push_back(ceil_div(sides[axis], chunk[axis]));
  return counts;
}

std::int64_t Storage::chunk_bytes() const {
  const auto stored = static_cast<std::int64_t>(H5Tget_size(Id(H5Dget_type(dataset_.get())).get()));
  return product_of({product_of(chunk), std::max(stored, size_of(type))});
}

// Some of libhdf5's indices are walked place by place, however few chunks they hold.
std::optional<std::int64_t> Storage::written_chunks() const {
  constexpr std::int64_t most_places = std::int64_t{1} << 22;
  if (product_of(chunk_counts()) > most_places) return std::nullopt;
  hsize_t written = 0;
  check(H5Dget_num_chunks(dataset_.get(), Id(H5Dget_space(dataset_.get())).get(), &written));
  return static_cast<std::int64_t>(written);
}

bool Storage::is_unallocated() const {
  return H5Pget_layout(creation_.get()) == H5D_CONTIGUOUS &&
         H5Pget_external_count(creation_.get()) == 0 && H5Dget_storage_size(dataset_.get()) == 0;
}

std::optional<std::int64_t> Storage::contiguous_address() const {
  if (H5Pget_layout(creation_.get()) != H5D_CONTIGUOUS ||
      H5Pget_external_count(creation_.get()) != 0 || is_unallocated())
    return std::nullopt;
  const haddr_t address = H5Dget_offset(dataset_.get());
  if (address == HADDR_UNDEF) return std::nullopt;
  return static_cast<std::int64_t>(address);
}

std::unique_ptr<CellFile> Storage::open_cell_file() const {
  Descriptor file = descriptor_of(dataset_.get());
  return file.get() < 0 ? nullptr : std::make_unique<CellFile>(std::move(file), size_of(type));
}

}  // namespace chunkrun::hdf5
