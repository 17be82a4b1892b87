#include <fmt/format.h>

#include <chunkrun/core/context.hpp>
#include <chunkrun/core/drivers.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

#include "opencl/compile_watch.hpp"
#include "opencl/followed_launch.hpp"
#include "opencl/signal_guard.hpp"

namespace chunkrun {
namespace {

std::string build_log(cl_program program, cl_device_id device) {
  std::size_t size = 0;
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::string log(size, '\0');
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
  constexpr std::size_t most_shown = 2000;
  return std::string(trimmed(log.substr(0, std::min(log.find('\0'), most_shown))));
}

// Empty if the driver has none to give.
std::string binary_of(cl_program program) {
  std::size_t size = 0;
  if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != CL_SUCCESS)
    return {};
  std::string binary(size, '\0');
  char* bytes = binary.data();
  return clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr) == CL_SUCCESS
             ? binary
             : "";
}

}  // namespace

Context::Context(DeviceInfo device, DiskCache cache, OnCompiling on_compiling)
    : device_(std::move(device)), cache_(std::move(cache)) {
  cl_int status = CL_SUCCESS;
  context_.reset(clCreateContext(nullptr, 1, &device_.id, nullptr, nullptr, &status));
  cl::check(status, fmt::format("open {}", device_.name));
  if (on_compiling) watch_ = std::make_shared<CompileWatch>(std::move(on_compiling));
}

Context::Context(cl_context context, cl_device_id device) : device_(describe_device(device)) {
  cl::check(clRetainContext(context), "share a context");
  context_.reset(context);
}

cl::Queue Context::make_queue() const {
  cl_int status = CL_SUCCESS;
  cl::Queue queue(clCreateCommandQueue(get(), device_.id, 0, &status));
  cl::check(status, "create a queue");
  return queue;
}

cl::Buffer Context::make_buffer(std::int64_t bytes, cl_mem_flags flags, void* host) const {
  cl_int status = CL_SUCCESS;
  cl::Buffer buffer(clCreateBuffer(get(), flags, static_cast<std::size_t>(bytes), host, &status));
  cl::check(status, "create a buffer");
  return buffer;
}

cl::Kernel Context::make_kernel(const std::string& source, const std::string& options,
                                const char* name) {
  const std::lock_guard lock(mutex_);
  cl::Program& program = programs_[{source, options}];
  if (!program) program = build(source, options);
  cl_int status = CL_SUCCESS;
  cl::Kernel kernel(clCreateKernel(program.get(), name, &status));
  if (status == CL_INVALID_KERNEL_NAME) {
    throw DeviceError(fmt::format("the program that OpenCL built has no kernel {}.{}", quote(name),
                                  note_on_driver_cache(device_)));
  }
  cl::check(status, "create a kernel");
  return kernel;
}

void Context::launch(cl_command_queue queue, cl_kernel kernel, cl::Range groups,
                     cl::Range group_size, std::int64_t layers) const {
  if (!watch_ || !is_pocl(device_)) return cl::launch(queue, kernel, groups, group_size, layers);
  cl::launch_followed(queue, kernel, groups, group_size, layers,
                      std::bind_front(&CompileWatch::follow, watch_.get()));
}

cl::Program Context::load(const std::string& binary, const std::string& options) const {
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  cl::Program program(
      clCreateProgramWithBinary(get(), 1, &device_.id, &size, &bytes, nullptr, nullptr));
  if (program && clBuildProgram(program.get(), 1, &device_.id, options.c_str(), nullptr, nullptr) !=
                     CL_SUCCESS)
    program.reset();
  return program;
}

cl::Program Context::build(const std::string& source, const std::string& options) const {
  const SignalGuard guard;
  const std::shared_ptr<void> watched = watch_ ? watch_->building() : nullptr;
  // Without -w, PoCL prints its count of warnings to stderr.
  const std::string all_options = "-cl-std=CL1.2 -w " + options;
  const std::string key =
      fmt::format("program\n{}{}\n{}", cache_key_of(device_), all_options, source);
  if (const std::optional<std::string> binary = cache_.find(key)) {
    if (cl::Program program = load(*binary, all_options)) return program;
  }
  cl_int status = CL_SUCCESS;
  const char* text = source.c_str();
  cl::Program program(clCreateProgramWithSource(get(), 1, &text, nullptr, &status));
  cl::check(status, "load a program");
  status = clBuildProgram(program.get(), 1, &device_.id, all_options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    throw DeviceError(fmt::format("the compiler of {} rejected a kernel:\n{}", device_.name,
                                  build_log(program.get(), device_.id)));
  }
  cl::check(status, "build a program");
  if (const std::string binary = cache_.is_enabled() ? binary_of(program.get()) : "";
      !binary.empty())
    cache_.keep(key, binary);
  return program;
}

}  // namespace chunkrun
