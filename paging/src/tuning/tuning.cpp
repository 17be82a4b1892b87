#include "tuning/tuning.hpp"

#include <fmt/format.h>

#include <chunkrun/core/drivers.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>

#include "stepping/window_buffers.hpp"
#include "tuning/disk_rates.hpp"

namespace chunkrun {
namespace {

// Trying other kernels means compiling them, so only a run this many times longer than one that is
// worth measuring does so.
constexpr double measurements_in_contest = 40;
constexpr double seconds_in_timing = 0.01;
// Timings vary by a few percent, and the default shape should not lose by chance.
constexpr double winning_margin = 1.06;
// A link with both ways busy keeps this much of its speed each way.
constexpr double two_way_share = 0.8;

struct Tuned {
  /// 0 for the default kernel, and otherwise one more than a rival's index.
  std::size_t choice = 0;
  double updates_per_second = 0;
  bool was_contested = false;

  std::string text() const {
    return fmt::format("{},{},{:d}", choice, updates_per_second, was_contested);
  }

  static std::optional<Tuned> parse(const std::optional<std::string>& text) {
    const std::string whole = text.value_or("");
    const std::vector<std::string_view> parts = split(whole, ',');
    if (parts.size() != 3) return std::nullopt;
    const std::int64_t choice = parse_integer(parts[0]).value_or(-1);
    const double rate = parse_real(parts[1]).value_or(0);
    if (choice < 0 || !(rate >= 1 && rate < 1e20)) return std::nullopt;
    return Tuned{static_cast<std::size_t>(choice), rate, parts[2] == "1"};
  }
};

// As a multiple of the time that is worth a measurement.
double length_of_run(const ManagerOptions& options, const Workload& work, const RunRequest& run,
                     const Preparation& prepared) {
  double rate = 0;
  for (const auto& kernel : prepared.kernels) rate += kernel->profile().updates_per_second;
  // A stop test's limit says little of how long the run will be.
  constexpr std::int64_t likely_tested_steps = 1024;
  const std::int64_t steps = std::min(work.steps - run.options.first_step,
                                      work.check_every ? likely_tested_steps : max_steps);
  return static_cast<double>(work.tiling.grid().cells()) * static_cast<double>(steps) / rate /
         options.seconds_worth_measuring;
}

// Times launches on whatever the device's window buffers hold.
double measure_speed(DeviceTier& device, WindowKernel& kernel, const Workload& work,
                     const Band& band) {
  const KernelProfile profile = kernel.profile();
  const double updates = profile.updates_per_second * seconds_in_timing;
  Box window = Box::of(band.window).clipped(Box::of(work.tiling.grid()));
  const auto rows_needed =
      static_cast<std::int64_t>(updates) / (window.cols() * profile.fused_steps);
  // Enough rows that those round a strip do not show. A volume's are planes, and each takes long.
  const std::int64_t margins = work.footprint.depth == 1 ? 32 : 4;
  window.bottom = std::min(
      window.bottom,
      std::max(rows_needed, margins * (work.footprint.reach.rows + 1) * profile.fused_steps));
  const auto updates_in_launch = static_cast<double>(window.cells() * profile.fused_steps);
  const auto launches = static_cast<int>(std::clamp(updates / updates_in_launch, 1.0, 64.0));
  const WindowBuffers buffers(device, work.footprint);
  const Launch launch{
      .window = window, .target = window, .pitch = band.pitch, .steps = profile.fused_steps};
  const cl::Queue queue = device.context().make_queue();
  Pacer idle;
  return updates_in_launch * launches / best_seconds_of(3, [&] {
           for (int i = 0; i < launches; ++i) buffers.enqueue(kernel, queue.get(), launch, idle);
           cl::check(clFinish(queue.get()), "time a kernel");
         });
}

void adopt(Preparation& prepared, std::size_t device, double updates_per_second) {
  KernelProfile& profile = prepared.machines[device].kernel;
  profile = prepared.kernels[device]->profile();
  profile.updates_per_second = updates_per_second;
}

// Devices of one model take the first one's measurement, so that their bands stay even.
std::size_t first_of_model(const std::vector<DeviceInfo>& devices, std::size_t index) {
  std::size_t first = 0;
  while (cache_key_of(devices[first]) != cache_key_of(devices[index])) ++first;
  return first;
}

}  // namespace

void recall_tuning(const ManagerOptions& options, std::deque<DeviceTier>& tiers, Workload& work,
                   const RunRequest& run, Preparation& prepared) {
  const double length = length_of_run(options, work, run, prepared);
  const std::vector<DeviceInfo>& devices = options.devices;
  prepared.holds_contest = length >= measurements_in_contest;
  prepared.unmeasured.assign(devices.size(), std::nullopt);
  if (length < 1 && are_one_model(devices)) return;
  const auto bytes = static_cast<double>(work.tiling.grid().cells() * work.cell().bytes());
  if (bytes > static_cast<double>(std::max(work.host_bytes, gibibyte)) && work.steps > 1 &&
      !run.options.only_plans)
    work.disk = disk_rates_of(*options.scratch, options.cache).value_or(work.disk);
  for (DeviceTier& device : tiers) {
    const std::size_t i = device.index();
    if (const auto rate = device.link().bytes_per_second())
      prepared.machines[i].link_bytes_per_second = two_way_share * *rate;
    if (!prepared.kernels[i]->profile().can_be_timed || !run.rule->constants().empty()) continue;
    const std::string identity = prepared.kernels[i]->identity();
    const std::string key =
        identity.empty() ? "" : fmt::format("tuning\n{}{}", cache_key_of(devices[i]), identity);
    const auto known = device.tunings.find(key);
    const std::optional<Tuned> tuned =
        Tuned::parse(known != device.tunings.end() ? known->second : options.cache.find(key));
    if (!tuned || (prepared.holds_contest && !tuned->was_contested)) {
      prepared.unmeasured[i] = key;
      continue;
    }
    if (tuned->choice > 0) {
      if (auto rival = run.rule->compile_rival(device.context(), work.tiling.grid(),
                                               work.longest_visit(), tuned->choice - 1))
        prepared.kernels[i] = std::move(rival);
    }
    adopt(prepared, i, tuned->updates_per_second);
  }
}

bool tune(const ManagerOptions& options, std::deque<DeviceTier>& tiers, const Workload& work,
          const RunRequest& run, Preparation& prepared) {
  std::vector<std::optional<Tuned>> results(prepared.kernels.size());
  for (DeviceTier& device : tiers) {
    const std::size_t i = device.index();
    const Band& band = prepared.plan.bands[i];
    if (!prepared.unmeasured[i] || band.tiles.empty()) continue;
    const auto rival_at = [&](std::size_t index) {
      return run.rule->compile_rival(device.context(), work.tiling.grid(), work.longest_visit(),
                                     index);
    };
    std::optional<Tuned>& best = results[i] = results[first_of_model(options.devices, i)];
    if (best && best->choice > 0) prepared.kernels[i] = rival_at(best->choice - 1);
    if (!best) {
      best = {0, measure_speed(device, *prepared.kernels[i], work, band), prepared.holds_contest};
      for (std::size_t index = 0; prepared.holds_contest; ++index) {
        if (run.options.stop.stop_requested()) throw Cancelled();
        std::unique_ptr<WindowKernel> rival = rival_at(index);
        if (!rival) break;
        const double rate = measure_speed(device, *rival, work, band);
        if (rate < winning_margin * best->updates_per_second) continue;
        best = {index + 1, rate, true};
        prepared.kernels[i] = std::move(rival);
      }
    }
    adopt(prepared, i, best->updates_per_second);
    const std::string& key = *prepared.unmeasured[i];
    device.tunings[key] = best->text();
    // A small window says little of a large one's speed.
    constexpr std::int64_t telling_cells = std::int64_t{1} << 20;
    if (!key.empty() && band.window.cells() * work.footprint.depth >= telling_cells)
      options.cache.keep(key, best->text());
  }
  return std::any_of(results.begin(), results.end(),
                     [](const auto& result) { return result.has_value(); });
}

}  // namespace chunkrun
