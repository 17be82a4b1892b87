#pragma once

#include <chunkrun/core/pacing.hpp>

#include "tiers/device_tier.hpp"

namespace chunkrun {

/// Which of a device's reserved window buffers plays each part for each field.
struct WindowBuffers {
  WindowBuffers() = default;
  WindowBuffers(const DeviceTier& device, const Footprint& footprint) {
    const Memory* next = device.windows().data();
    for (const FieldAccess& field : footprint.fields) {
      before.push_back(next++);
      after.push_back(field.written ? next++ : nullptr);
      spare.push_back(field.has_spare ? next++ : nullptr);
    }
    for (std::int64_t i = 0; i < footprint.scratch_buffers; ++i) scratch.push_back(next++);
  }

  /// The buffers of written fields do this after each launch.
  void trade_places() {
    for (std::size_t i = 0; i < before.size(); ++i) {
      if (after[i] != nullptr) std::swap(before[i], after[i]);
    }
  }

  void enqueue(WindowKernel& kernel, cl_command_queue queue, Launch launch, Pacer& pacer) const {
    const std::array handles{handles_of(before), handles_of(after), handles_of(spare),
                             handles_of(scratch)};
    launch.before = handles[0];
    launch.after = handles[1];
    launch.spare = handles[2];
    launch.scratch = handles[3];
    pacer.enqueue(kernel, queue, launch);
  }

  std::vector<const Memory*> before;
  /// These two are null for a field that has no such buffer.
  std::vector<const Memory*> after;
  std::vector<const Memory*> spare;
  std::vector<const Memory*> scratch;

 private:
  static std::vector<cl_mem> handles_of(const std::vector<const Memory*>& memories) {
    std::vector<cl_mem> handles;
    handles.reserve(memories.size());
    for (const Memory* memory : memories)
      handles.push_back(memory == nullptr ? nullptr : memory->buffer.get());
    return handles;
  }
};

}  // namespace chunkrun
