#include "guarded_reader.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <chunkrun/core/text.hpp>
#include <set>

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

class GuardedReader final : public CellReader {
 public:
  GuardedReader(std::unique_ptr<CellReader> reader, const std::vector<fs::path>& files)
      : reader_(std::move(reader)) {
    std::set<std::pair<dev_t, ino_t>> known;
    for (const fs::path& file : files) {
      std::error_code error;
      Seen seen{fs::absolute(file, error)};
      if (stat(seen.path.c_str(), &seen.status) == 0 &&
          known.emplace(seen.status.st_dev, seen.status.st_ino).second)
        files_.push_back(std::move(seen));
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
  std::int64_t cache_bytes() const override { return reader_->cache_bytes(); }
  std::int64_t chunks_decoded() const override { return reader_->chunks_decoded(); }

 private:
  struct Seen {
    fs::path path;
    struct stat status {};
  };

  // The first file is held open, so it may lose its name. The others are opened as they are needed.
  void require_whole_files() const {
    for (const Seen& seen : files_) {
      struct stat now {};
      const bool is_there = stat(seen.path.c_str(), &now) == 0 && now.st_ino == seen.status.st_ino;
      if (is_there ? now.st_size >= seen.status.st_size : &seen == &files_.front()) continue;
      throw ReadFailure(fmt::format("{} was {} while it was being read", quote(seen.path.string()),
                                    is_there ? "cut short" : "removed or replaced"));
    }
  }

  std::unique_ptr<CellReader> reader_;
  std::vector<Seen> files_;
};

}  // namespace

std::unique_ptr<CellReader> guarded(std::unique_ptr<CellReader> reader,
                                    const std::vector<fs::path>& files) {
  return std::make_unique<GuardedReader>(std::move(reader), files);
}

}  // namespace chunkrun
