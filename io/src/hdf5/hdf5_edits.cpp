#include "hdf5/hdf5_edits.hpp"

#include <fmt/format.h>
#include <hdf5_hl.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cstring>

#include "chunks/encoder_pool.hpp"
#include "hdf5/output_draft.hpp"
#include "hdf5/output_metadata.hpp"
#include "libhdf5/hdf5_open.hpp"
#include "libhdf5/hdf5_storage.hpp"

namespace chunkrun::hdf5 {
namespace {

void detach_scales(hid_t dataset) {
  const int rank = check(H5Sget_simple_extent_ndims(Id(H5Dget_space(dataset)).get()));
  const auto take = [](hid_t /*dataset*/, unsigned /*axis*/, hid_t scale, void* result) -> herr_t {
    *static_cast<hid_t*>(result) = scale;
    return H5Iinc_ref(scale) < 0 ? -1 : 1;
  };
  for (unsigned axis = 0; static_cast<int>(axis) < rank; ++axis) {
    while (check(H5Aexists(dataset, "DIMENSION_LIST")) > 0 &&
           check(H5DSget_num_scales(dataset, axis)) > 0) {
      hid_t found = H5I_INVALID_HID;
      check(H5DSiterate_scales(dataset, axis, nullptr, take, &found));
      check(H5DSdetach_scale(dataset, Id(found).get(), axis));
    }
  }
}

// NetCDF cannot open a file in which a dataset refers to one that has gone.
void remove_datasets(hid_t file, const std::set<std::string>& paths) {
  for (const std::string& path : paths)
    detach_scales(Id(H5Dopen2(file, path.c_str(), H5P_DEFAULT)).get());
  for (const std::string& path : paths) {
    if (check(H5Aexists_by_name(file, path.c_str(), "REFERENCE_LIST", H5P_DEFAULT)) > 0)
      throw UsageError(fmt::format(
          "{} cannot be removed, since it is a dimension of other datasets.", quote(path)));
    check(H5Ldelete(file, path.c_str(), H5P_DEFAULT));
  }
}

void add_dataset(hid_t file, const NewArray& array) {
  const ArrayLayout& layout = array.layout;
  Id dataset =
      OutputDraft::create_dataset_in(file, layout.path, memory_type(layout.type),
                                     std::vector<hsize_t>(layout.sides.begin(), layout.sides.end()),
                                     std::nullopt, OutputDraft::creation_list_for(layout));
  if (array.marks_missing)
    write_attributes(dataset.get(), {fill_attribute(layout.background, layout.type)});
  if (array.dimensions == std::vector{base_name(layout.path)})
    check(H5DSset_scale(dataset.get(), array.dimensions[0].c_str()));
  dataset.close();
}

// NetCDF wants scales on all of a dataset's axes or on none, so labels stand in for them otherwise.
void name_axes(hid_t file, const NewArray& array) {
  const std::filesystem::path path = array.layout.path;
  if (array.dimensions == std::vector{path.filename().string()}) return;
  Id dataset(H5Dopen2(file, path.c_str(), H5P_DEFAULT));
  std::vector<Id> scales;
  for (const std::string& name : array.dimensions) {
    const std::string beside = path.parent_path() / name;
    const hid_t found =
        name.empty() ? H5I_INVALID_HID : probe(H5Dopen2(file, beside.c_str(), H5P_DEFAULT));
    if (found < 0) break;
    Id scale(found);
    if (check(H5DSis_scale(found)) == 0 ||
        Storage(found, array.layout.type).sides != Sides{array.layout.sides[scales.size()]})
      break;
    scales.push_back(std::move(scale));
  }
  for (unsigned axis = 0; axis < array.dimensions.size(); ++axis) {
    if (scales.size() == array.dimensions.size()) {
      check(H5DSattach_scale(dataset.get(), scales[axis].get(), axis));
    } else if (!array.dimensions[axis].empty()) {
      check(H5DSset_label(dataset.get(), axis, array.dimensions[axis].c_str()));
    }
  }
  dataset.close();
}

void edit_attributes(hid_t file, const std::string& path, const AttributeEdits& edits) {
  Id object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
  for (const auto& [name, value] : edits) {
    if (check(H5Aexists(object.get(), name.c_str())) > 0)
      check(H5Adelete(object.get(), name.c_str()));
    if (value) write_attributes(object.get(), {*value});
  }
  object.close();
}

// Then many threads can encode its chunks, and no plugin is needed.
bool is_encoded_here(hid_t dataset, const Storage& storage) {
  if (storage.filters.empty() || !std::ranges::all_of(storage.filters, can_encode)) return false;
  unsigned options = 0;
  check(H5Pget_chunk_opts(Id(H5Dget_create_plist(dataset)).get(), &options));
  return options == 0;
}

// The values that an enum has names for. h5py stores booleans as one.
class Members {
 public:
  // The caller holds a Lock.
  Members(hid_t type, const Storage& storage) : storage_(storage) {
    const int count = H5Tget_class(type) == H5T_ENUM ? check(H5Tget_nmembers(type)) : 0;
    for (unsigned index = 0; static_cast<int>(index) < count; ++index) {
      std::uint64_t bits = 0;
      check(H5Tget_member_value(type, index, &bits));
      if (storage.is_swapped) swap_byte_order(reinterpret_cast<std::byte*>(&bits), 1, cell_bytes());
      bits_.insert(bits);
    }
  }

