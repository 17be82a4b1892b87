#include "dataset/guarded_reader.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <chunkrun/core/text.hpp>

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

class GuardedReader final : public CellReader {
 public:
  GuardedReader(std::unique_ptr<CellReader> reader, const std::vector<fs::path>& files)
      : reader_(std::move(reader)) {
    for (const fs::path& file : files) {
      WatchedFile watched(file);
      if (files_.empty() || !watched.is_same_as(files_.front()))
        files_.push_back(std::move(watched));
    }
  }

  void read(const Selection& selection, std::byte* cells) override {
    try {
      reader_->read(selection, cells);
    } catch (const ReadFailure&) {
      require_whole_files();
      throw;
    }
    require_whole_files();
  }

  bool is_unwritten(const Selection& selection) const override {
    return reader_->is_unwritten(selection);
  }
  void use_scratch(const fs::path& folder, const Warn& warn) override {
    reader_->use_scratch(folder, warn);
  }
  std::int64_t cache_bytes() const override { return reader_->cache_bytes(); }
  std::int64_t chunks_decoded() const override { return reader_->chunks_decoded(); }

 private:
  // The first file is held open, so it may lose its name. The others are opened as they are needed.
  void require_whole_files() const {
    for (const WatchedFile& file : files_) file.require_whole(&file != &files_.front());
  }

  std::unique_ptr<CellReader> reader_;
  std::vector<WatchedFile> files_;
};

}  // namespace

WatchedFile::WatchedFile(const fs::path& file) {
  std::error_code error;
  path_ = fs::absolute(file, error);
  struct stat status {};
  stat(path_.c_str(), &status);
  device_ = status.st_dev;
  inode_ = status.st_ino;
  size_ = status.st_size;
}

void WatchedFile::require_whole(bool needs_its_name) const {
  struct stat now {};
  const bool is_there = stat(path_.c_str(), &now) == 0 && now.st_ino == inode_;
  if (is_there ? now.st_size >= size_ : !needs_its_name) return;
  throw ReadFailure(fmt::format("{} was {} while it was being read", quote(path_.string()),
                                is_there ? "cut short" : "removed or replaced"));
}

std::unique_ptr<CellReader> guarded(std::unique_ptr<CellReader> reader,
                                    const std::vector<fs::path>& files) {
  return std::make_unique<GuardedReader>(std::move(reader), files);
}

}  // namespace chunkrun
