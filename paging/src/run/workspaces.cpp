#include "run/workspaces.hpp"

#include <chunkrun/core/device_words.hpp>

#include "ranks/packing.hpp"

namespace chunkrun {

template <class Enqueue>
Tickets Workspaces::on_each_device(Enqueue enqueue) {
  Tickets done;
  for (DeviceTier& device : devices_) {
    done.add(
        device.compute().submit({}, [enqueue, queue = device.compute().queue(),
                                     words = setup_.side_buffers[device.index()].workspace.get()] {
          return enqueue(queue, words);
        }));
  }
  return done;
}

void Workspaces::send_constants() {
  const std::span constants = setup_.run.rule->constants();
  if (constants.empty()) return;
  on_each_device([constants](cl_command_queue queue, cl_mem words) {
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
  on_each_device([first, count](cl_command_queue queue, cl_mem words) {
    cl::clear_words(queue, words, count, first);
    return cl::marker(queue);
  });
}

void Workspaces::merge(std::int64_t from, std::int64_t meeting,
                       const std::function<void()>& catch_up) {
  if (devices_.size() == 1 && ranks_.count() == 1 && from == meeting) return;
  const Meetings& meetings = *setup_.run.rule->meetings();
  const TotalMerger::Request request{
      .buffer_of = [&](std::size_t device) { return setup_.side_buffers[device].workspace.get(); },
      .first_word = first_word_of(from),
      .word_count = meetings.word_count(),
      .merge = std::bind_front(&Meetings::merge, &meetings, meeting),
      .decide = bytes_of};
  sum_ = words_of(merger_.agree(request, catch_up), static_cast<std::size_t>(request.word_count));
  on_each_device([sum = std::span(sum_), first = first_word_of(meeting)](cl_command_queue queue,
                                                                         cl_mem words) {
    return cl::write_words(queue, words, sum, first);
  });
}

}  // namespace chunkrun
