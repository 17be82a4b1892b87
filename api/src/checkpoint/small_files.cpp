#include "checkpoint/small_files.hpp"

#include <fmt/format.h>

#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <fstream>

namespace chunkrun {

std::string contents_of(const std::filesystem::path& file, std::size_t most_bytes) {
  std::ifstream stream(file);
  std::string text;
  for (char next = 0; text.size() < most_bytes && stream.get(next);) text += next;
  if (stream.good() || stream.eof() || (!stream.is_open() && errno == ENOENT)) return text;
  throw IoError(fmt::format("cannot read {}: {}.", quote(file.string()), describe_errno(errno)));
}

void replace_contents(const std::filesystem::path& file, const std::string& text) {
  AtomicFile atomic(file, IfExists::replace);
  if (!(std::ofstream(atomic.draft()) << text << std::flush))
    throw IoError(fmt::format("cannot write {}: {}.", quote(file.string()), describe_errno(errno)));
  atomic.commit();
}

}  // namespace chunkrun
