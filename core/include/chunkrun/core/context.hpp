#pragma once

#include <chunkrun/core/device.hpp>
#include <chunkrun/core/disk_cache.hpp>
#include <chunkrun/core/opencl.hpp>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>

namespace chunkrun {

class CompileWatch;

/// Told ten times a second, while the driver compiles, of the seconds that this has taken so far.
/// It is called on a thread of its own, and must not throw.
using OnCompiling = std::function<void(double seconds)>;

/// An OpenCL context on one device, with the programs built in it. Thread-safe.
class Context {
 public:
  /// Programs are kept in `cache`, by their source, options, device and driver.
  explicit Context(DeviceInfo device, DiskCache cache = {}, OnCompiling on_compiling = nullptr);
  /// Shares a context of the caller's, which has `device` among its devices.
  Context(cl_context context, cl_device_id device);

  const DeviceInfo& device() const { return device_; }
  cl_context get() const { return context_.get(); }

  /// A new in-order queue.
  cl::Queue make_queue() const;

  /// The driver may allocate lazily, so a lack of memory can show only at the first use.
  cl::Buffer make_buffer(std::int64_t bytes, cl_mem_flags flags = CL_MEM_READ_WRITE,
                         void* host = nullptr) const;

  /// The kernel `name` of `source`. Each source is built once for each set of `options`.
  /// Keep it until its launches are complete, or NVIDIA's driver may corrupt the heap.
  cl::Kernel make_kernel(const std::string& source, const std::string& options, const char* name);

  /// As cl::launch(), for a kernel that the driver may be slow to finish compiling at its launch.
  void launch(cl_command_queue queue, cl_kernel kernel, cl::Range groups, cl::Range group_size,
              std::int64_t layers = 1) const;

 private:
  cl::Program build(const std::string& source, const std::string& options) const;
  /// Null if the driver will not take it.
  cl::Program load(const std::string& binary, const std::string& options) const;

  DeviceInfo device_;
  DiskCache cache_;
  cl::ContextHandle context_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, cl::Program> programs_;
  /// Null if nobody is to be told.
  std::shared_ptr<CompileWatch> watch_;
};

}  // namespace chunkrun
