#include <algorithm>
#include <array>
#include <chrono>
#include <chunkrun/paging/ranks.hpp>
#include <numeric>
#include <thread>
#include <utility>

#include "ranks/packing.hpp"
#include "ranks/rank_outcome.hpp"

namespace chunkrun {
namespace {

// A rank's last message of a call has one of these tags, which follow the channels'.
constexpr int done_tag = 100;
constexpr int failed_tag = 101;

// MPI's own waits spin. Naps that are a share of the wait so far add little to it.
void sleep_until(const std::function<bool()>& is_over) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  while (!is_over())
    std::this_thread::sleep_for(std::clamp<Clock::duration>((Clock::now() - start) / 8, 20us, 1ms));
}

class LoneNetwork final : public Network {
 public:
  RankPlace place() const override { return {}; }
  Poll send(int /*to*/, int /*tag*/, std::span<const std::byte> /*bytes*/) override {
    throw_out_of_step();
  }
  std::optional<Envelope> peek(std::optional<int> /*from*/, std::optional<int> /*tag*/) override {
    return std::nullopt;
  }
  Poll receive(const Envelope& /*envelope*/, std::byte* /*bytes*/) override { throw_out_of_step(); }
};

}  // namespace

std::shared_ptr<Ranks> ranks_over(std::unique_ptr<Network> network) {
  return std::make_shared<Ranks>(std::move(network));
}

std::shared_ptr<Ranks> ranks_or_lone(std::shared_ptr<Ranks> given) {
  return given && given->count() > 1 ? std::move(given)
                                     : ranks_over(std::make_unique<LoneNetwork>());
}

RankPlace place_of(const Ranks& ranks) {
  return ranks.place();
}

Ranks::Ranks(std::unique_ptr<Network> network)
    : network_(std::move(network)), place_(network_->place()) {}

Ranks::~Ranks() {
  if (network_->is_open()) abandon(*this, std::make_exception_ptr(RankLeft()));
}

std::vector<DeviceInfo> own_devices(const Ranks& ranks, const std::vector<DeviceInfo>& on_node) {
  const RankPlace& place = ranks.place();
  // All ranks' bands are alike, so a device that only some could have would gain nothing.
  const std::int64_t each = std::max<std::int64_t>(1, std::ssize(on_node) / place.local_count);
  std::vector<DeviceInfo> own;
  for (std::int64_t i = 0; i < each && !on_node.empty(); ++i) {
    own.push_back(on_node[static_cast<std::size_t>(place.local_rank + i * place.local_count) %
                          on_node.size()]);
  }
  return own;
}

void Ranks::check() {
  if (final_error_) std::rethrow_exception(final_error_);
  if (peek(std::nullopt, failed_tag)) throw WaitEnded();
}

void Ranks::check_wait() {
  check();
  if (is_interrupted_) throw WaitEnded();
}

std::optional<Network::Envelope> Ranks::peek(std::optional<int> from, std::optional<int> tag) {
  const std::lock_guard lock(mutex_);
  return network_->peek(from, tag);
}

std::shared_ptr<Ranks::Parcel> Ranks::post(int to, int tag, std::string bytes) {
  if (final_error_) std::rethrow_exception(final_error_);
  const auto parcel = std::make_shared<Parcel>(Parcel{std::move(bytes)});
  const std::lock_guard lock(mutex_);
  parcel->poll = network_->send(to, tag, std::as_bytes(std::span(parcel->bytes)));
  return in_flight_.emplace_back(parcel);
}

bool Ranks::have_gone(std::span<const std::shared_ptr<Parcel>> parcels) {
  const std::lock_guard lock(mutex_);
  return std::all_of(parcels.begin(), parcels.end(), [&](const std::shared_ptr<Parcel>& parcel) {
    if (parcel->poll && parcel->poll()) {
      parcel->poll = nullptr;
      in_flight_.remove(parcel);
    }
    return !parcel->poll;
  });
}

void Ranks::await(std::span<const std::shared_ptr<Parcel>> parcels) {
  sleep_until([&] {
    if (have_gone(parcels)) return true;
    check_wait();
    return false;
  });
}

Network::Envelope Ranks::await(int from, Channel channel) {
  std::optional<Network::Envelope> found;
  if (final_error_) std::rethrow_exception(final_error_);
  sleep_until([&] {
    // Look for the rank's last message first: once that has come, so has all that it sent before.
    const bool has_ended = peek(from, done_tag).has_value();
    found = peek(from, static_cast<int>(channel));
    if (found) return true;
    check_wait();
    if (has_ended) throw_out_of_step();
    return false;
  });
  return *found;
}

