#include "memory/link.hpp"

#include <chunkrun/core/device_words.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/units.hpp>
#include <cstring>

namespace chunkrun {
namespace {

constexpr std::int64_t largest_stage = mebibyte;
constexpr std::int64_t probe_bytes = 16 * mebibyte;
// Under this budget tiles are small, and a transfer's fixed cost hides how it is made.
constexpr std::int64_t least_budget_to_probe = 256 * mebibyte;

cl::Event enqueue_write(cl_command_queue queue, const std::byte* from, Place to,
                        std::int64_t bytes) {
  cl_event event = nullptr;
  cl::check(clEnqueueWriteBuffer(queue, to.buffer(), CL_FALSE, static_cast<std::size_t>(to.offset),
                                 static_cast<std::size_t>(bytes), from, 0, nullptr, &event),
            "upload a tile");
  return cl::Event(event);
}

cl::Event enqueue_read(cl_command_queue queue, Place from, std::byte* to, std::int64_t bytes) {
  cl_event event = nullptr;
  cl::check(
      clEnqueueReadBuffer(queue, from.buffer(), CL_FALSE, static_cast<std::size_t>(from.offset),
                          static_cast<std::size_t>(bytes), to, 0, nullptr, &event),
      "download a tile");
  return cl::Event(event);
}

}  // namespace

// A buffer that the driver allocates and pins, mapped for as long as it lives.
class Link::Stage {
 public:
  Stage(const Context& context, cl_command_queue queue, std::int64_t bytes)
      : queue_(queue),
        buffer_(context.make_buffer(bytes, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR)) {
    cl_int status = CL_SUCCESS;
    data_ = clEnqueueMapBuffer(queue, buffer_.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                               static_cast<std::size_t>(bytes), 0, nullptr, nullptr, &status);
    cl::check(status, "map a staging buffer");
  }
  ~Stage() {
    clEnqueueUnmapMemObject(queue_, buffer_.get(), data_, 0, nullptr, nullptr);
    clFinish(queue_);
  }
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  /// The stage's memory, once the device has finished with it.
  std::byte* claim() {
    if (const cl::Event copy = std::move(copy_)) cl::wait(copy.get());
    return static_cast<std::byte*>(data_);
  }

  void lend(cl_command_queue queue, cl::Event copy) {
    copy_ = std::move(copy);
    cl::flush(queue);
  }

