#include "tuning/disk_rates.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <random>

#include "tiers/scratch_file.hpp"

namespace chunkrun {
namespace {

// A disk's speed depends on what else it is doing, so a bad moment must not be remembered for long.
constexpr double seconds_remembered = 3600;
// The first sync also waits for whatever the file system had pending.
constexpr int disk_trials = 3;
constexpr std::int64_t block_bytes = 4 * mebibyte;
constexpr std::int64_t trial_bytes = 8 * block_bytes;

std::optional<DiskRates> time_disk(const std::filesystem::path& folder) {
  const Descriptor file = open_nameless(folder);
  if (file.get() < 0) return std::nullopt;
  // Noise, since some file systems compress.
  std::vector<std::uint64_t> block(block_bytes / sizeof(std::uint64_t));
  std::generate(block.begin(), block.end(), std::mt19937_64(block.size()));
  bool has_failed = false;
  const auto move_blocks = [&](auto move) {
    for (std::int64_t at = 0; at < trial_bytes && !has_failed; at += block_bytes) {
      has_failed =
          move_all(move, file, reinterpret_cast<std::byte*>(block.data()), block_bytes, at) != 0;
    }
  };
  const double writing = best_seconds_of(disk_trials, [&] {
    move_blocks(pwrite);
    has_failed = has_failed || fdatasync(file.get()) != 0;
  });
  const double reading = best_seconds_of(disk_trials, [&] {
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    move_blocks(pread);
  });
  if (has_failed) return std::nullopt;
  return DiskRates{.write = trial_bytes / writing, .read = trial_bytes / reading};
}

std::optional<DiskRates> parse_if_recent(const std::string& text, double now) {
  const std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() != 3) return std::nullopt;
  const double age = now - parse_real(parts[0]).value_or(0);
  const DiskRates rates{parse_real(parts[1]).value_or(0), parse_real(parts[2]).value_or(0)};
  const bool is_usable = std::abs(age) < seconds_remembered && rates.write >= 1 && rates.read >= 1;
  return is_usable ? std::optional(rates) : std::nullopt;
}

}  // namespace

std::optional<DiskRates> disk_rates_of(const std::filesystem::path& folder, const DiskCache& cache,
                                       std::chrono::system_clock::time_point time) {
  struct stat status {};
  stat(folder.c_str(), &status);
  const std::string key = fmt::format("disk\n{}\n{}", status.st_dev, folder.string());
  const double now = std::chrono::duration<double>(time.time_since_epoch()).count();
  if (const auto known = parse_if_recent(cache.find(key).value_or(""), now)) return known;
  const std::optional<DiskRates> rates = time_disk(folder);
  if (rates) cache.keep(key, fmt::format("{},{},{}", now, rates->write, rates->read));
  return rates;
}

}  // namespace chunkrun
