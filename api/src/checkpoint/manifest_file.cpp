#include "checkpoint/manifest_file.hpp"

#include <chunkrun/core/units.hpp>
#include <chunkrun/io/attribute_values.hpp>

namespace chunkrun {

InputDataset open_saved_dataset(const std::filesystem::path& file, const std::string& dataset) {
  return InputDataset(file, dataset, {.raw = true, .most_cache_bytes = 2 * mebibyte});
}

std::string manifest_text(const std::filesystem::path& file) {
  const Metadata metadata = open_saved_dataset(file, std::string(step_dataset)).metadata();
  std::string text = text_in(metadata.file_attributes, manifest_attribute);
  if (text.empty()) throw UsageError("it has no manifest");
  return text;
}

std::optional<Manifest> manifest_of(const std::filesystem::path& file) try {
  return parse_manifest(manifest_text(file));
} catch (const UsageError&) {
  return std::nullopt;
}

}  // namespace chunkrun
