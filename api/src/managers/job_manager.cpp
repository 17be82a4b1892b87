#include "managers/job_manager.hpp"

#include <chunkrun/core/units.hpp>
#include <chunkrun/paging/host_budget.hpp>
#include <chunkrun/paging/ranks.hpp>

namespace chunkrun {
namespace {

constexpr std::int64_t most_kept_bytes = 128 * mebibyte;
// A larger job takes much longer than a new manager does.
constexpr std::int64_t most_kept_cells = std::int64_t{1} << 22;
constexpr std::size_t most_kept_shapes = 8;

// A manager could not hand these from one job to the next.
bool is_tied_to_its_job(const ManagerOptions& options) {
  return options.on_span || options.on_compiling || (options.ranks && options.ranks->count() > 1);
}

bool are_alike(const ManagerOptions& one, const ManagerOptions& other) {
  const auto settings = [](const ManagerOptions& options) {
    return std::tie(options.contexts, options.device_memory, options.host_memory, options.scratch,
                    options.seconds_worth_measuring, options.seconds_worth_overlapping,
                    options.tile, options.transfer);
  };
  return settings(one) == settings(other) && one.cache.is_enabled() == other.cache.is_enabled() &&
         std::ranges::equal(one.devices, other.devices, {}, &DeviceInfo::id, &DeviceInfo::id);
}

}  // namespace

JobManager::JobManager(const ManagerOptions& asked, const std::shared_ptr<Voice>& voice)
    : ChunkManager(speaking_through(voice, asked)), asked_(asked), voice_(voice) {
  asked_.on_warning = nullptr;
}

ManagerOptions JobManager::speaking_through(const std::shared_ptr<Voice>& voice,
                                            ManagerOptions options) {
  voice->warn = std::exchange(options.on_warning, [voice](const std::string& message) {
    const std::lock_guard lock(voice->mutex);
    voice->has_warned = true;
    if (voice->warn) voice->warn(message);
  });
  return options;
}

bool JobManager::turn_to(Warn warn) {
  const std::lock_guard lock(voice_->mutex);
  voice_->warn = std::move(warn);
  return !voice_->has_warned;
}

Statistics JobManager::end_job() {
  Statistics all = statistics().get();
  const Statistics before = std::exchange(totals_, all);
  for (const auto count :
       {&Statistics::bytes_read, &Statistics::bytes_written, &Statistics::bytes_spilled})
    all.*count -= before.*count;
  using Device = DeviceStatistics;
  for (std::size_t i = 0; i < before.devices.size(); ++i) {
    for (const auto count :
         {&Device::bytes_up, &Device::bytes_down, &Device::cache_hits, &Device::cache_misses,
          &Device::evictions, &Device::launches, &Device::cells_computed})
      all.devices[i].*count -= before.devices[i].*count;
  }
  return all;
}

std::unique_ptr<JobManager> SpareManager::exchange(std::unique_ptr<JobManager> manager) {
  const std::lock_guard lock(mutex_);
  return std::exchange(kept_, std::move(manager));
}

std::unique_ptr<JobManager> SpareManager::take(const ManagerOptions& options) {
  // A kept manager with other options is destroyed first, so that its memory is not on top of this
  // job's budget.
  if (std::unique_ptr<JobManager> kept = exchange(nullptr);
      kept && !is_tied_to_its_job(options) && are_alike(kept->asked_, options) &&
      kept->options().scratch == scratch_folder_of(options)) {
    kept->turn_to(options.on_warning);
    return kept;
  }
  return std::make_unique<JobManager>(options);
}

void SpareManager::offer(std::unique_ptr<JobManager> manager, Shape shape) {
  std::vector<Shape>& shapes = manager->shapes_;
  if (std::ranges::count(shapes, shape) == 0) shapes.push_back(shape);
  if (is_tied_to_its_job(manager->asked_) || shape.cells() > most_kept_cells ||
      shapes.size() > most_kept_shapes)
    return;
  const Statistics& all = manager->totals_;
  std::int64_t bytes = all.host_peak_bytes;
  for (const DeviceStatistics& device : all.devices) bytes += device.peak_bytes;
  if (bytes <= most_kept_bytes && all.bytes_spilled == 0 && manager->turn_to(nullptr))
    exchange(std::move(manager));
}

}  // namespace chunkrun
