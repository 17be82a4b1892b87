#pragma once

#include <chunkrun/io/hdf5_input.hpp>

#include "dataset/input_file.hpp"

namespace chunkrun {

/// Presents the source as the only variable of a file, so that it is sliced and described like any.
std::shared_ptr<const InputFile> file_of(NamedSource source);

}  // namespace chunkrun
