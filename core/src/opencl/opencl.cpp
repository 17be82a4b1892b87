#include <fmt/format.h>

#include <chrono>
#include <chunkrun/core/device_words.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/kernel_turn.hpp>
#include <chunkrun/core/opencl.hpp>
#include <optional>
#include <thread>

#include "opencl/followed_launch.hpp"

namespace chunkrun::cl {
namespace {

template <class Value>
Value event_value(cl_event event, cl_event_info key) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the value may be a handle.
  check(clGetEventInfo(event, key, sizeof(Value), &value, nullptr), "query an event");
  return value;
}

bool is_on_cpu(cl_command_queue queue) {
  cl_device_id device = nullptr;
  cl_device_type type = 0;
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, nullptr);
  clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
  return type == CL_DEVICE_TYPE_CPU;
}

}  // namespace

void check(cl_int status, std::string_view action) {
  switch (status) {
    case CL_SUCCESS: return;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_RESOURCES:
    case CL_OUT_OF_HOST_MEMORY:
      throw DeviceMemoryError(
          fmt::format("OpenCL could not {}: it ran out of memory or resources (error {}). Free the "
                      "device of other work, or lower its budget.",
                      action, status));
    default: throw DeviceError(fmt::format("OpenCL could not {} (error {}).", action, status));
  }
}

Event marker(cl_command_queue queue) {
  cl_event event = nullptr;
  check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &event), "enqueue a marker");
  return Event(event);
}

void clear_words(cl_command_queue queue, cl_mem buffer, std::int64_t count, std::int64_t first) {
  const cl_ulong zero = 0;
  check(clEnqueueFillBuffer(queue, buffer, &zero, sizeof zero, 8 * static_cast<std::size_t>(first),
                            static_cast<std::size_t>(count) * sizeof zero, 0, nullptr, nullptr),
        "clear device memory");
}

Event read_words(cl_command_queue queue, cl_mem buffer, std::span<std::uint64_t> words,
                 std::int64_t first) {
  cl_event event = nullptr;
  check(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 8 * static_cast<std::size_t>(first),
                            words.size_bytes(), words.data(), 0, nullptr, &event),
        "read a result");
  return Event(event);
}

Event write_words(cl_command_queue queue, cl_mem buffer, std::span<const std::uint64_t> words,
                  std::int64_t first) {
  cl_event event = nullptr;
  check(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 8 * static_cast<std::size_t>(first),
                             words.size_bytes(), words.data(), 0, nullptr, &event),
        "send a table");
  return Event(event);
}

void flush(cl_command_queue queue) {
  check(clFlush(queue), "flush a queue");
}

bool is_complete(cl_event event) {
  const auto status = event_value<cl_int>(event, CL_EVENT_COMMAND_EXECUTION_STATUS);
  if (status <= CL_COMPLETE) check(status, "finish a command");
  return status == CL_COMPLETE;
}

void wait(cl_event event) {
  using namespace std::chrono_literals;
  const auto queue = event_value<cl_command_queue>(event, CL_EVENT_COMMAND_QUEUE);
  flush(queue);
  // Each poll would take a core from the kernel. Any failure is reported below.
  if (is_on_cpu(queue)) clWaitForEvents(1, &event);
  // The naps lengthen, so the wait is never much longer than the command and costs next to nothing.
  for (auto nap = 10us; !is_complete(event); nap = std::min(nap + nap / 8, 1000us))
    std::this_thread::sleep_for(nap);
}

void launch(cl_command_queue queue, cl_kernel kernel, Range groups, Range group_size,
            std::int64_t layers) {
  launch_followed(queue, kernel, groups, group_size, layers, nullptr);
}

void launch_followed(cl_command_queue queue, cl_kernel kernel, Range groups, Range group_size,
                     std::int64_t layers, const std::function<void(Event)>& follow) {
  constexpr std::int64_t most_layers_on_nvidia = 65535;
  const auto size = [](std::int64_t count) { return static_cast<std::size_t>(count); };
  const std::array local{size(group_size[0]), size(group_size[1]), size(1)};
  for (std::int64_t first = 0; first < layers; first += most_layers_on_nvidia) {
    const std::array offset{size(0), size(0), size(first)};
    const std::array global{size(groups[0]) * local[0], size(groups[1]) * local[1],
                            size(std::min(most_layers_on_nvidia, layers - first))};
    std::optional<KernelTurn> turn;
    if (KernelTurn::is_needed_on(queue)) turn.emplace(queue);
    cl_event event = nullptr;
    check(clEnqueueNDRangeKernel(queue, kernel, layers > 1 ? 3 : 2,
                                 first > 0 ? offset.data() : nullptr, global.data(), local.data(),
                                 0, nullptr, turn || follow ? &event : nullptr),
          "launch a kernel");
    Event command(event);
    if (turn) turn->keep_until(command);
    if (follow) follow(std::move(command));
  }
}

}  // namespace chunkrun::cl
