#include "reductions/blas_guards.hpp"

#include <CL/cl_icd.h>

#include <atomic>
#include <chunkrun/core/kernel_turn.hpp>
#include <deque>
#include <mutex>

namespace chunkrun {
namespace {

/// Passes for a queue, which is the only way to see CLBlast's kernels. The ICD loader sends each
/// call through the table that a handle starts with. This one has the two that CLBlast's vector
/// routines make on a queue.
class StandInQueue {
 public:
  StandInQueue(cl_command_queue queue, std::vector<cl::Kernel>& launched)
      : queue_(queue), launched_(&launched) {}

  cl_command_queue handle() { return reinterpret_cast<cl_command_queue>(this); }

 private:
  static const StandInQueue& of(cl_command_queue handle) {
    return *reinterpret_cast<const StandInQueue*>(handle);
  }

  static cl_int describe(cl_command_queue handle, cl_command_queue_info key, std::size_t size,
                         void* value, std::size_t* used) {
    return clGetCommandQueueInfo(of(handle).queue_, key, size, value, used);
  }

  static cl_int launch(cl_command_queue handle, cl_kernel kernel, cl_uint axes,
                       const std::size_t* offset, const std::size_t* global,
                       const std::size_t* local, cl_uint waits, const cl_event* after,
                       cl_event* event) {
    if (const cl_int status = clRetainKernel(kernel); status != CL_SUCCESS) return status;
    of(handle).launched_->push_back(cl::Kernel(kernel));
    return clEnqueueNDRangeKernel(of(handle).queue_, kernel, axes, offset, global, local, waits,
                                  after, event);
  }

  static constexpr cl_icd_dispatch calls{.clGetCommandQueueInfo = describe,
                                         .clEnqueueNDRangeKernel = launch};

  [[maybe_unused]] const cl_icd_dispatch* dispatch_ = &calls;
  cl_command_queue queue_;
  std::vector<cl::Kernel>* launched_;
};
static_assert(std::is_standard_layout_v<StandInQueue>);

struct Batch {
  std::vector<cl::Kernel> kernels;
  /// Null if the calls failed part of the way through.
  cl::Event end;

  bool is_complete() const {
    cl_int state = CL_QUEUED;
    if (end)
      clGetEventInfo(end.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr);
    return state <= CL_COMPLETE;
  }
};

// CLBlast releases a kernel as soon as it has enqueued it, as OpenCL allows. But if NVIDIA's driver
// has put the launch off, it then frees the kernel and goes on to use it.
TileKernel keeping_kernels(TileKernel blas_calls) {
  return [blas_calls = std::move(blas_calls), batches = std::make_shared<std::deque<Batch>>()](
             cl_command_queue queue, const TileLaunch& launch) {
    while (!batches->empty() && batches->front().is_complete()) batches->pop_front();
    Batch& batch = batches->emplace_back();
    blas_calls(StandInQueue(queue, batch.kernels).handle(), launch);
    batch.end = cl::marker(queue);
  };
}

TileKernel taking_turns(TileKernel blas_calls) {
  return [blas_calls = std::move(blas_calls)](cl_command_queue queue, const TileLaunch& launch) {
    if (!cl::KernelTurn::is_needed_on(queue)) return blas_calls(queue, launch);
    cl::KernelTurn turn(queue);
    blas_calls(queue, launch);
    turn.keep_until(cl::marker(queue));
  };
}

// CLBlast fills its process-wide table of tunings at its first call, with no lock. So other threads
// wait until one call has been made.
TileKernel first_call_alone(TileKernel blas_calls) {
  return [blas_calls = std::move(blas_calls)](cl_command_queue queue, const TileLaunch& launch) {
    static std::mutex mutex;
    static std::atomic<bool> has_been_called = false;
    if (!has_been_called) {
      const std::lock_guard lock(mutex);
      if (!has_been_called) {
        blas_calls(queue, launch);
        has_been_called = true;
        return;
      }
    }
    blas_calls(queue, launch);
  };
}

}  // namespace

TileKernel guard_blas(const DeviceInfo& device, TileKernel blas_calls) {
  blas_calls = first_call_alone(std::move(blas_calls));
  // Other drivers need no stand-in, and some, such as Oclgrind, may run without the loader.
  return device.nvidia_capability > 0 ? keeping_kernels(std::move(blas_calls))
                                      : taking_turns(std::move(blas_calls));
}

}  // namespace chunkrun
