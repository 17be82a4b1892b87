#pragma once

#include <set>

#include "joined/members.hpp"

namespace chunkrun {

/// A dataset of each of several files, one after another along the first axis. It holds no file
/// open. If their encodings differ, its cells are the members' values, and it has none of its own.
class JoinedVariable final : public Variable {
 public:
  /// It takes after `model`, and is empty until add().
  JoinedVariable(const std::filesystem::path& pattern, const Variable& model, bool is_stacked,
                 const JoinOptions& options);

  /// Throws UsageError if its shape does not fit.
  void add(const InputFile& file, const Variable& member);
  /// Counts more files among its own.
  void add_files(const std::vector<std::filesystem::path>& more);
  /// Call it once, after the last add(). Its first dimension is then `axis`.
  void finish(const std::string& axis, std::vector<std::string> warnings);
  void add_coordinate_name(const std::string& name);

  const Members& members() const { return *members_; }

  Attributes attributes() const override { return attributes_; }
  std::vector<std::string> dimension_paths() const override { return dimensions_; }
  std::vector<std::filesystem::path> files() const override {
    return {files_.begin(), files_.end()};
  }
  std::unique_ptr<CellReader> open_reader(const Selection& wanted,
                                          std::int64_t most_cache_bytes) const override;
  /// All that there is to say of it and its members, whether or not it is read raw.
  std::vector<std::string> warnings() const override { return warnings_; }

 private:
  void settle_type();

  std::shared_ptr<Members> members_;
  bool raw_;
  ElementType least_real_;
  std::string model_label_;
  Attributes attributes_;
  std::vector<std::string> dimensions_;
  std::set<std::filesystem::path> files_;
  std::vector<std::string> warnings_;
  bool decodes_ = false;
};

}  // namespace chunkrun
