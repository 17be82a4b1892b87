#pragma once

#include <chunkrun/paging/network.hpp>
#include <streambuf>

namespace chunkrun::tool {

/// Joins the ranks that a launcher such as mpirun has started, and silences all but rank 0.
class LaunchedRanks {
 public:
  LaunchedRanks() = default;
  /// Ends MPI, which waits for all ranks. So none exits before rank 0 has had its say.
  ~LaunchedRanks();
  LaunchedRanks(const LaunchedRanks&) = delete;
  LaunchedRanks& operator=(const LaunchedRanks&) = delete;

  /// Starts MPI if the environment says that there are several ranks. Throws UsageError.
  void join();

  /// Null if there are none to join.
  const std::shared_ptr<Ranks>& ranks() const { return ranks_; }

 private:
  class Silence final : public std::streambuf {
    int_type overflow(int_type character) override { return traits_type::not_eof(character); }
  };

  void fall_silent();

  void (*end_mpi_)() = nullptr;
  std::shared_ptr<Ranks> ranks_;
  Silence silence_;
  std::streambuf* out_ = nullptr;
  std::streambuf* err_ = nullptr;
};

}  // namespace chunkrun::tool
