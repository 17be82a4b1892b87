#include "run/table_exchange.hpp"

#include <chunkrun/core/device_words.hpp>

#include "ranks/packing.hpp"

namespace chunkrun {

void TableExchange::send(const EpochSteps& steps) {
  if (table_ == nullptr) return;
  // A table is small unless one step alone is large. Epochs then do not overlap, to spare the host.
  const std::int64_t bytes = 8 * table_->word_count(steps.count());
  const std::size_t most_trips = bytes > setup_.work.host_bytes / 16 ? 1 : 3;
  while (trips_.size() >= most_trips) {
    trips_.front().done.wait();
    trips_.pop_front();
  }
  Trip& trip = trips_.emplace_back();
  const std::span words =
      trip.words.emplace_back(static_cast<std::size_t>(table_->word_count(steps.count())));
  table_->fill(steps.first_step, steps.count(), words);
  for (DeviceTier& device : tiers_.devices()) {
    trip.done.add(device.compute().submit(
        {},
        [queue = device.compute().queue(), buffer = setup_.side_buffers[device.index()].table.get(),
         words] { return cl::write_words(queue, buffer, words); },
        "send sources"));
  }
}

void TableExchange::collect(const EpochSteps& steps) {
  if (table_ == nullptr || !table_->has_results()) return;
  Trip& trip = trips_.back();
  for (DeviceTier& device : tiers_.devices()) {
    const std::span words =
        trip.words.emplace_back(static_cast<std::size_t>(table_->word_count(steps.count())));
    trip.done.add(device.compute().submit(
        {},
        [queue = device.compute().queue(), buffer = setup_.side_buffers[device.index()].table.get(),
         words] { return cl::read_words(queue, buffer, words); },
        "read receivers"));
  }
  trip.done.add(tiers_.host().writer().submit(
      trip.done,
      [table = table_, &ranks = ranks_, &copies = trip.words, first = steps.first_step,
       count = steps.count()] {
        std::vector<std::uint64_t>& all = copies.back();
        const auto merge = [&](const std::vector<std::uint64_t>& part) {
          std::transform(all.begin(), all.end(), part.begin(), all.begin(), std::bit_or());
        };
        std::for_each(copies.begin() + 1, copies.end() - 1, merge);
        if (ranks.rank() != 0) {
          ranks.send(0, Ranks::Channel::table, bytes_of(all));
          return nullptr;
        }
        for (int rank = 1; rank < ranks.count(); ++rank)
          merge(words_of(ranks.receive(rank, Ranks::Channel::table), all.size()));
        table->take(first, count, all);
        return nullptr;
      },
      "write receivers"));
}

}  // namespace chunkrun
