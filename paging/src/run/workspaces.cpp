#include "run/workspaces.hpp"

#include <chunkrun/core/device_words.hpp>

#include "ranks/packing.hpp"

namespace chunkrun {

template <class Enqueue>
Tickets Workspaces::on_each_device(Enqueue enqueue) {
  Tickets done;
  for (DeviceTier& device : devices_) {
    const std::size_t index = device.index();
    done.add(device.compute().submit({}, [enqueue, index, queue = device.compute().queue(),
                                          words = setup_.side_buffers[index].workspace.get()] {
      return enqueue(queue, words, index);
    }));
  }
  return done;
}

void Workspaces::send_constants() {
  const std::span constants = setup_.run.rule->constants();
  if (constants.empty()) return;
  on_each_device([constants](cl_command_queue queue, cl_mem words, std::size_t /*device*/) {
    return cl::write_words(queue, words, constants);
  });
}

std::int64_t Workspaces::first_word_of(std::int64_t meeting) const {
  const TileOperator& rule = *setup_.run.rule;
  return std::ssize(rule.constants()) + meeting * rule.meetings()->word_count();
}

void Workspaces::clear_meetings(std::int64_t meeting) {
  const std::int64_t first = first_word_of(meeting);
  const std::int64_t count = setup_.prepared.words.workspace - first;
  on_each_device([first, count](cl_command_queue queue, cl_mem words, std::size_t /*device*/) {
    cl::clear_words(queue, words, count, first);
    return cl::marker(queue);
  });
}

void Workspaces::merge(std::int64_t from, std::int64_t meeting,
                       const std::function<void()>& catch_up) {
  if (devices_.size() == 1 && ranks_.count() == 1 && from == meeting) return;
  const Meetings& meetings = *setup_.run.rule->meetings();
  const auto count = static_cast<std::size_t>(meetings.word_count());
  parts_.assign(devices_.size() * count, 0);
  const auto part_of = [parts = std::span(parts_), count](std::size_t device) {
    return parts.subspan(device * count, count);
  };
  Tickets read = on_each_device([part_of, first = first_word_of(from)](
                                    cl_command_queue queue, cl_mem words, std::size_t device) {
    return cl::read_words(queue, words, part_of(device), first);
  });
  read.wait();
  catch_up();
  for (std::size_t device = 1; device < devices_.size(); ++device)
    meetings.merge(meeting, part_of(device), part_of(0));
  const auto add_up = [&](const std::vector<std::string>& of_ranks) {
    for (std::size_t rank = 1; rank < of_ranks.size(); ++rank)
      meetings.merge(meeting, words_of(of_ranks[rank], count), part_of(0));
    return bytes_of(part_of(0));
  };
  sum_ = words_of(ranks_.agree(bytes_of(part_of(0)), add_up), count);
  on_each_device([sum = std::span(sum_), first = first_word_of(meeting)](
                     cl_command_queue queue, cl_mem words, std::size_t /*device*/) {
    return cl::write_words(queue, words, sum, first);
  });
}

}  // namespace chunkrun
