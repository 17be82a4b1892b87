#include <chunkrun/core/kernel_turn.hpp>
#include <condition_variable>
#include <mutex>

namespace chunkrun::cl {
namespace {

struct Turns {
  std::mutex mutex;
  std::condition_variable ended;
  cl_command_queue holder = nullptr;
  std::int64_t count = 0;
};

// The driver's table is one for the whole process, so this must be too. It is never destroyed,
// since the driver's threads may outlive statics.
Turns& turns() {
  static auto* const all = new Turns;
  return *all;
}

void CL_CALLBACK end_turn(cl_event /*command*/, cl_int /*status*/, void* /*data*/) {
  const std::lock_guard lock(turns().mutex);
  if (--turns().count == 0) turns().ended.notify_all();
}

}  // namespace

bool KernelTurn::is_needed_on(cl_command_queue queue) {
  cl_device_id device = nullptr;
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, nullptr);
  const auto text_of = [&](cl_device_info what) {
    std::array<char, 256> text{};
    clGetDeviceInfo(device, what, text.size() - 1, text.data(), nullptr);
    return std::string(text.data());
  };
  const std::string version = text_of(CL_DRIVER_VERSION);
  return version.find('.') == 1 && version.front() < '7' &&
         text_of(CL_DEVICE_VERSION).find("PoCL") != std::string::npos;
}

KernelTurn::KernelTurn(cl_command_queue queue) : queue_(queue) {
  std::unique_lock lock(turns().mutex);
  turns().ended.wait(lock, [&] { return turns().count == 0 || turns().holder == queue; });
  turns().holder = queue;
  ++turns().count;
}

KernelTurn::~KernelTurn() {
  if (!is_kept_) end_turn(nullptr, CL_COMPLETE, nullptr);
}

void KernelTurn::keep_until(const Event& command) {
  check(clSetEventCallback(command.get(), CL_COMPLETE, end_turn, nullptr), "follow a kernel");
  is_kept_ = true;
  flush(queue_);
}

}  // namespace chunkrun::cl