// This is never given up: the sender keeps the bytes until they are taken, even if it has failed.
void Ranks::take(const Network::Envelope& envelope, void* bytes) {
  Network::Poll poll;
  sleep_until([&] {
    const std::lock_guard lock(mutex_);
    if (!poll) poll = network_->receive(envelope, static_cast<std::byte*>(bytes));
    return poll();
  });
}

void Ranks::send(int to, Channel channel, std::string_view bytes) {
  await(std::array{post(to, static_cast<int>(channel), std::string(bytes))});
}

std::string Ranks::receive(int from, Channel channel) {
  const Network::Envelope envelope = await(from, channel);
  std::string bytes(envelope.size, '\0');
  take(envelope, bytes.data());
  return bytes;
}

void Ranks::receive(int from, Channel channel, std::span<std::byte> bytes) {
  const Network::Envelope envelope = await(from, channel);
  if (envelope.size != bytes.size()) throw_out_of_step();
  take(envelope, bytes.data());
}

std::vector<std::string> Ranks::gather(const std::string& bytes) {
  if (rank() != 0) {
    send(0, Channel::control, bytes);
    return {};
  }
  std::vector<std::string> all{bytes};
  for (int from = 1; from < count(); ++from) all.push_back(receive(from, Channel::control));
  return all;
}

std::string Ranks::broadcast(const std::string& bytes, int from) {
  if (rank() != from) return receive(from, Channel::control);
  // Small messages go out together. Each has a copy of its bytes, so large ones take turns.
  constexpr std::size_t most_bytes_at_once = std::size_t{1} << 20;
  std::vector<std::shared_ptr<Parcel>> parcels;
  for (int to = 0; to < count(); ++to) {
    if (to != from) parcels.push_back(post(to, static_cast<int>(Channel::control), bytes));
    if (parcels.size() * bytes.size() > most_bytes_at_once) await(std::exchange(parcels, {}));
  }
  await(parcels);
  return bytes;
}

std::string Ranks::agree(
    const std::string& bytes,
    const std::function<std::string(const std::vector<std::string>&)>& decide) {
  const std::vector<std::string> all = gather(bytes);
  return broadcast(rank() == 0 ? decide(all) : "");
}

std::int64_t Ranks::least(std::int64_t value) {
  return unpacked<std::int64_t>(agree(packed(value), [&](const std::vector<std::string>& all) {
    for (const std::string& other : all) value = std::min(value, unpacked<std::int64_t>(other));
    return packed(value);
  }));
}

bool Ranks::are_alike(const std::string& bytes) {
  return unpacked<bool>(agree(bytes, [](const std::vector<std::string>& all) {
    return packed(std::equal(all.begin() + 1, all.end(), all.begin()));
  }));
}

void Ranks::share_stop() {
  if (any(stop_source_.stop_requested())) stop_source_.request_stop();
}

// Each rank tells every other how it ended, and discards what that one sent until it has heard the
// same. So every send finishes, nothing is left over for the next call, and all know the outcome.
std::exception_ptr Ranks::settle(const std::exception_ptr& error, bool is_final) {
  std::vector<RankOutcome> outcomes(static_cast<std::size_t>(count()));
  const RankOutcome& own = outcomes[static_cast<std::size_t>(rank())] =
      RankOutcome::of(error, is_final);
  std::vector<int> unheard(outcomes.size());
  std::iota(unheard.begin(), unheard.end(), 0);
  std::erase(unheard, rank());
  for (const int other : unheard) post(other, error ? failed_tag : done_tag, own.pack());
  const auto hear = [&](int from) {
    while (const std::optional<Network::Envelope> envelope = peek(from, std::nullopt)) {
      std::string bytes(envelope->size, '\0');
      take(*envelope, bytes.data());
      if (envelope->tag < done_tag) continue;
      outcomes[static_cast<std::size_t>(from)] = RankOutcome::unpack(bytes);
      return true;
    }
    return false;
  };
  const std::vector parcels(in_flight_.begin(), in_flight_.end());
  sleep_until([&] {
    std::erase_if(unheard, hear);
    return have_gone(parcels) && unheard.empty();
  });
  is_interrupted_ = false;
  std::exception_ptr failure = agreed_failure(outcomes, rank(), error);
  if (std::any_of(outcomes.begin(), outcomes.end(), std::mem_fn(&RankOutcome::is_final)))
    final_error_ = failure;
  return failure;
}

void Ranks::together(const std::function<void()>& work) {
  if (final_error_) std::rethrow_exception(final_error_);
  std::exception_ptr error;
  try {
    work();
  } catch (...) {
    error = std::current_exception();
  }
  if (const std::exception_ptr failure = settle(error, false)) std::rethrow_exception(failure);
}

std::exception_ptr abandon(Ranks& ranks, const std::exception_ptr& error) {
  return ranks.final_error_ ? ranks.final_error_ : ranks.settle(error, true);
}

}  // namespace chunkrun
