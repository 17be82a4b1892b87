#include <chunkrun/core/stopwatch.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/paging/device_probe.hpp>
#include <future>

#include "memory/link.hpp"
#include "memory/piece_copier.hpp"

namespace chunkrun {
namespace {

constexpr int tries = 5;
constexpr std::int64_t tile_bytes = 4 * mebibyte;

// The faster of the driver's copy, which PoCL makes on one core, and our own kernel's.
double copy_rate(Context& context, const Link& link, std::int64_t bytes) {
  const Memory from = link.allocate(bytes);
  const Memory to = link.allocate(bytes);
  // Pages that were never written would all be one page of zeros, and stay in the cache.
  from.host.touch();
  const cl::Queue queue = context.make_queue();
  const double driver_seconds = best_seconds_of(tries, [&] {
    cl::check(clEnqueueCopyBuffer(queue.get(), from.buffer.get(), to.buffer.get(), 0, 0,
                                  static_cast<std::size_t>(bytes), 0, nullptr, nullptr),
              "copy a buffer");
    cl::check(clFinish(queue.get()), "copy a buffer");
  });
  PieceCopier copier(context, 0);
  constexpr std::int64_t row = 4 * kibibyte;
  const double kernel_seconds = best_seconds_of(tries, [&] {
    copier.enqueue(queue.get(), {{{&from, 0}, row, {&to, 0}, row, bytes / row, row}});
    cl::check(clFinish(queue.get()), "copy a buffer");
  });
  return 2 * static_cast<double>(bytes) / std::min(driver_seconds, kernel_seconds);
}

// Memory at both ends of the link and a queue, for traffic in one direction.
class Route {
 public:
  Route(const Context& context, Link& link, std::int64_t bytes)
      : link_(link),
        host_{.host = HostMapping(bytes)},
        device_(link.allocate(bytes)),
        queue_(context.make_queue()) {
    host_.buffer = link.prepare(host_.host);
  }

  void upload() {
    move([&](std::byte* host, Place device) {
      link_.upload(queue_.get(), host, device, tile_bytes);
    });
  }
  void download() {
    move([&](std::byte* host, Place device) {
      link_.download(queue_.get(), device, host, tile_bytes);
    });
  }

 private:
  template <class MoveTile>
  void move(MoveTile move_tile) {
    for (std::int64_t offset = 0; offset < host_.host.size(); offset += tile_bytes) {
      move_tile(host_.host.data() + offset, Place{&device_, offset});
    }
    cl::check(clFinish(queue_.get()), "move a tile");
  }

  Link& link_;
  Memory host_;
  Memory device_;
  cl::Queue queue_;
};

}  // namespace

DeviceRates measure_rates(const DeviceInfo& device, Transfer transfer) {
  Context context(device);
  Link link(context, transfer, default_device_budget(device));
  // Far larger than the device's caches.
  const std::int64_t wanted = device.kind == DeviceKind::cpu ? gibibyte / 2 : 2 * gibibyte;
  const std::int64_t bytes =
      round_down(std::min({wanted, device.max_buffer_bytes, device.memory_bytes / 8}), tile_bytes);
  DeviceRates rates{.copy = copy_rate(context, link, bytes), .transfer = link.transfer()};
  if (link.transfer() == Transfer::shared) return rates;

  const std::int64_t link_bytes = std::min(bytes, 256 * mebibyte);
  Route up(context, link, link_bytes);
  Route down(context, link, link_bytes);
  const auto rate_of = [&](auto work) {
    return static_cast<double>(link_bytes) / best_seconds_of(tries, work);
  };
  rates.upload = rate_of([&] { up.upload(); });
  rates.download = rate_of([&] { down.download(); });
  rates.each_way_at_once = rate_of([&] {
    std::future<void> downloaded = std::async(std::launch::async, [&] { down.download(); });
    up.upload();
    downloaded.get();
  });
  return rates;
}

}  // namespace chunkrun
