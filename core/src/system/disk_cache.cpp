#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/disk_cache.hpp>
#include <chunkrun/core/host.hpp>
#include <chunkrun/core/units.hpp>
#include <cstdlib>
#include <fstream>
#include <map>

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t most_bytes = 256 * mebibyte;
constexpr std::string_view prefix = "entry-";
constexpr std::string_view draft_suffix = ".XXXXXX";

// FNV-1a. A clash of names costs only a miss, since an entry holds its whole key.
std::uint64_t hash_of(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

std::string header_for(std::string_view key, std::string_view value) {
  return fmt::format("chunkrun cache 1 {:016x} {:016x}\n{}", hash_of(value), key.size(), key);
}

// The folder may be one of the user's own, with other files in it.
bool is_entry_name(std::string_view name) {
  constexpr std::size_t hash_end = prefix.size() + 16;
  return name.starts_with(prefix) &&
         std::min(name.find_first_not_of("0123456789abcdef", prefix.size()), name.size()) ==
             hash_end &&
         (name.size() == hash_end || name.size() == hash_end + draft_suffix.size());
}

void drop_oldest(const fs::path& folder) {
  std::multimap<fs::file_time_type, std::pair<fs::path, std::uintmax_t>, std::greater<>>
      newest_first;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (!is_entry_name(entry->path().filename().string())) continue;
    std::error_code gone;
    const std::uintmax_t bytes = entry->file_size(gone);
    if (!gone) newest_first.insert({entry->last_write_time(gone), {entry->path(), bytes}});
  }
  std::uintmax_t total = 0;
  for (const auto& [time, file] : newest_first) {
    if ((total += file.second) > most_bytes) fs::remove(file.first, error);
  }
}

}  // namespace

fs::path DiskCache::default_folder() {
  if (const auto own = environment_variable("CHUNKRUN_CACHE_DIR")) return *own;
  const fs::path caches = environment_variable("XDG_CACHE_HOME").value_or("");
  if (caches.is_absolute()) return caches / "chunkrun";
  const fs::path home = environment_variable("HOME").value_or("");
  return home.is_absolute() ? home / ".cache" / "chunkrun" : fs::path();
}

fs::path DiskCache::file_for(std::string_view key) const {
  return folder_ / fmt::format("{}{:016x}", prefix, hash_of(key));
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (!is_enabled()) return std::nullopt;
  const fs::path file = file_for(key);
  // An entry may be a program, so another user's is not trusted.
  struct stat status {};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
      static_cast<std::uintmax_t>(status.st_size) > most_bytes)
    return std::nullopt;
  std::string text(static_cast<std::size_t>(status.st_size), '\0');
  std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text));
  std::string value = text.substr(std::min(text.size(), header_for(key, "").size()));
  if (!text.starts_with(header_for(key, value))) return std::nullopt;
  return value;
}

void DiskCache::keep(std::string_view key, std::string_view value) const {
  if (!is_enabled()) return;
  std::error_code error;
  fs::create_directories(folder_, error);
  std::string draft = file_for(key).string().append(draft_suffix);
  const Descriptor file(mkstemp(draft.data()));
  if (file.get() < 0) return;
  // An entry that is cut short fails its hash, so nothing needs syncing.
  const std::string text = header_for(key, value).append(value);
  if (write(file.get(), text.data(), text.size()) == std::ssize(text))
    fs::rename(draft, file_for(key), error);
  fs::remove(draft, error);
  drop_oldest(folder_);
}

}  // namespace chunkrun
