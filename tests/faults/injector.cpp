#include "faults/injector.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <chunkrun/core/opencl.hpp>
#include <cstdarg>
#include <cstdio>
#include <map>
#include <mutex>
#include <set>
#include <utility>

namespace chunkrun::test {
namespace {

namespace fs = std::filesystem;

// The definition that this file's own hides.
#define REAL(name)                                                                         \
  [] {                                                                                     \
    static const auto real = reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name)); \
    return real;                                                                           \
  }()

cl_int release_unseen(cl_event event) {
  return REAL(clReleaseEvent)(event);
}

struct SeenLaunch {
  cl_command_queue queue = nullptr;
  cl::Handle<cl_event, release_unseen> event;

  static SeenLaunch of(cl_command_queue queue, cl_event event) {
    clRetainEvent(event);
    return {queue, cl::Handle<cl_event, release_unseen>(event)};
  }

  bool is_running() const {
    const auto query = REAL(clGetEventInfo);
    cl_int status = CL_COMPLETE;
    if (event)
      query(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return status > CL_COMPLETE;
  }
};

struct HeldKernel {
  std::int64_t holders = 0;
  SeenLaunch last_launch;
};

struct State {
  Trouble trouble;
  std::int64_t calls = 0;
  bool has_fired = false;
  /// Each with the device memory that it holds.
  std::map<void*, std::int64_t> objects;
  std::int64_t device_bytes = 0;
  /// Buffers that were accepted, though the device has no room for them.
  std::set<void*> overdrawn;
  bool dooms_next_command = false;
  std::map<cl_kernel, HeldKernel> kernels;
  std::int64_t most_kernels = 0;
  std::int64_t kernels_released_early = 0;
  SeenLaunch last_launch;
  std::int64_t overlapping_launches = 0;
};

// A driver's own reads and writes take this too, so it is never held across a call to one.
std::mutex mutex;
std::atomic<State*> state = nullptr;

template <class Use>
bool with_state(Use use) {
  if (state == nullptr) return false;
  const std::lock_guard lock(mutex);
  return state != nullptr && use(*state);
}

bool is_due(State& now, Call call) {
  const std::optional<Fault>& fault = now.trouble.fault;
  if (!fault || fault->call != call) return false;
  ++now.calls;
  const bool fails = fault->lasts ? now.calls >= fault->nth : now.calls == fault->nth;
  now.has_fired |= fails;
  return fails;
}

bool fails(Call call) {
  return with_state([&](State& now) { return is_due(now, call); });
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return (path.string() + "/").starts_with(folder.string() + "/");
}

bool file_fails(Call call, const fs::path& path, int code) {
  const bool fails = with_state([&](State& now) {
    if (is_within(path, now.trouble.folder / "scratch")) {
      if (call == Call::write) call = Call::spill;
      if (call == Call::read) call = Call::read_back;
    }
    return is_within(path, now.trouble.folder) && is_due(now, call);
  });
  if (fails) errno = code;
  return fails;
}

bool descriptor_fails(Call call, int descriptor, int code) {
  if (state == nullptr) return false;
  std::error_code error;
  return file_fails(call, fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), error),
                    code);
}

template <class Object>
Object* made(Object* object, std::int64_t device_bytes = 0) {
  with_state([&](State& now) {
    if (object == nullptr) return false;
    const std::optional<SmallDevice>& device = now.trouble.device;
    if (device && now.device_bytes + device_bytes > device->free_bytes) {
      now.overdrawn.insert(object);
      device_bytes = 0;
    }
    now.device_bytes += now.objects[object] = device_bytes;
    return true;
  });
  return object;
}

void released(void* object) {
  with_state([&](State& now) {
    if (const auto entry = now.objects.extract(object)) now.device_bytes -= entry.mapped();
    return now.overdrawn.erase(object) > 0;
  });
}

void hold(cl_kernel kernel) {
  with_state([&](State& now) {
    ++now.kernels[kernel].holders;
    now.most_kernels = std::max(now.most_kernels, std::ssize(now.kernels));
    return true;
  });
}

void let_go(cl_kernel kernel) {
  HeldKernel last;
  with_state([&](State& now) {
    const auto held = now.kernels.find(kernel);
    if (held == now.kernels.end() || --held->second.holders > 0) return false;
    last = std::move(now.kernels.extract(held).mapped());
    return true;
  });
  if (last.last_launch.is_running())
    with_state([](State& now) { return ++now.kernels_released_early > 0; });
}

void launched(cl_command_queue queue, cl_kernel kernel, cl_event event) {
  SeenLaunch of_kernel = SeenLaunch::of(queue, event);
  SeenLaunch of_any = SeenLaunch::of(queue, event);
  with_state([&](State& now) {
    const auto held = now.kernels.find(kernel);
    if (held != now.kernels.end()) std::swap(held->second.last_launch, of_kernel);
    std::swap(now.last_launch, of_any);
    return true;
  });
  if (of_any.queue != queue && of_any.is_running())
    with_state([](State& now) { return ++now.overlapping_launches > 0; });
}

