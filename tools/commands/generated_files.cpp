#include "commands/generated_files.hpp"

#include <fmt/format.h>

#include <chunkrun/api/output_spec.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun::tool {

GeneratedFiles::GeneratedFiles(const std::vector<DatasetSpec>& specs, const OutputOptions& options,
                               const StorageArguments& storage, IfExists if_exists,
                               const std::string& history)
    : files_(history) {
  const PerOutput<ElementType> types = storage.types();
  const PerOutput<long double> nodata = storage.nodata();
  const auto require_output = [&](const std::string& name) {
    if (std::none_of(specs.begin(), specs.end(),
                     [&](const DatasetSpec& spec) { return spec.field == name; }))
      throw UsageError(
          fmt::format("--dtype or --nodata names {}, which is not an output.", quote(name)));
  };
  for (const auto& entry : types.by_name) require_output(entry.first);
  for (const auto& entry : nodata.by_name) require_output(entry.first);
  for (DatasetSpec spec : specs) {
    OutputOptions own = options;
    own.type = types.of(spec.field).value_or(*options.type);
    own.nodata = nodata.of(spec.field);
    for (const std::string& warning : output_warnings(spec.file, *own.type)) warn(warning);
    check_as_output(spec);
    if (spec.dataset.empty()) spec.dataset = fmt::format("/{}", spec.field);
    datasets_.push_back({spec, files_.open(spec.file, if_exists).add(spec.dataset, own)});
  }
}

void GeneratedFiles::commit() {
  files_.commit();
  for (const Dataset& dataset : datasets_) {
    for (const std::string& warning : storage_warnings(*dataset.output, dataset.spec.field))
      warn(warning);
  }
}

}  // namespace chunkrun::tool
