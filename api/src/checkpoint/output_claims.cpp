#include "checkpoint/output_claims.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/atomic_file.hpp>
#include <set>

#include "checkpoint/checksum.hpp"
#include "checkpoint/small_files.hpp"

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

// Version 1 has no such line, and just a path on each.
constexpr std::string_view claims_header = "chunkrun outputs 2\n";

// A folder's files in order, or else the file itself.
std::set<fs::path> files_in(const fs::path& output, const fs::path& name) {
  std::error_code error;
  if (!fs::is_directory(output, error)) return {output};
  std::set<fs::path> files;
  for (fs::recursive_directory_iterator entry(output, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->is_regular_file(error)) files.insert(entry->path());
  }
  if (error)
    throw IoError(fmt::format("cannot read {}: {}.", quote(name.string()), error.message()));
  return files;
}

std::string made_line(const fs::path& contents, const fs::path& name) {
  std::vector<std::byte> buffer(mebibyte);
  std::int64_t size = 0;
  std::uint32_t crc = 0;
  for (const fs::path& path : files_in(contents, name)) {
    const std::string key = path.string().substr(contents.string().size());
    if (!key.empty()) crc = crc_of(key.data(), std::ssize(key), crc);
    const Stream file = open_to_read(path.c_str());
    while (const auto count = static_cast<std::int64_t>(
               file ? std::fread(buffer.data(), 1, buffer.size(), file.get()) : 0)) {
      crc = crc_of(buffer.data(), count, crc);
      size += count;
    }
    if (!file || std::ferror(file.get()) != 0)
      throw IoError(
          fmt::format("cannot read {}: {}.", quote(name.string()), describe_errno(errno)));
  }
  return fmt::format("made {} {:08x} {}", size, crc, printable(name.string()));
}

std::string draft_line(const fs::path& draft) {
  return "draft " + AtomicFile::tag_of(draft);
}

}  // namespace

bool OutputClaims::is_own_file(const Path& file, bool has_checkpoint) {
  const std::string start = contents_of(file, 4 * kibibyte);
  if (file.filename() == finished_name)
    return start.starts_with("steps ") && start.find("\ncodec ") != std::string::npos;
  return start.starts_with(claims_header) || (has_checkpoint && start.starts_with('/'));
}

std::vector<std::string> OutputClaims::lines_starting(std::string_view word) const {
  const std::string text = contents_of(claims_);
  std::vector<std::string> lines;
  for (std::size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos;
       start = end + 1) {
    if (text.compare(start, word.size(), word) == 0)
      lines.push_back(text.substr(start, end - start));
  }
  return lines;
}

void OutputClaims::replace_lines(const std::vector<std::string>& drafts,
                                 const std::vector<std::string>& made) const {
  std::string text(claims_header);
  for (const auto* lines : {&drafts, &made}) {
    for (const std::string& line : *lines) text += line + '\n';
  }
  replace_contents(claims_, text);
}

const std::string& OutputClaims::line_for(const Path& output) const {
  if (!known_lines_.contains(output)) known_lines_[output] = made_line(output, output);
  return known_lines_.at(output);
}

// That version wrote the claims just before its outputs' last bytes, and `finished` just after.
bool OutputClaims::was_made_by_version_1(const Path& output) const {
  std::error_code error;
  const auto written = [&](const Path& file) { return fs::last_write_time(file, error); };
  return contains(lines_starting("/"), printable(output.string())) &&
         written(claims_) <= written(output) && written(output) <= written(finished_);
}

bool OutputClaims::has_made(const Path& output) const {
  if (std::error_code error;
      !fs::is_regular_file(output, error) && !fs::is_directory(output, error))
    return false;
  const std::vector<std::string> made = lines_starting("made ");
  return (!made.empty() && contains(made, line_for(output))) || was_made_by_version_1(output);
}

void OutputClaims::begin(const std::vector<ClaimedFile>& outputs) const {
  const std::vector<std::string> left = lines_starting("draft ");
  std::vector<std::string> made = lines_starting("made ");
  std::vector<std::string> drafts;
  std::map<Path, std::vector<Path>> doomed_by_folder;
  for (const ClaimedFile& output : outputs) {
    drafts.push_back(draft_line(output.draft));
    if (was_made_by_version_1(output.target)) made.push_back(line_for(output.target));
    if (!left.empty()) doomed_by_folder.try_emplace(output.target.parent_path());
  }
  std::error_code error;
  for (auto& [folder, doomed] : doomed_by_folder) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      if (contains(left, draft_line(entry.path()))) doomed.push_back(entry.path());
    }
    for (const Path& file : doomed) fs::remove_all(file, error);
  }
  replace_lines(drafts, made);
}

void OutputClaims::claim(const std::vector<ClaimedFile>& outputs) {
  std::vector<std::string> made = lines_starting("made ");
  for (const ClaimedFile& output : outputs)
    made.push_back(known_lines_[output.target] = made_line(output.draft, output.target));
  replace_lines(lines_starting("draft "), made);
}

void OutputClaims::forget_outputs() const {
  if (!lines_starting("made ").empty()) replace_lines(lines_starting("draft "), {});
}

std::string OutputClaims::finished_text(std::string summary,
                                        const std::vector<ClaimedFile>& outputs) const {
  for (const ClaimedFile& output : outputs) summary += line_for(output.target) + '\n';
  return summary;
}

void OutputClaims::mark_finished(const std::string& summary,
                                 const std::vector<ClaimedFile>& outputs) const {
  replace_contents(finished_, finished_text(summary, outputs));
}

bool OutputClaims::is_finished(const std::string& summary,
                               const std::vector<ClaimedFile>& outputs) const {
  const std::string text = contents_of(finished_);
  if (!text.starts_with(summary) ||
      !std::all_of(outputs.begin(), outputs.end(),
                   [&](const ClaimedFile& output) { return has_made(output.target); }))
    return false;
  // Version 1 has only the summary.
  return text == summary || text == finished_text(summary, outputs);
}

void OutputClaims::mark_unfinished() const {
  fs::remove(finished_);
}

}  // namespace chunkrun
