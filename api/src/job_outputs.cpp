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

void refuse_if_input(const fs::path& output, const Job& job, const Inputs& inputs) {
  std::vector<fs::path> files;
  if (job.stencil) files.push_back(job.stencil->file());
  for (const auto& input : inputs)
    files.insert(files.end(), input.second.files().begin(), input.second.files().end());
  for (const fs::path& file : files) {
    std::error_code error;
    if (!fs::equivalent(output, file, error)) continue;
    throw UsageError(fmt::format(
        "the output {} is also an input, and inputs are never modified. Choose another name.",
        quote(output.string())));
  }
}

}  // namespace

JobOutputs::JobOutputs(const Job& job, const JobFields& names, const Inputs& inputs) {
  for (const DatasetSpec& output : names.outputs) {
    refuse_if_input(output.file, job, inputs);
    const Hdf5Output opened(output.file, job.if_exists);
    Hdf5Output& file = files_.try_emplace(identity_of(opened.target()), opened).first->second;
    const auto input = inputs.find(output.field);
    const std::string default_dataset =
        input == inputs.end() ? "/" + output.field : input->second.dataset();
    sinks_.emplace_back(
        output.field, file.add(output.dataset.empty() ? default_dataset : output.dataset)->slice());
  }
  if (!job.preview) return;
  refuse_if_input(*job.preview, job, inputs);
  preview_ = std::make_shared<Preview>(*job.preview, job.if_exists);
  if (files_.contains(identity_of(preview_->target()))) {
    throw UsageError(
        fmt::format("{} cannot be both the preview and an output.", quote(job.preview->string())));
  }
  sinks_.emplace_back(names.previewed, preview_);
}

std::vector<RunOutput> JobOutputs::sinks_for(const Fields& fields) const {
  std::vector<RunOutput> outputs;
  for (const auto& [field, sink] : sinks_) outputs.push_back({fields.at(field), sink});
  return outputs;
}

void JobOutputs::commit() {
  for (auto& file : files_) file.second.finish();
  for (auto& file : files_) file.second.commit();
  if (preview_) preview_->commit();
}

}  // namespace chunkrun