  // Cells that keep their values may be anything, such as a fill that has no name.
  void require_of_changed(const std::vector<std::byte>& cells, const Sides& unit,
                          const Selection& inside, const std::string& path) const {
    if (bits_.empty()) return;
    std::vector<std::byte> old;
    for (std::size_t at = 0; at < cells.size(); at += static_cast<std::size_t>(cell_bytes())) {
      if (bits_.contains(bits_at(cells, at))) continue;
      if (old.empty()) {
        old = cells;
        const Lock lock;
        storage_.read(inside, unit, old.data());
      }
      if (bits_at(cells, at) == bits_at(old, at)) continue;
      std::set<double> values;
      for (const std::uint64_t bits : bits_) values.insert(value_of(bits));
      throw UsageError(fmt::format("{} holds booleans or an enum, whose values are {} and not {}.",
                                   quote(path), fmt::join(values, ", "),
                                   value_of(bits_at(cells, at))));
    }
  }

 private:
  std::int64_t cell_bytes() const { return size_of(storage_.type); }

  std::uint64_t bits_at(const std::vector<std::byte>& cells, std::size_t at) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &cells[at], static_cast<std::size_t>(cell_bytes()));
    return bits;
  }

  double value_of(std::uint64_t bits) const {
    double value = 0;
    store_cells(&bits, storage_.type, 1, &value, ElementType::float64);
    return value;
  }

  const Storage& storage_;
  std::set<std::uint64_t> bits_;
};

void write_units(hid_t file, const std::string& path, bool is_new, const ChangedUnits& changed,
                 const EditLimits& limits) {
  std::optional<Lock> lock(std::in_place);
  Id dataset(H5Dopen2(file, path.c_str(), H5P_DEFAULT));
  const Id stored_type(H5Dget_type(dataset.get()));
  const Storage storage(dataset.get(), element_type_of(stored_type.get()).value());
  const bool encodes = is_encoded_here(dataset.get(), storage);
  const Members members(stored_type.get(), storage);
  lock.reset();

  const std::int64_t cells = product_of(changed.unit);
  const auto write_unit = [&](std::int64_t number, Workbench& bench) {
    if (limits.stop.stop_requested()) throw Cancelled();
    const Sides& origin = changed.origins[static_cast<std::size_t>(number)];
    if (is_new && changed.uniform(origin) == storage.fill) return;
    bench.chunk.resize(static_cast<std::size_t>(cells * size_of(storage.type)));
    changed.read(origin, bench.chunk.data());
    Selection inside;
    for (std::size_t axis = 0; axis < origin.size(); ++axis)
      inside.push_back(
          {origin[axis], std::min(changed.unit[axis], storage.sides[axis] - origin[axis])});
    members.require_of_changed(bench.chunk, changed.unit, inside, path);
    if (storage.is_swapped) swap_byte_order(bench.chunk.data(), cells, size_of(storage.type));
    if (encodes) {
      // zstd's second parameter means nothing of the kind in HDF5.
      ChunkFilters filters = storage.filters;
      for (ChunkFilter& filter : filters)
        filter.parameters.resize(std::min<std::size_t>(filter.parameters.size(), 1));
      const std::span<const std::byte> bytes = bench.encoder.encode(bench.chunk, filters);
      const Lock writing;
      check(H5Dwrite_chunk(dataset.get(), H5P_DEFAULT, 0,
                           std::vector<hsize_t>(origin.begin(), origin.end()).data(), bytes.size(),
                           bytes.data()));
      return;
    }
    const Lock writing;
    check(H5Dwrite(dataset.get(), stored_type.get(),
                   space_of(changed.unit, all_of(counts_of(inside))).get(),
                   space_of(storage.sides, inside).get(), H5P_DEFAULT, bench.chunk.data()));
  };
  for_each_in_parallel(std::ssize(changed.origins),
                       encodes ? threads_within(limits, cells * size_of(storage.type)) : 1,
                       write_unit);
  lock.emplace();
  check(H5Dflush(dataset.get()));
}

}  // namespace

void make_edits(hid_t file, const Edits& edits, const EditLimits& limits) {
  {
    const Lock lock;
    remove_datasets(file, edits.removed);
    for (const auto& entry : edits.added) add_dataset(file, entry.second);
    for (const auto& entry : edits.added) name_axes(file, entry.second);
    for (const auto& [path, changes] : edits.attributes) edit_attributes(file, path, changes);
  }
  for (const auto& [path, changed] : edits.cells)
    write_units(file, path, edits.added.contains(path), changed, limits);
}

}  // namespace chunkrun::hdf5
