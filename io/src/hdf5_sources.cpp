#include "hdf5_sources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/environment.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <climits>
#include <set>

#include "hdf5_open.hpp"
#include "hdf5_storage.hpp"

namespace chunkrun::hdf5 {
namespace {

namespace fs = std::filesystem;

// Where libhdf5 finds a virtual source, trying the same places in the same order.
std::optional<fs::path> locate_source(const fs::path& source, const fs::path& folder) {
  std::vector<fs::path> places;
  if (source.is_absolute()) places.push_back(source);
  const fs::path name = source.is_absolute() ? source.filename() : source;
  // libhdf5 reads the same variable.
  if (const auto prefixes = environment_variable("HDF5_VDS_PREFIX")) {
    constexpr std::string_view origin = "${ORIGIN}";
    for (const std::string_view prefix : split(*prefixes, ':')) {
      const bool from_origin = prefix.starts_with(origin);
      places.push_back(
          fs::path(from_origin ? (folder / ".").string() + std::string(prefix.substr(origin.size()))
                               : std::string(prefix)) /
          name);
    }
  }
  places.insert(places.end(), {folder / name, name});
  std::error_code error;
  const auto found = std::find_if(places.begin(), places.end(),
                                  [&](const fs::path& place) { return fs::exists(place, error); });
  return found == places.end() ? std::nullopt : std::optional(*found);
}

// A source's name with "%%" as one sign. Empty for a pattern, which stands for any number of them.
std::string literal_name(std::string name) {
  for (std::size_t at = name.find('%'); at != std::string::npos; at = name.find('%', at + 1)) {
    if (name[at + 1] != '%') return {};
    name.erase(at, 1);
  }
  return name;
}

// libhdf5 reads the sources itself, outside any budget.
void require_decodable(hid_t source, const std::string& label) {
  const ChunkFilters filters = filters_of(source);
  if (filters.empty()) return;
  require_filters(filters, label);
  const auto cell_bytes = static_cast<std::int64_t>(H5Tget_size(Id(H5Dget_type(source)).get()));
  require_chunk_within(product_of({product_of(chunk_of(source)), cell_bytes}), 256 * mebibyte,
                       label);
}

class SourceWalk {
 public:
  explicit SourceWalk(const std::string& label) : label_(label) {}

  void visit(hid_t dataset) {
    const fs::path home =
        text_from([&](char* text, std::size_t size) { return H5Fget_name(dataset, text, size); });
    files.push_back(home);
    const Id creation(H5Dget_create_plist(dataset));
    for (int i = 0; i < check(H5Pget_external_count(creation.get())); ++i)
      add_raw_file(dataset, creation.get(), i);
    std::size_t sources = 0;
    if (H5Pget_layout(creation.get()) == H5D_VIRTUAL)
      check(H5Pget_virtual_count(creation.get(), &sources));
    for (std::size_t i = 0; i < sources; ++i) {
      const auto name_from = [&](auto get) {
        return literal_name(text_from(
            [&](char* text, std::size_t size) { return get(creation.get(), i, text, size); }));
      };
      visit_source(name_from(H5Pget_virtual_filename), name_from(H5Pget_virtual_dsetname), home);
    }
  }

  std::vector<fs::path> files;

 private:
  [[noreturn]] void refuse(const std::string& source, std::string_view problem) const {
    throw UsageError(fmt::format("{} keeps cells elsewhere, and its source {} {}. Put that back.",
                                 label_, quote(source), problem));
  }

  void add_raw_file(hid_t dataset, hid_t creation, int index) {
    std::array<char, PATH_MAX> name{};
    check(H5Pget_external(creation, static_cast<unsigned>(index), name.size() - 1, name.data(),
                          nullptr, nullptr));
    const Id access(H5Dget_access_plist(dataset));
    const fs::path prefix = text_from([&](char* text, std::size_t size) {
      return H5Pget_efile_prefix(access.get(), text, size);
    });
    std::error_code error;
    if (!fs::exists(files.emplace_back(prefix / name.data()), error))
      refuse(name.data(), "is missing");
  }

  void visit_source(const std::string& file_name, const std::string& dataset,
                    const fs::path& home) {
    if (file_name.empty() || dataset.empty()) return;
    const std::optional<fs::path> path =
        file_name == "." ? home : locate_source(file_name, home.parent_path());
    if (!path) refuse(file_name, "is missing");
    if (!visited_.emplace(fs::weakly_canonical(*path), dataset).second) return;
    const Id file = open_file(*path);
    const hid_t opened = probe(H5Dopen2(file.get(), dataset.c_str(), H5P_DEFAULT));
    if (opened < 0) refuse(file_name, "has no dataset " + quote(dataset));
    files.push_back(*path);
    const Id source(opened);
    require_decodable(source.get(), quote(path->string() + ":" + dataset));
    visit(source.get());
  }

  const std::string& label_;
  std::set<std::pair<fs::path, std::string>> visited_;
};

}  // namespace

std::vector<fs::path> files_behind(hid_t dataset, const fs::path& path, const std::string& label) {
  SourceWalk walk(label);
  walk.files.push_back(path);
  walk.visit(dataset);
  return walk.files;
}

}  // namespace chunkrun::hdf5
