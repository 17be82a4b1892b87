#pragma once

#include "cf/cf_decoding.hpp"
#include "dataset/input_file.hpp"

/// Opening what an input names: one file, or those that a pattern matches, joined. All throw
/// UsageError. An empty `dataset` is the only one of its kind.
namespace chunkrun {

std::shared_ptr<const InputFile> open_for_grid(const std::filesystem::path& path,
                                               const std::string& dataset, bool raw,
                                               bool may_be_series = false);
std::shared_ptr<const InputFile> open_for_series(const std::filesystem::path& path,
                                                 const std::string& dataset);
/// With all its grids. `warnings` gains the reasons why any of a pattern's are left out.
std::shared_ptr<const InputFile> open_for_listing(const std::filesystem::path& path,
                                                  std::vector<std::string>& warnings);

/// What makes the values of a variable in one of those files doubtful.
std::vector<std::string> reading_warnings(const InputFile& file, const Variable& variable,
                                          const CfDecoding& decoding, bool raw);

}  // namespace chunkrun
