#pragma once

#include <atomic>
#include <chunkrun/core/device.hpp>
#include <chunkrun/paging/network.hpp>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>

namespace chunkrun {

/// The processes that share a manager's grids. See docs/mpi.md. It serves one manager at a time.
/// A lone process is one rank, whose collective calls return at once.
///
/// A rank that waits for another sleeps between polls, and gives up as soon as any rank has failed.
class Ranks {
 public:
  /// Messages on one channel keep their order. Each is for one thread to send on, and one to
  /// receive.
  enum class Channel { control, halo, gather, table };

  explicit Ranks(std::unique_ptr<Network> network);
  /// Waits for the other ranks to be destroyed too, or to fail for want of this one.
  ~Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  const RankPlace& place() const { return place_; }
  int rank() const { return place_.rank; }
  int count() const { return place_.count; }

  /// Returns once the other rank has the bytes, or will get them without this one's help.
  void send(int to, Channel channel, std::string_view bytes);
  std::string receive(int from, Channel channel);
  /// The message must have exactly that size.
  void receive(int from, Channel channel, std::span<std::byte> bytes);

  // Every rank makes each of the calls from here to together(), in the same order.

  /// Rank 0 gets every rank's bytes, and the others get none.
  std::vector<std::string> gather(const std::string& bytes);
  std::string broadcast(const std::string& bytes, int from = 0);
  /// Rank 0 makes one answer from every rank's bytes, and all get it.
  std::string agree(const std::string& bytes,
                    const std::function<std::string(const std::vector<std::string>&)>& decide);
  std::int64_t least(std::int64_t value);
  bool any(bool condition) { return least(condition ? 0 : 1) == 0; }
  /// Waits until every rank has come this far.
  void meet() { least(0); }
  /// Whether all ranks gave the same bytes.
  bool are_alike(const std::string& bytes);
  /// Requests stop_source() on every rank, if it was requested on any.
  void share_stop();

  /// Calls `work`. If that throws on any rank, this throws on all, with that type and message. Any
  /// threads that `work` has had use the ranks must be done when it ends.
  void together(const std::function<void()>& work);
  /// A run with an observer calls share_stop() before each barrier.
  std::stop_source& stop_source() { return stop_source_; }

  /// Ends this rank's waits in the current together(), because it has failed. Any thread may call.
  void interrupt() { is_interrupted_ = true; }
  /// Throws if any rank has failed.
  void check();

 private:
  friend std::exception_ptr abandon(Ranks& ranks, const std::exception_ptr& error);

  struct Parcel {
    std::string bytes;
    Network::Poll poll;
  };

  void check_wait();
  std::shared_ptr<Parcel> post(int to, int tag, std::string bytes);
  bool have_gone(std::span<const std::shared_ptr<Parcel>> parcels);
  void await(std::span<const std::shared_ptr<Parcel>> parcels);
  Network::Envelope await(int from, Channel channel);
  std::optional<Network::Envelope> peek(std::optional<int> from, std::optional<int> tag);
  void take(const Network::Envelope& envelope, void* bytes);
  std::exception_ptr settle(const std::exception_ptr& error, bool is_final);

  std::unique_ptr<Network> network_;
  RankPlace place_;
  std::mutex mutex_;
  /// A send cannot be taken back, so its bytes stay here if its sender gives up.
  std::list<std::shared_ptr<Parcel>> in_flight_;
  std::atomic<bool> is_interrupted_ = false;
  std::exception_ptr final_error_;
  std::stop_source stop_source_;
};

/// `given` if it is several ranks, and otherwise a new lone rank.
std::shared_ptr<Ranks> ranks_or_lone(std::shared_ptr<Ranks> given);

}  // namespace chunkrun
