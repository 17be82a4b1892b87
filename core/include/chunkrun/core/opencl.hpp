#pragma once

#include <CL/cl.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>

/// Owning handles and checked calls for the OpenCL C API.
namespace chunkrun::cl {

template <auto Release>
struct Releaser {
  template <class Object>
  void operator()(Object* object) const {
    Release(object);
  }
};

template <class Raw, auto Release>
using Handle = std::unique_ptr<std::remove_pointer_t<Raw>, Releaser<Release>>;

using ContextHandle = Handle<cl_context, clReleaseContext>;
using Queue = Handle<cl_command_queue, clReleaseCommandQueue>;
using Buffer = Handle<cl_mem, clReleaseMemObject>;
using Program = Handle<cl_program, clReleaseProgram>;
using Kernel = Handle<cl_kernel, clReleaseKernel>;
using Event = Handle<cl_event, clReleaseEvent>;

/// Throws DeviceError, or DeviceMemoryError, unless `status` is success. `action` completes the
/// sentence "OpenCL could not ...".
void check(cl_int status, std::string_view action);

/// An event that completes once everything now in `queue` has.
Event marker(cl_command_queue queue);

void flush(cl_command_queue queue);

/// Throws if it has failed.
bool is_complete(cl_event event);

/// Sleeps until `event` completes, and throws if it failed. On a GPU it polls, because on NVIDIA's
/// driver clWaitForEvents spins and callbacks come milliseconds late.
void wait(cl_event event);

/// Sets a kernel's arguments one after another.
class Arguments {
 public:
  explicit Arguments(cl_kernel kernel) : kernel_(kernel) {}

  template <class Value>
  Arguments& add(const Value& value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle.
    check(clSetKernelArg(kernel_, next_++, sizeof(Value), &value), "set a kernel's argument");
    return *this;
  }

 private:
  cl_kernel kernel_;
  cl_uint next_ = 0;
};

using Range = std::array<std::int64_t, 2>;

/// Enqueues `groups` work-groups of `group_size` work-items each, in `layers` along a third axis.
/// On PoCL before version 7 it first waits for other queues' kernels.
void launch(cl_command_queue queue, cl_kernel kernel, Range groups, Range group_size,
            std::int64_t layers = 1);

}  // namespace chunkrun::cl
