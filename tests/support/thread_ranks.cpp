#include "support/thread_ranks.hpp"

#include <algorithm>
#include <thread>

namespace chunkrun::test {
namespace {

struct Message {
  Network::Envelope envelope;
  std::span<const std::byte> bytes;
  std::shared_ptr<std::atomic<bool>> is_received = std::make_shared<std::atomic<bool>>(false);
};

struct Mailbox {
  std::mutex mutex;
  std::list<Message> messages;

  auto find(std::optional<int> from, std::optional<int> tag) {
    return std::find_if(messages.begin(), messages.end(), [&](const Message& message) {
      const Network::Envelope& envelope = message.envelope;
      return from.value_or(envelope.from) == envelope.from &&
             tag.value_or(envelope.tag) == envelope.tag;
    });
  }
};

class ThreadNetwork final : public Network {
 public:
  ThreadNetwork(std::span<Mailbox> mailboxes, int rank)
      : mailboxes_(mailboxes), own_(mailboxes[static_cast<std::size_t>(rank)]), rank_(rank) {}

  RankPlace place() const override {
    const auto count = static_cast<int>(mailboxes_.size());
    return {rank_, count, rank_, count};
  }

  Poll send(int to, int tag, std::span<const std::byte> bytes) override {
    Mailbox& mailbox = mailboxes_[static_cast<std::size_t>(to)];
    const std::lock_guard lock(mailbox.mutex);
    mailbox.messages.push_back({{rank_, tag, bytes.size()}, bytes});
    return [is_received = mailbox.messages.back().is_received] { return is_received->load(); };
  }

  std::optional<Envelope> peek(std::optional<int> from, std::optional<int> tag) override {
    const std::lock_guard lock(own_.mutex);
    const auto found = own_.find(from, tag);
    return found == own_.messages.end() ? std::nullopt : std::optional(found->envelope);
  }

  Poll receive(const Envelope& envelope, std::byte* bytes) override {
    const std::lock_guard lock(own_.mutex);
    const auto found = own_.find(envelope.from, envelope.tag);
    std::copy(found->bytes.begin(), found->bytes.end(), bytes);
    *found->is_received = true;
    own_.messages.erase(found);
    return [] { return true; };
  }

 private:
  std::span<Mailbox> mailboxes_;
  Mailbox& own_;
  int rank_;
};

}  // namespace

std::vector<std::string> on_ranks(
    int count, const std::function<void(const std::shared_ptr<Ranks>&)>& program) {
  std::vector<Mailbox> mailboxes(static_cast<std::size_t>(count));
  std::vector<std::string> failures(mailboxes.size());
  std::vector<std::jthread> threads;
  threads.reserve(mailboxes.size());
  for (int rank = 0; rank < count; ++rank) {
    threads.emplace_back([&, rank] {
      try {
        program(std::make_shared<Ranks>(std::make_unique<ThreadNetwork>(mailboxes, rank)));
      } catch (const std::exception& error) {
        failures[static_cast<std::size_t>(rank)] = error.what();
      }
    });
  }
  threads.clear();
  return failures;
}

}  // namespace chunkrun::test
