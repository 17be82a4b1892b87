#pragma once

#include <chunkrun/core/descriptor.hpp>
#include <filesystem>

#include "memory/block_pool.hpp"

namespace chunkrun {

/// Spilled tiles, in a file that has no name.
class ScratchFile {
 public:
  ScratchFile(Failure& failure, const Timeline& timeline, std::filesystem::path folder);

  /// Throws UsageError unless the file can grow to `bytes`.
  void require(std::int64_t bytes);

  /// Starts writing the first `bytes` of a host block to a slot of that size.
  BlockRef write(Block& from, std::int64_t bytes, std::int64_t slot_bytes);
  /// Starts reading a slot back.
  void read(Block& slot, Block& to, std::int64_t bytes);

  void mark(Tickets& tickets);
  /// Whether it has been needed, and lies on a file system such as tmpfs.
  bool is_open_in_memory() const { return file_.get() >= 0 && is_in_memory(file_); }
  bool holds_tiles() const { return slots_.bytes_taken() > 0; }
  std::int64_t bytes_written() const { return bytes_written_; }

 private:
  /// Returns 0, or the reason as an errno.
  int open_once();
  [[noreturn]] void fail(const char* action, int code) const;

  std::filesystem::path folder_;
  Descriptor file_;
  BlockPool slots_;
  std::int64_t bytes_written_ = 0;
  Lane writer_;
  Lane reader_;
};

}  // namespace chunkrun
