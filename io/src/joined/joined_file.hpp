#pragma once

#include "joined/dataset_join.hpp"

namespace chunkrun {

/// The files that a pattern matches, as one. It is the first of them, but for the datasets that
/// have been joined and their coordinates along the joined axis.
class JoinedFile final : public InputFile {
 public:
  /// Opens the first file. Throws UsageError.
  JoinedFile(const std::filesystem::path& pattern, JoinOptions options);

  const InputFile& first() const { return *first_; }

  /// Joins the first file's datasets at those paths, opening each file once. Returns why some could
  /// not be joined, and hides those. Throws UsageError or IoError if none can, or a file cannot be
  /// opened. Call it once, before the file is shared.
  std::vector<std::string> join(const std::vector<std::string>& datasets);

  std::string format() const override;
  Attributes attributes() const override { return first_->attributes(); }
  Attributes group_attributes(const std::string& path) const override {
    return first_->group_attributes(path);
  }
  std::vector<std::string> variable_paths() const override { return first_->variable_paths(); }
  std::shared_ptr<const Variable> open(const std::string& path) const override;
  bool is_group(const std::string& path) const override { return first_->is_group(path); }

 private:
  JoinOptions options_;
  std::vector<std::filesystem::path> files_;
  std::shared_ptr<const InputFile> first_;
  Overlay overlay_;
};

}  // namespace chunkrun
