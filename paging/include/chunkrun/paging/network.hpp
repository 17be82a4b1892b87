#pragma once

#include <chunkrun/paging/manager_options.hpp>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>

namespace chunkrun {

/// Where one rank stands among the others.
struct RankPlace {
  int rank = 0;
  int count = 1;
  /// Among the ranks on its node.
  int local_rank = 0;
  int local_count = 1;
  /// The lowest rank on its node.
  int node = 0;
};

/// Carries messages between ranks. Those from one rank to another keep their order. No call waits,
/// and calls are made from any thread but one at a time.
class Network {
 public:
  /// Says whether a transfer is over. It is called until it has said so, and the bytes last as
  /// long.
  using Poll = std::function<bool()>;

  struct Envelope {
    int from = 0;
    int tag = 0;
    std::size_t size = 0;
  };

  virtual ~Network() = default;

  virtual RankPlace place() const = 0;
  /// False once no message can be sent any more, as after MPI_Finalize.
  virtual bool is_open() const { return true; }

  /// It need not finish until the message is received.
  virtual Poll send(int to, int tag, std::span<const std::byte> bytes) = 0;
  /// The first message that has come from that rank with that tag. Either may be left open.
  virtual std::optional<Envelope> peek(std::optional<int> from, std::optional<int> tag) = 0;
  /// Takes a message that peek() has just found.
  virtual Poll receive(const Envelope& envelope, std::byte* bytes) = 0;
};

/// Ranks for ManagerOptions::ranks, over a network of the caller's. mpi_ranks() makes them for MPI.
std::shared_ptr<Ranks> ranks_over(std::unique_ptr<Network> network);

RankPlace place_of(const Ranks& ranks);

/// This rank's share of its node's devices, which starts at that of its local rank.
std::vector<DeviceInfo> own_devices(const Ranks& ranks, const std::vector<DeviceInfo>& on_node);

/// Ends the ranks' work for good, from wherever this rank is. The others' calls throw `error` from
/// then on. Returns the failure that all agree on, which may be another rank's.
std::exception_ptr abandon(Ranks& ranks, const std::exception_ptr& error);

}  // namespace chunkrun
