#include "generated_files.hpp"

#include <fmt/core.h>

#include <chunkrun/api/output_spec.hpp>
#include <chunkrun/core/text.hpp>

#include "options.hpp"

namespace chunkrun::tool {

GeneratedFiles::GeneratedFiles(const std::vector<DatasetSpec>& specs, const OutputOptions& options,
                               IfExists if_exists, const std::string& history)
    : files_(history) {
  for (DatasetSpec spec : specs) {
    check_as_output(spec);
    if (spec.dataset.empty()) spec.dataset = fmt::format("/{}", spec.field);
    datasets_.push_back({spec, files_.open(spec.file, if_exists).add(spec.dataset, options)});
  }
}

void GeneratedFiles::commit() {
  files_.commit();
  for (const Dataset& dataset : datasets_) {
    if (const std::int64_t count = dataset.output->saturated_cells(); count > 0) {
      warn(fmt::format("{} cells of {} were beyond the range of its type, and were saturated.",
                       count, quote(dataset.spec.dataset)));
    }
  }
}

}  // namespace chunkrun::tool
