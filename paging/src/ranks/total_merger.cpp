#include "ranks/total_merger.hpp"

#include <chunkrun/core/device_words.hpp>

#include "ranks/packing.hpp"

namespace chunkrun {

std::string TotalMerger::agree(const Request& request, const std::function<void()>& catch_up) {
  const auto count = static_cast<std::size_t>(request.word_count);
  parts_.assign(devices_.size() * count, 0);
  const auto part_of = [&](std::size_t device) {
    return std::span(parts_).subspan(device * count, count);
  };
  Tickets read;
  for (DeviceTier& device : devices_) {
    read.add(device.compute().submit(
        {}, [queue = device.compute().queue(), buffer = request.buffer_of(device.index()),
             part = part_of(device.index()),
             first = request.first_word] { return cl::read_words(queue, buffer, part, first); }));
  }
  catch_up();
  read.wait();
  // The reads themselves may have failed.
  catch_up();
  const std::span sum = part_of(0);
  for (std::size_t device = 1; device < devices_.size(); ++device)
    request.merge(part_of(device), sum);
  return ranks_.agree(bytes_of(sum), [&](const std::vector<std::string>& of_ranks) {
    for (std::size_t rank = 1; rank < of_ranks.size(); ++rank)
      request.merge(words_of(of_ranks[rank], count), sum);
    return request.decide(sum);
  });
}

}  // namespace chunkrun