 private:
  cl_command_queue queue_;
  cl::Buffer buffer_;
  void* data_ = nullptr;
  cl::Event copy_;
};

Link::Link(const Context& context, Transfer transfer, std::int64_t budget)
    : context_(context), transfer_(transfer), queue_(context.make_queue()) {
  const bool is_cpu = context.device().kind == DeviceKind::cpu;
  if (transfer == Transfer::shared && !is_cpu) {
    throw UsageError("only a CPU device can share the host's memory.");
  }
  if (transfer == Transfer::staged) {
    make_rings(std::clamp<std::int64_t>(budget / 64, 64, largest_stage));
  } else if (transfer == Transfer::automatic) {
    transfer_ = is_cpu ? Transfer::shared : Transfer::pinned;
    if (!is_cpu && budget >= least_budget_to_probe) {
      make_rings(largest_stage);
      transfer_ = staging_is_much_faster() ? Transfer::staged : Transfer::pinned;
      if (transfer_ == Transfer::pinned) make_rings(0);
    }
  }
}

Link::~Link() = default;

void Link::make_rings(std::int64_t stage_bytes) {
  stage_bytes_ = stage_bytes;
  for (Ring* ring : {&upload_ring_, &download_ring_}) {
    for (std::unique_ptr<Stage>& stage : *ring) {
      stage =
          stage_bytes == 0 ? nullptr : std::make_unique<Stage>(context_, queue_.get(), stage_bytes);
    }
  }
}

// That migrating a buffer pins its memory is observed of drivers, and not promised by OpenCL.
bool Link::staging_is_much_faster() {
  Memory host{.host = HostMapping(probe_bytes)};
  host.buffer = prepare(host.host);
  const Memory device = allocate(probe_bytes);
  const auto best_seconds = [&](Transfer transfer) {
    transfer_ = transfer;
    return best_seconds_of(2, [&] {
      upload(queue_.get(), host.host.data(), {&device, 0}, probe_bytes);
      cl::check(clFinish(queue_.get()), "upload a tile");
    });
  };
  const double pinned_seconds = best_seconds(Transfer::pinned);
  const double staged_seconds = best_seconds(Transfer::staged);
  const bool is_faster = 1.3 * staged_seconds < pinned_seconds;
  bytes_per_second_ =
      static_cast<double>(probe_bytes) / (is_faster ? staged_seconds : pinned_seconds);
  return is_faster;
}

std::int64_t Link::device_bytes() const {
  return stage_bytes_ * (std::ssize(upload_ring_) + std::ssize(download_ring_));
}

cl::Buffer Link::prepare(const HostMapping& host) const {
  if (transfer_ == Transfer::staged) return nullptr;
  if (transfer_ == Transfer::pinned) host.touch();
  const std::lock_guard lock(pinning_);
  cl::Buffer view =
      context_.make_buffer(host.size(), CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, host.data());
  if (transfer_ == Transfer::shared) return view;
  // Mapping the buffer would pin it too, but NVIDIA's driver then takes as much of the card.
  cl_mem buffer = view.get();
  cl_event event = nullptr;
  cl::check(clEnqueueMigrateMemObjects(queue_.get(), 1, &buffer, CL_MIGRATE_MEM_OBJECT_HOST, 0,
                                       nullptr, &event),
            "pin host memory");
  cl::wait(cl::Event(event).get());
  return view;
}

Memory Link::allocate(std::int64_t bytes) const {
  Memory memory;
  if (transfer_ == Transfer::shared) {
    // Pages are allocated at their first use, so a window whose tiles mostly sleep takes few.
    memory.host = HostMapping(bytes);
    memory.buffer =
        context_.make_buffer(bytes, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, memory.host.data());
    return memory;
  }
  memory.buffer = context_.make_buffer(bytes);
  // Drivers allocate at first use, so use it now, while a failure can still be planned around.
  // One word is enough, and NVIDIA's driver hangs or faults on a fill that reaches past 8 GiB.
  cl::clear_words(queue_.get(), memory.buffer.get(), 1);
  cl::wait(cl::marker(queue_.get()).get());
  return memory;
}

cl::Event Link::upload(cl_command_queue queue, const std::byte* from, Place to,
                       std::int64_t bytes) {
  if (transfer_ != Transfer::staged) return enqueue_write(queue, from, to, bytes);
  for (std::int64_t done = 0; done < bytes; done += stage_bytes_) {
    const std::int64_t part = std::min(stage_bytes_, bytes - done);
    std::byte* staged = upload_ring_[0]->claim();
    std::memcpy(staged, from + done, static_cast<std::size_t>(part));
    upload_ring_[0]->lend(queue, enqueue_write(queue, staged, {to.memory, to.offset + done}, part));
    std::swap(upload_ring_[0], upload_ring_[1]);
  }
  return cl::marker(queue);
}

cl::Event Link::download(cl_command_queue queue, Place from, std::byte* to, std::int64_t bytes) {
  if (transfer_ != Transfer::staged) return enqueue_read(queue, from, to, bytes);
  const auto part_at = [&](std::int64_t offset) { return std::min(stage_bytes_, bytes - offset); };
  // Each round starts one part on its way, and drains the part before it.
  for (std::int64_t next = 0; next < bytes + stage_bytes_; next += stage_bytes_) {
    if (next < bytes) {
      download_ring_[0]->lend(queue, enqueue_read(queue, {from.memory, from.offset + next},
                                                  download_ring_[0]->claim(), part_at(next)));
    }
    if (const std::int64_t previous = next - stage_bytes_; previous >= 0) {
      std::memcpy(to + previous, download_ring_[1]->claim(),
                  static_cast<std::size_t>(part_at(previous)));
    }
    std::swap(download_ring_[0], download_ring_[1]);
  }
  return nullptr;
}

}  // namespace chunkrun
