#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace chunkrun {

struct ClaimedFile {
  /// One name for it, however it was spelt.
  std::filesystem::path target;
  std::filesystem::path draft;
};

/// What a checkpoint's folder remembers of its job's outputs, in the files `outputs` and
/// `finished`. An output is known by its contents, since another job may since have taken its name.
class OutputClaims {
 public:
  using Path = std::filesystem::path;

  static constexpr std::string_view claims_name = "outputs";
  static constexpr std::string_view finished_name = "finished";

  explicit OutputClaims(const Path& folder)
      : claims_(folder / claims_name), finished_(folder / finished_name) {}

  /// Whether a file of one of those names holds what a job writes there.
  static bool is_own_file(const Path& file, bool has_checkpoint);

  /// Whether the file is one that this job committed, or was about to.
  bool has_made(const Path& output) const;

  /// Removes the drafts that killed jobs left beside these outputs, and notes the new ones.
  void begin(const std::vector<ClaimedFile>& outputs) const;
  /// To be called when the drafts are finished, before they are committed.
  void claim(const std::vector<ClaimedFile>& outputs);
  /// Drops the claims of an earlier job that is not resumed.
  void forget_outputs() const;

  /// `summary` says what was asked for.
  void mark_finished(const std::string& summary, const std::vector<ClaimedFile>& outputs) const;
  bool is_finished(const std::string& summary, const std::vector<ClaimedFile>& outputs) const;
  void mark_unfinished() const;

 private:
  std::vector<std::string> lines_starting(std::string_view word) const;
  void replace_lines(const std::vector<std::string>& drafts,
                     const std::vector<std::string>& made) const;
  const std::string& line_for(const Path& output) const;
  std::string finished_text(std::string summary, const std::vector<ClaimedFile>& outputs) const;
  bool was_made_by_version_1(const Path& output) const;

  Path claims_;
  Path finished_;
  /// By output, since each takes a reading of the whole file.
  mutable std::map<Path, std::string> known_lines_;
};

}  // namespace chunkrun
