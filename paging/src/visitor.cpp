#include "visitor.hpp"

namespace chunkrun {
namespace {

// A task is the grain of progress reports and of stopping.
constexpr double seconds_in_task = 0.02;
constexpr std::size_t most_launches_in_task = 64;

// The buffers of written fields trade places after each launch.
template <class Buffer>
void trade_places(std::vector<Buffer>& before, std::vector<Buffer>& after) {
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (after[i] != nullptr) std::swap(before[i], after[i]);
  }
}

std::vector<cl_mem> buffers_of(const std::vector<const Memory*>& memories) {
  std::vector<cl_mem> buffers;
  buffers.reserve(memories.size());
  for (const Memory* memory : memories)
    buffers.push_back(memory == nullptr ? nullptr : memory->buffer.get());
  return buffers;
}

struct LaunchTask {
  WindowKernel& kernel;
  cl_command_queue queue;
  std::vector<cl_mem> before;
  std::vector<cl_mem> after;
  std::vector<Launch> launches;

  cl::Event operator()() {
    for (Launch& launch : launches) {
      launch.before = before;
      launch.after = after;
      kernel.enqueue(queue, launch);
      trade_places(before, after);
    }
    return cl::marker(queue);
  }
};

}  // namespace

Visitor::Visitor(DeviceTier& device, WindowKernel& kernel, const Footprint& footprint,
                 const Band& band, cl_mem totals, std::int64_t word_count)
    : device_(device),
      kernel_(kernel),
      profile_(kernel.profile()),
      reach_(footprint.reach),
      pitch_(band.pitch),
      totals_(totals),
      word_count_(word_count) {
  if (band.tiles.empty()) return;
  const Memory* buffer = device.windows().data();
  for (const FieldAccess& field : footprint.fields) {
    before_.push_back(buffer++);
    after_.push_back(field.written ? buffer++ : nullptr);
  }
}

Launch Visitor::next_launch(const Epoch& epoch, const Window& window,
                            std::span<const std::int64_t> checks, std::int64_t done) {
  Launch launch{.window = window.extent,
                .pitch = pitch_,
                .first_step = epoch.first_step + done,
                .steps = std::min(profile_.fused_steps, epoch.steps - done)};
  if (const auto check = std::upper_bound(checks.begin(), checks.end(), done);
      check != checks.end()) {
    const std::int64_t distance = *check - done;
    if (distance > profile_.tallied_steps) {
      launch.steps = std::min(launch.steps, distance - profile_.tallied_steps);
    } else {
      launch.steps = distance;
      launch.tally = {window.core.relative_to(window.extent), totals_,
                      (check - checks.begin()) * word_count_};
    }
  }
  const auto cells_after = [&](std::int64_t steps) {
    return window.core.grown(reach_ * (epoch.steps - done - steps)).clipped(window.extent);
  };
  launch.target = cells_after(launch.steps).relative_to(window.extent);
  std::int64_t cells = 0;
  for (std::int64_t steps = 1; steps <= launch.steps; ++steps) cells += cells_after(steps).cells();
  device_.count_launch(cells);
  return launch;
}

void Visitor::advance(const Epoch& epoch, const Window& window,
                      std::span<const std::int64_t> checks, const TaskListener& listener) {
  for (std::int64_t done = 0; done < epoch.steps;) {
    LaunchTask task{kernel_, device_.compute().queue(), buffers_of(before_), buffers_of(after_)};
    double updates = 0;
    while (done < epoch.steps && task.launches.size() < most_launches_in_task &&
           updates <= profile_.updates_per_second * seconds_in_task) {
      const std::int64_t steps =
          task.launches.emplace_back(next_launch(epoch, window, checks, done)).steps;
      done += steps;
      updates += static_cast<double>(window.core.cells() * steps);
      trade_places(before_, after_);
    }
    listener(device_.compute().submit({}, std::move(task)), updates);
  }
}

}  // namespace chunkrun
