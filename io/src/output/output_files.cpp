#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/output_files.hpp>

#include "chunks/encoder_pool.hpp"

namespace chunkrun {

namespace fs = std::filesystem;

fs::path identity_of(const fs::path& file) {
  std::error_code error;
  const fs::path canonical = fs::weakly_canonical(fs::absolute(file, error), error);
  return error ? file : canonical;
}

void refuse_if_input(const fs::path& output, const std::vector<fs::path>& inputs) {
  for (const fs::path& input : inputs) {
    std::error_code error;
    if (!fs::equivalent(output, input, error)) continue;
    throw UsageError(fmt::format(
        "the output {} is also an input, and inputs are never modified. Choose another name.",
        quote(output.string())));
  }
}

OutputFiles::OutputFiles(std::string history)
    : history_(std::move(history)), pool_(std::make_shared<EncoderPool>()) {}

OutputFile& OutputFiles::open(const fs::path& file, IfExists if_exists) {
  const OutputFile opened(file, if_exists, pool_);
  const auto [entry, is_new] = files_.try_emplace(identity_of(opened.target()), opened);
  if (is_new && !history_.empty()) entry->second.add_history(history_);
  return entry->second;
}

void OutputFiles::finish() {
  for (auto& file : files_) file.second.finish();
}

void OutputFiles::commit() {
  finish();
  for (auto& file : files_) file.second.commit();
}

}  // namespace chunkrun
