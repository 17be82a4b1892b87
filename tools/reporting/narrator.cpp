#include "reporting/narrator.hpp"

#include <fmt/format.h>

#include <iostream>
#include <utility>

#include "reporting/messages.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {

Narrator::Narrator(std::vector<DeviceInfo> devices, RunOptions& options, bool quiet,
                   bool has_stop_test)
    : devices_(std::move(devices)) {
  options.on_start = [this, quiet, has_stop_test, steps = options.steps](
                         const Plan& plan, const std::string& kernel) {
    const std::lock_guard lock(mutex_);
    name_device();
    if (quiet) return;
    std::cerr << "plan:   " + describe(plan, kernel) + "\n";
    progress_.emplace(
        static_cast<double>(plan.grid.cells() * plan.depth) * static_cast<double>(steps),
        share_at_start_);
    if (has_stop_test) progress_->note_test("no stop test yet");
  };
  options.on_test = [this](std::int64_t step, const std::string& distance) {
    const std::lock_guard lock(mutex_);
    if (progress_)
      progress_->note_test(fmt::format(
          "at step {}, {}", step, distance.empty() ? "the condition does not hold" : distance));
  };
  options.on_progress = [this](double share_done) {
    const std::lock_guard lock(mutex_);
    if (progress_) progress_->show(share_done);
  };
}

void Narrator::say(const std::string& line) {
  const std::lock_guard lock(mutex_);
  if (progress_) progress_->clear();
  std::cerr << line;
}

void Narrator::warn(const std::string& message) {
  const std::lock_guard lock(mutex_);
  if (progress_) progress_->clear();
  tool::warn(message);
}

void Narrator::finish() {
  const std::lock_guard lock(mutex_);
  progress_.reset();
  name_device();
}

void Narrator::name_device() {
  if (std::exchange(has_named_device_, true)) return;
  for (const DeviceInfo& device : devices_) std::cerr << "device: " + describe(device) + "\n";
}

}  // namespace chunkrun::tool
