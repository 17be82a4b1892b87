#include <fmt/format.h>
#include <sys/stat.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/output_files.hpp>

#include "chunks/encoder_pool.hpp"
#include "files/drafts.hpp"
#include "geotiff/side_files.hpp"
#include "zarr/zarr_file.hpp"

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

// Whether `inner`, which need not exist, is somewhere below the folder `outer`.
bool lies_in(const fs::path& inner, const fs::path& outer) {
  std::error_code error;
  if (!fs::is_directory(outer, error)) return false;
  for (fs::path path = identity_of(inner); path.has_relative_path();) {
    path = path.parent_path();
    if (fs::equivalent(path, outer, error)) return true;
  }
  return false;
}

// Each node may have a folder of its own under one name, so rank 0 leaves a sign for the others.
bool is_seen_by_all(const fs::path& identity, const Team& team) {
  fs::path sign = draft_for(identity);
  const bool has_made = team.rank == 0 && mkdir(sign.c_str(), 0700) == 0;
  const std::shared_ptr<void> removal(nullptr, [&](void*) {
    if (has_made) rmdir(sign.c_str());
  });
  sign.replace_filename(team.exchange(sign.filename()).front());
  std::error_code error;
  return !contains(team.exchange(fs::is_directory(sign, error) ? "yes" : "no"), "no");
}

}  // namespace

fs::path identity_of(const fs::path& file) {
  std::error_code error;
  const fs::path canonical = fs::weakly_canonical(fs::absolute(file, error), error);
  if (error) return file;
  return canonical.has_filename() ? canonical : canonical.parent_path();
}

void refuse_if_input(const fs::path& output, const std::vector<fs::path>& inputs) {
  for (const fs::path& side_file : side_files_of(output)) refuse_if_input(side_file, inputs);
  for (const fs::path& input : inputs) {
    std::error_code error;
    const bool is_same = fs::equivalent(output, input, error);
    const bool is_inside = !is_same && lies_in(output, input);
    if (!is_same && !is_inside && (input.empty() || !lies_in(input, output))) continue;
    throw UsageError(fmt::format(
        "the output {} {} an input, and inputs are never modified. Choose another name.",
        quote(output.string()),
        is_same     ? "is also"
        : is_inside ? "lies in"
                    : "holds"));
  }
}

OutputFiles::OutputFiles(std::string history, std::optional<Format> format, Warn warn)
    : history_(std::move(history)),
      format_(format),
      warn_(once_each(std::move(warn))),
      pool_(std::make_shared<EncoderPool>()) {}

OutputFile* OutputFiles::open(const fs::path& file, IfExists if_exists, const Team& team) {
  const fs::path identity = identity_of(without_links(file));
  const auto known = std::ranges::find(files_, identity, &Entry::identity);
  if (known != files_.end()) return known->file ? &*known->file : nullptr;
  for (const Entry& other : files_) {
    if (!(identity / "").string().starts_with((other.identity / "").string()) &&
        !(other.identity / "").string().starts_with((identity / "").string()))
      continue;
    throw UsageError(fmt::format("of the outputs {} and {}, one would lie in the other.",
                                 quote(other.identity.string()), quote(identity.string())));
  }

  TargetOptions options{.if_exists = if_exists, .format = format_for(file, format_), .warn = warn_};
  const bool is_zarr = options.format == Format::zarr || options.format == Format::zarr2;
  if (!is_zarr && is_zarr_node(identity.parent_path())) {
    warn_(
        fmt::format("{} is a file of the format {}, and will not be an array of the Zarr store "
                    "that it lies in.",
                    quote(file.string()), name_of(options.format)));
  }
  if (team.count > 1 && is_zarr && is_seen_by_all(identity, team)) options.team = team;
  if (team.rank != 0 && options.team.count == 1) {
    files_.push_back({identity});
    return nullptr;
  }
  OutputFile& opened = *files_.emplace_back(Entry{identity, OutputFile(file, options, pool_)}).file;
  if (!history_.empty()) opened.add_history(history_);
  return &opened;
}

void OutputFiles::finish() {
  for (Entry& entry : files_) {
    if (entry.file) entry.file->finish();
  }
}

void OutputFiles::discard() {
  for (Entry& entry : files_) {
    if (entry.file) entry.file->discard();
  }
}

void OutputFiles::commit() {
  finish();
  for (Entry& entry : files_) {
    if (entry.file) entry.file->commit();
  }
}

}  // namespace chunkrun
