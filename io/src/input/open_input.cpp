#include "input/open_input.hpp"

#include "cf/encoding_warnings.hpp"
#include "formats/formats.hpp"
#include "joined/file_pattern.hpp"
#include "joined/joined_file.hpp"

namespace chunkrun {
namespace {

std::shared_ptr<const InputFile> open_joined(const std::filesystem::path& pattern,
                                             const std::string& dataset, const JoinOptions& options,
                                             decltype(find_grid)& find) {
  const auto file = std::make_shared<JoinedFile>(pattern, options);
  // A list of datasets to choose from names the pattern, and one that is absent names the file.
  std::shared_ptr<const Variable> chosen =
      dataset.empty() ? find(*file, "", {}).variable
                      : file->open(dataset.starts_with('/') ? dataset : "/" + dataset);
  if (!chosen || !chosen->type) chosen = find(file->first(), dataset, {}).variable;
  file->join({chosen->path});
  return file;
}

}  // namespace

std::shared_ptr<const InputFile> open_for_grid(const std::filesystem::path& path,
                                               const std::string& dataset, bool raw,
                                               bool may_be_series) {
  if (!is_pattern(path)) return open_input_file(path);
  return open_joined(path, dataset, {open_input_file, raw},
                     may_be_series ? find_grid_or_series : find_grid);
}

std::shared_ptr<const InputFile> open_for_series(const std::filesystem::path& path,
                                                 const std::string& dataset) {
  if (!is_pattern(path)) return open_input_file(path);
  return open_joined(path, dataset, {.open = open_input_file, .least_real = ElementType::float64},
                     find_series);
}

std::shared_ptr<const InputFile> open_for_listing(const std::filesystem::path& path,
                                                  std::vector<std::string>& warnings) {
  if (!is_pattern(path)) return open_input_file(path);
  const auto file = std::make_shared<JoinedFile>(path, JoinOptions{open_input_file});
  GridList grids = list_grids(*file);
  std::erase_if(grids.all,
                [&](const std::string& grid) { return grids.coordinates.contains(grid); });
  if (grids.all.empty()) grids.all = grids.series;
  warnings = file->join(grids.all);
  for (const std::string& grid : grids.all) {
    const auto joined = file->open(grid);
    if (!joined) continue;
    for (std::string& warning : joined->warnings()) warnings.push_back(std::move(warning));
  }
  return file;
}

std::vector<std::string> reading_warnings(const InputFile& file, const Variable& variable,
                                          const CfDecoding& decoding, bool raw) {
  if (dynamic_cast<const JoinedVariable*>(&variable) != nullptr) return variable.warnings();
  return raw ? std::vector<std::string>() : encoding_warnings(file, variable, decoding);
}

}  // namespace chunkrun
