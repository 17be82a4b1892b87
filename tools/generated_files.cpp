#include "generated_files.hpp"

#include <fmt/core.h>

#include <chunkrun/core/text.hpp>

#include "options.hpp"

namespace chunkrun::tool {

GeneratedFiles::GeneratedFiles(const std::vector<DatasetSpec>& specs, const OutputOptions& options,
                               IfExists if_exists, const std::string& history) {
  for (DatasetSpec spec : specs) {
    if (!spec.slice.empty()) {
      throw UsageError(fmt::format("an output is written whole. Leave out the slice {}.",
                                   quote(spec.slice.text())));
    }
    const Hdf5Output opened(spec.file, if_exists);
    const auto [file, is_new] = files_.try_emplace(
        std::filesystem::weakly_canonical(std::filesystem::absolute(opened.target())), opened);
    if (is_new) file->second.add_history(history);
    if (spec.dataset.empty()) spec.dataset = fmt::format("/{}", spec.field);
    datasets_.push_back({spec, file->second.add(spec.dataset, options)});
  }
}

void GeneratedFiles::commit() {
  for (auto& file : files_) file.second.finish();
  for (auto& file : files_) file.second.commit();
  for (const Dataset& dataset : datasets_) {
    if (const std::int64_t count = dataset.output->saturated_cells(); count > 0) {
      warn(fmt::format("{} cells of {} were beyond the range of its type, and were saturated.",
                       count, quote(dataset.spec.dataset)));
    }
  }
}

}  // namespace chunkrun::tool
