#include "hdf5_open.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <cstdio>
#include <memory>

namespace chunkrun::hdf5 {
namespace {

namespace fs = std::filesystem;

// The file's first bytes. Throws UsageError with the system's reason if it cannot be read.
std::string signature_of(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    throw UsageError(fmt::format("cannot read {}: it is {}.", quote(path.string()),
                                 fs::is_directory(status) ? "a folder" : "not an ordinary file"));
  }
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  if (!file) {
    throw UsageError(fmt::format("cannot read {}: {}. Check the path.", quote(path.string()),
                                 std::generic_category().message(errno)));
  }
  std::string signature(8, '\0');
  signature.resize(std::fread(signature.data(), 1, signature.size(), file.get()));
  return signature;
}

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

bool is_grid(hid_t dataset) {
  return sides_of(dataset).size() >= 2 && element_type_of(Id(H5Dget_type(dataset)).get());
}

// Every dataset that hard links reach. Other links might lead out of the file, or round in circles.
std::vector<std::string> datasets_in(hid_t file, bool grids_only) {
  std::vector<std::string> paths;
  const auto collect = [](hid_t /*root*/, const char* name, const H5L_info_t* link,
                          void* found) -> herr_t {
    if (link->type == H5L_TYPE_HARD)
      static_cast<std::vector<std::string>*>(found)->push_back(fmt::format("/{}", name));
    return 0;
  };
  check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, collect, &paths));
  std::erase_if(paths, [&](const std::string& path) {
    const Id object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    return H5Iget_type(object.get()) != H5I_DATASET || (grids_only && !is_grid(object.get()));
  });
  return paths;
}

std::string only_grid(hid_t file, const fs::path& path) {
  const std::vector<std::string> grids = datasets_in(file, true);
  std::vector<std::string> flat = grids;
  std::erase_if(flat, [&](const std::string& name) {
    return sides_of(Id(H5Oopen(file, name.c_str(), H5P_DEFAULT)).get()).size() != 2;
  });
  if (grids.size() == 1) return grids.front();
  if (!grids.empty()) {
    throw UsageError(fmt::format(
        "{} holds several grids: {}. Name one, as in {}.", quote(path.string()), quote_all(grids),
        quote(path.string() + ":" + (flat.empty() ? grids : flat).front())));
  }
  // A lone dataset is refused later, with its own reason.
  const std::vector<std::string> others = datasets_in(file, false);
  if (others.size() == 1) return others.front();
  throw UsageError(
      fmt::format("{} holds no grid, which is a 2D dataset of numbers. Its datasets are: {}.",
                  quote(path.string()), others.empty() ? "none" : quote_all(others)));
}

std::string_view contents_of(hid_t type) {
  switch (H5Tget_class(type)) {
    case H5T_STRING: return "strings";
    case H5T_COMPOUND: return "compound records";
    case H5T_ARRAY:
    case H5T_VLEN: return "arrays";
    case H5T_REFERENCE: return "references";
    default: return "opaque values";
  }
}

void check_filters(hid_t dataset, const std::string& label) {
  const Id creation(H5Dget_create_plist(dataset));
  for (int i = 0; i < check(H5Pget_nfilters(creation.get())); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter =
        check(H5Pget_filter2(creation.get(), static_cast<unsigned>(i), nullptr, nullptr, nullptr,
                             name.size() - 1, name.data(), nullptr));
    if (H5Zfilter_avail(filter) > 0) continue;
    throw UsageError(fmt::format(
        "{} is stored with filter {} ({}), which this libhdf5 lacks. Install its plugin and set "
        "HDF5_PLUGIN_PATH, or rewrite the dataset with gzip.",
        label, filter, quote(name.data())));
  }
}

void check_is_grid(hid_t dataset, const std::string& label) {
  const Id type(H5Dget_type(dataset));
  if (!element_type_of(type.get())) {
    throw UsageError(
        fmt::format("{} holds {}, and not numbers. Name a dataset of integers or floats.", label,
                    contents_of(type.get())));
  }
  const std::vector<hsize_t> sides = sides_of(dataset);
  if (sides.size() != 2) {
    throw UsageError(
        fmt::format("{} has the shape ({}), but a grid has two dimensions. Name a 2D dataset.",
                    label, fmt::join(sides, ", ")));
  }
  if (std::min(sides[0], sides[1]) == 0 || std::max(sides[0], sides[1]) > max_grid_side) {
    throw UsageError(
        fmt::format("{} has the shape ({}), but a grid's sides must be from 1 to 2^40 cells.",
                    label, fmt::join(sides, ", ")));
  }
  check_filters(dataset, label);
}

}  // namespace

Id open_file(const fs::path& path) {
  const std::string signature = signature_of(path);
  if (H5Fis_hdf5(path.c_str()) == 0) {
    throw UsageError(
        fmt::format("{} is not an HDF5 file. {}", quote(path.string()),
                    signature.starts_with("CDF")
                        ? "It is classic NetCDF, which 'nccopy -k nc4 IN OUT' converts."
                        : "Inputs must be HDF5, or a format built on it such as NetCDF-4."));
  }
  try {
    const Id access(H5Pcreate(H5P_FILE_ACCESS));
    // The sieve would read 64 KiB for each row of a tile.
    check(H5Pset_sieve_buf_size(access.get(), 0));
    return Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access.get()));
  } catch (const Failure& failure) {
    throw UsageError(fmt::format("cannot open {}: {}.{}", quote(path.string()), failure.what(),
                                 remedy_for(failure.what())));
  }
}

std::string find_grid(hid_t file, const fs::path& path, const std::string& wanted) {
  std::string name = wanted.empty() ? only_grid(file, path) : wanted;
  if (!name.starts_with('/')) name = fmt::format("/{}", name);
  const hid_t opened = H5Oopen(file, name.c_str(), H5P_DEFAULT);
  const Id object = opened < 0 ? Id() : Id(opened);
  if (!object && H5Lexists(file, name.c_str(), H5P_DEFAULT) > 0) {
    throw UsageError(
        fmt::format("{} in {} cannot be opened: it is damaged, or a link whose target is missing.",
                    quote(name), quote(path.string())));
  }
  if (!object || H5Iget_type(object.get()) != H5I_DATASET) {
    const std::vector<std::string> grids = datasets_in(file, true);
    throw UsageError(
        fmt::format("{} has no dataset {}{}. Its grids are: {}.{}", quote(path.string()),
                    quote(name), object ? " (that is a group)" : "",
                    grids.empty() ? "none" : quote_all(grids), suggestion(name, grids)));
  }
  check_is_grid(object.get(), quote(path.string() + ":" + name));
  return name;
}

std::vector<hsize_t> sides_of(hid_t dataset) {
  const Id space(H5Dget_space(dataset));
  std::vector<hsize_t> sides(
      static_cast<std::size_t>(check(H5Sget_simple_extent_ndims(space.get()))));
  check(H5Sget_simple_extent_dims(space.get(), sides.data(), nullptr));
  return sides;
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