std::nullptr_t refused(cl_int* status, cl_int code) {
  if (status != nullptr) *status = code;
  return nullptr;
}

cl_int buffer_refusal(std::int64_t bytes, std::int64_t device_bytes) {
  cl_int code = CL_SUCCESS;
  with_state([&](State& now) {
    if (is_due(now, Call::allocate)) code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    if (const std::optional<SmallDevice>& device = now.trouble.device) {
      if (device->tells == SmallDevice::Tells::at_creation &&
          now.device_bytes + device_bytes > device->free_bytes)
        code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
      if (bytes > device->max_buffer_bytes) code = CL_INVALID_BUFFER_SIZE;
    }
    return now.has_fired |= code != CL_SUCCESS;
  });
  return code;
}

bool use_fails(void* buffer) {
  return with_state([&](State& now) {
    if (!now.overdrawn.contains(buffer)) return false;
    now.has_fired = true;
    now.dooms_next_command = now.trouble.device->tells == SmallDevice::Tells::at_completion;
    return !now.dooms_next_command;
  });
}

template <class Enqueue>
cl_int enqueued(cl_mem buffer, cl_event* event, Enqueue enqueue) {
  if (fails(Call::enqueue)) return CL_OUT_OF_RESOURCES;
  if (use_fails(buffer)) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  const cl_int status = enqueue();
  if (status == CL_SUCCESS && event != nullptr) made(*event);
  return status;
}

bool command_fails() {
  return with_state([](State& now) {
    return std::exchange(now.dooms_next_command, false) || is_due(now, Call::complete);
  });
}

}  // namespace

Injector::Injector(Trouble trouble) {
  trouble.folder = fs::canonical(trouble.folder);
  state = new State{std::move(trouble)};
}

Injector::~Injector() {
  const std::unique_ptr<State> last(state);
  const std::lock_guard lock(mutex);
  state = nullptr;
}

bool Injector::has_fired() const {
  return with_state([](State& now) { return now.has_fired; });
}

std::int64_t Injector::live_objects() const {
  const std::lock_guard lock(mutex);
  return std::ssize(state.load()->objects) + std::ssize(state.load()->kernels);
}

std::int64_t Injector::kernels_released_early() const {
  const std::lock_guard lock(mutex);
  return state.load()->kernels_released_early;
}

std::int64_t Injector::most_kernels() const {
  const std::lock_guard lock(mutex);
  return state.load()->most_kernels;
}

std::int64_t Injector::overlapping_launches() const {
  const std::lock_guard lock(mutex);
  return state.load()->overlapping_launches;
}

std::int64_t Injector::open_files() const {
  std::int64_t count = 0;
  for (const fs::directory_entry& descriptor : fs::directory_iterator("/proc/self/fd")) {
    std::error_code error;
    count += is_within(fs::read_symlink(descriptor, error), state.load()->trouble.folder) ? 1 : 0;
  }
  return count;
}

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (state != nullptr && file_fails(Call::open, path, EMFILE)) return -1;
  return REAL(open)(path, flags, mode);
}

ssize_t read(int file, void* bytes, size_t count) {
  return descriptor_fails(Call::read, file, EIO) ? -1 : REAL(read)(file, bytes, count);
}

ssize_t pread(int file, void* bytes, size_t count, off_t offset) {
  return descriptor_fails(Call::read, file, EIO) ? -1 : REAL(pread)(file, bytes, count, offset);
}

ssize_t preadv(int file, const iovec* places, int count, off_t offset) {
  return descriptor_fails(Call::read, file, EIO) ? -1 : REAL(preadv)(file, places, count, offset);
}

ssize_t write(int file, const void* bytes, size_t count) {
  return descriptor_fails(Call::write, file, ENOSPC) ? -1 : REAL(write)(file, bytes, count);
}

ssize_t pwrite(int file, const void* bytes, size_t count, off_t offset) {
  if (descriptor_fails(Call::write, file, ENOSPC)) return -1;
  return REAL(pwrite)(file, bytes, count, offset);
}

int ftruncate(int file, off_t length) noexcept {
  return descriptor_fails(Call::write, file, ENOSPC) ? -1 : REAL(ftruncate)(file, length);
}

int fsync(int file) {
  if (state == nullptr) return REAL(fsync)(file);
  // A sweep would spend most of its time waiting for the disk.
  return descriptor_fails(Call::sync, file, EIO) ? -1 : 0;
}

