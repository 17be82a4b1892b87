#include "job_outputs.hpp"

#include <fmt/core.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

// One name for a file that may not exist yet, however its path is spelt.
fs::path identity_of(const fs::path& file) {
  std::error_code error;
  const fs::path canonical = fs::weakly_canonical(fs::absolute(file, error), error);
  return error ? file : canonical;
}

void refuse_if_input(const fs::path& output, const Inputs& inputs) {
  for (const auto& input : inputs) {
    for (const fs::path& file : input.second.files()) {
      std::error_code error;
      if (!fs::equivalent(output, file, error)) continue;
      throw UsageError(fmt::format(
          "the output {} is also an input, and inputs are never modified. Choose another name.",
          quote(output.string())));
    }
  }
}

}  // namespace

JobOutputs::JobOutputs(const Job& job, const JobFields& names, const Inputs& inputs) {
  for (const DatasetSpec& output : names.outputs) {
    refuse_if_input(output.file, inputs);
    Hdf5Output& file =
        files_.try_emplace(identity_of(output.file), output.file, job.if_exists).first->second;
    const auto input = inputs.find(output.field);
    const std::string default_dataset =
        input == inputs.end() ? "/" + output.field : input->second.dataset();
    sinks_.emplace_back(output.field,
                        file.add(output.dataset.empty() ? default_dataset : output.dataset));
  }
  if (!job.preview) return;
  refuse_if_input(*job.preview, inputs);
  if (files_.contains(identity_of(*job.preview))) {
    throw UsageError(
        fmt::format("{} cannot be both the preview and an output.", quote(job.preview->string())));
  }
  preview_ = std::make_shared<Preview>(*job.preview, job.if_exists);
  previewed_ = names.previewed;
}

Statistics JobOutputs::write(ChunkManager& manager, const Fields& fields,
                             const std::stop_token& stop) {
  for (const auto& [field, sink] : sinks_) manager.write(fields.at(field), sink, stop).get();
  const std::int64_t bytes_written = manager.statistics().get().bytes_written;
  if (preview_) manager.write(fields.at(previewed_), preview_, stop).get();
  for (auto& file : files_) file.second.finish();
  for (auto& file : files_) file.second.commit();
  if (preview_) preview_->commit();
  Statistics statistics = manager.statistics().get();
  statistics.bytes_written = bytes_written;
  return statistics;
}

}  // namespace chunkrun
