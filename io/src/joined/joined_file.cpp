#include "joined/joined_file.hpp"

#include <fmt/format.h>

#include "joined/file_pattern.hpp"

namespace chunkrun {

JoinedFile::JoinedFile(const std::filesystem::path& pattern, JoinOptions options)
    : InputFile(pattern),
      options_(std::move(options)),
      files_(files_matching(pattern)),
      first_(options_.open(files_.front())) {}

std::vector<std::string> JoinedFile::join(const std::vector<std::string>& datasets) {
  std::map<std::string, DatasetJoin> joins;
  for (const std::string& dataset : datasets)
    joins.try_emplace(dataset, path(), *first_, first_->open(dataset), options_);
  std::vector<std::string> refusals;
  for (std::size_t index = 0; index < files_.size(); ++index) {
    const std::shared_ptr<const InputFile> file =
        index == 0 ? first_ : options_.open(files_[index]);
    for (auto entry = joins.begin(); entry != joins.end();) {
      try {
        entry->second.add(*file);
        ++entry;
      } catch (const UsageError& refusal) {
        if (joins.size() == 1) throw;
        refusals.emplace_back(refusal.what());
        overlay_[entry->first] = nullptr;
        entry = joins.erase(entry);
      }
    }
  }
  for (auto& entry : joins) overlay_.merge(entry.second.finish());
  return refusals;
}

std::string JoinedFile::format() const {
  if (files_.size() == 1) return fmt::format("1 file of {}", first_->format());
  return fmt::format("{} files, the first of {}", files_.size(), first_->format());
}

std::shared_ptr<const Variable> JoinedFile::open(const std::string& path) const {
  const auto joined = overlay_.find(path);
  return joined == overlay_.end() ? first_->open(path) : joined->second;
}

}  // namespace chunkrun
