#pragma once

#include <cstddef>
#include <functional>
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

}  // namespace chunkrun