int rename(const char* from, const char* to) noexcept {
  return file_fails(Call::rename, to, EIO) ? -1 : REAL(rename)(from, to);
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to,
              unsigned flags) noexcept {
  if (file_fails(Call::rename, to, EIO)) return -1;
  return REAL(renameat2)(from_folder, from, to_folder, to, flags);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                      cl_int* status) {
  const auto bytes = static_cast<std::int64_t>(size);
  const std::int64_t device_bytes = host == nullptr ? bytes : 0;
  if (const cl_int code = buffer_refusal(bytes, device_bytes)) return refused(status, code);
  return made(REAL(clCreateBuffer)(context, flags, size, host, status), device_bytes);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* status) {
  if (fails(Call::allocate)) return refused(status, CL_OUT_OF_HOST_MEMORY);
  return made(REAL(clCreateCommandQueue)(context, device, properties, status));
}

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
  if (fails(Call::allocate)) return refused(status, CL_OUT_OF_HOST_MEMORY);
  cl_kernel kernel = REAL(clCreateKernel)(program, name, status);
  if (kernel != nullptr) hold(kernel);
  return kernel;
}

cl_int clRetainKernel(cl_kernel kernel) {
  hold(kernel);
  return REAL(clRetainKernel)(kernel);
}

cl_int clReleaseMemObject(cl_mem buffer) {
  released(buffer);
  return REAL(clReleaseMemObject)(buffer);
}

cl_int clReleaseCommandQueue(cl_command_queue queue) {
  released(queue);
  return REAL(clReleaseCommandQueue)(queue);
}

cl_int clReleaseKernel(cl_kernel kernel) {
  let_go(kernel);
  return REAL(clReleaseKernel)(kernel);
}

cl_int clReleaseEvent(cl_event event) {
  released(event);
  return REAL(clReleaseEvent)(event);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  if (size == sizeof(void*) && value != nullptr && use_fails(*static_cast<void* const*>(value)))
    return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return REAL(clSetKernelArg)(kernel, index, size, value);
}

cl_int clGetEventInfo(cl_event event, cl_event_info key, size_t size, void* value, size_t* used) {
  const cl_int status = REAL(clGetEventInfo)(event, key, size, value, used);
  if (status == CL_SUCCESS && key == CL_EVENT_COMMAND_EXECUTION_STATUS &&
      *static_cast<cl_int*>(value) == CL_COMPLETE && command_fails())
    *static_cast<cl_int*>(value) = CL_OUT_OF_RESOURCES;
  return status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint waits, const cl_event* after, cl_event* event) {
  return enqueued(nullptr, event, [&] {
    cl_event own = nullptr;
    cl_event* const wanted = event == nullptr && state != nullptr ? &own : event;
    const cl_int status = REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, global, local,
                                                       waits, after, wanted);
    if (status == CL_SUCCESS && wanted != nullptr) launched(queue, kernel, *wanted);
    if (own != nullptr) clReleaseEvent(own);
    return status;
  });
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t size, void* to, cl_uint waits, const cl_event* after,
                           cl_event* event) {
  return enqueued(buffer, event, [&] {
    return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, to, waits, after, event);
  });
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                            size_t size, const void* from, cl_uint waits, const cl_event* after,
                            cl_event* event) {
  return enqueued(buffer, event, [&] {
    return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, size, from, waits, after,
                                      event);
  });
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void* pattern,
                           size_t pattern_size, size_t offset, size_t size, cl_uint waits,
                           const cl_event* after, cl_event* event) {
  return enqueued(buffer, event, [&] {
    return REAL(clEnqueueFillBuffer)(queue, buffer, pattern, pattern_size, offset, size, waits,
                                     after, event);
  });
}

cl_int clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint count, const cl_mem* buffers,
                                  cl_mem_migration_flags flags, cl_uint waits,
                                  const cl_event* after, cl_event* event) {
  return enqueued(*buffers, event, [&] {
    return REAL(clEnqueueMigrateMemObjects)(queue, count, buffers, flags, waits, after, event);
  });
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint waits, const cl_event* after,
                                   cl_event* event) {
  return enqueued(nullptr, event,
                  [&] { return REAL(clEnqueueMarkerWithWaitList)(queue, waits, after, event); });
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint waits, const cl_event* after,
                                    cl_event* event) {
  return enqueued(nullptr, event,
                  [&] { return REAL(clEnqueueBarrierWithWaitList)(queue, waits, after, event); });
}

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                         size_t offset, size_t size, cl_uint waits, const cl_event* after,
                         cl_event* event, cl_int* status) {
  if (fails(Call::enqueue) || use_fails(buffer)) return refused(status, CL_OUT_OF_RESOURCES);
  return REAL(clEnqueueMapBuffer)(queue, buffer, blocks, flags, offset, size, waits, after, event,
                                  status);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

}  // namespace chunkrun::test
