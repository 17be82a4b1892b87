#pragma once

#include <chunkrun/io/input_dataset.hpp>

#include "checkpoint/manifest.hpp"

namespace chunkrun {

/// A dataset of a checkpoint or a part. Throws UsageError.
InputDataset open_saved_dataset(const std::filesystem::path& file, const std::string& dataset);

/// Throws UsageError, with a clause for a message if the file opens but has none.
std::string manifest_text(const std::filesystem::path& file);

/// Empty unless the file has a sound manifest, which proves that a job wrote it.
std::optional<Manifest> manifest_of(const std::filesystem::path& file);

}  // namespace chunkrun
