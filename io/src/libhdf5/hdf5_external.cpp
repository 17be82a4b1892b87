#include "libhdf5/hdf5_external.hpp"

#include <fmt/format.h>

#include <array>
#include <chunkrun/core/text.hpp>
#include <climits>

#include "libhdf5/hdf5_open.hpp"

namespace chunkrun::hdf5 {

namespace fs = std::filesystem;

void refuse_source(const std::string& label, const std::string& source, std::string_view problem) {
  throw UsageError(fmt::format("{} keeps cells elsewhere, and its source {} {}. Put that back.",
                               label, quote(source), problem));
}

std::vector<fs::path> files_of(hid_t dataset, const std::string& label) {
  std::vector<fs::path> files{file_name_of(dataset)};
  const Id creation(H5Dget_create_plist(dataset));
  const auto count = static_cast<unsigned>(check(H5Pget_external_count(creation.get())));
  if (count == 0) return files;
  const Id access(H5Dget_access_plist(dataset));
  const fs::path prefix = text_from(
      [&](char* text, std::size_t size) { return H5Pget_efile_prefix(access.get(), text, size); });
  const auto cell_bytes = static_cast<std::int64_t>(H5Tget_size(Id(H5Dget_type(dataset)).get()));
  auto bytes_left = static_cast<hsize_t>(product_of({product_of(sides_of(dataset)), cell_bytes}));
  for (unsigned index = 0; index < count && bytes_left > 0; ++index) {
    std::array<char, PATH_MAX> name{};
    std::int64_t offset = 0;
    hsize_t room = 0;
    check(H5Pget_external(creation.get(), index, name.size() - 1, name.data(), &offset, &room));
    const hsize_t held = std::min(room, bytes_left);
    bytes_left -= held;
    const fs::path& file = files.emplace_back(prefix / name.data());
    std::error_code error;
    if (!fs::exists(file, error)) refuse_source(label, name.data(), "is missing");
    const std::uintmax_t size = fs::file_size(file, error);
    if (const hsize_t needed = static_cast<hsize_t>(offset) + held; size < needed)
      refuse_source(label, name.data(),
                    fmt::format("is cut short, at {} of {} bytes", size, needed));
  }
  return files;
}

std::vector<fs::path> files_on_way_to(hid_t file, const std::string& path) {
  const auto note = [](const char* parent, const char* /*group*/, const char* /*child*/,
                       const char* /*object*/, unsigned* /*flags*/, hid_t /*access*/,
                       void* found) -> herr_t {
    static_cast<std::vector<fs::path>*>(found)->emplace_back(parent);
    return 0;
  };
  std::vector<fs::path> files;
  const Id access(H5Pcreate(H5P_LINK_ACCESS));
  check(H5Pset_elink_cb(access.get(), note, &files));
  Id(H5Oopen(file, path.c_str(), access.get())).close();
  return files;
}

}  // namespace chunkrun::hdf5
