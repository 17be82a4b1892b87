#pragma once

#include <chunkrun/io/input_dataset.hpp>

#include "dataset/input_file.hpp"

namespace chunkrun {

/// Presents the source and its companions as a file, so that it is sliced and described like any.
/// Only its readers keep the source alive, so the caller must until it has opened one.
std::shared_ptr<const InputFile> file_of(NamedSource source);

}  // namespace chunkrun
