#include "mpi_network.hpp"

#include <fmt/format.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <limits>

namespace chunkrun {
namespace {

void check(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw Error(fmt::format("{} failed: {}", call, text.data()));
}

bool is_running() {
  int has_begun = 0;
  int has_ended = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  return has_begun != 0 && has_ended == 0;
}

// MPI would abort the program.
void refuse_if_ended() {
  if (!is_running())
    throw UsageError("a manager on ranks cannot be used after MPI_Finalize. Finish with it first.");
}

class Communicator {
 public:
  Communicator() = default;
  ~Communicator() {
    if (handle != MPI_COMM_NULL && is_running()) MPI_Comm_free(&handle);
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  MPI_Comm handle = MPI_COMM_NULL;
};

RankPlace place_in(MPI_Comm all) {
  RankPlace place;
  check(MPI_Comm_rank(all, &place.rank), "MPI_Comm_rank");
  check(MPI_Comm_size(all, &place.count), "MPI_Comm_size");
  Communicator node;
  check(MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, place.rank, MPI_INFO_NULL, &node.handle),
        "MPI_Comm_split_type");
  check(MPI_Comm_rank(node.handle, &place.local_rank), "MPI_Comm_rank");
  check(MPI_Comm_size(node.handle, &place.local_count), "MPI_Comm_size");
  place.node = place.rank;
  check(MPI_Bcast(&place.node, 1, MPI_INT, 0, node.handle), "MPI_Bcast");
  return place;
}

Network::Poll poll_for(MPI_Request request) {
  return [request]() mutable {
    int is_over = 0;
    check(MPI_Test(&request, &is_over, MPI_STATUS_IGNORE), "MPI_Test");
    return is_over != 0;
  };
}

class MpiNetwork final : public Network {
 public:
  explicit MpiNetwork(MPI_Comm communicator) {
    check(MPI_Comm_dup(communicator, &all_.handle), "MPI_Comm_dup");
    // Ranks that have lost their network could not tell one another of it, and would hang.
    check(MPI_Comm_set_errhandler(all_.handle, MPI_ERRORS_ARE_FATAL), "MPI_Comm_set_errhandler");
    place_ = place_in(all_.handle);
  }

  RankPlace place() const override { return place_; }
  bool is_open() const override { return is_running(); }

  Poll send(int to, int tag, std::span<const std::byte> bytes) override {
    refuse_if_ended();
    if (bytes.size() > std::numeric_limits<int>::max())
      throw Error("MPI cannot send 2 GiB or more at once. Use smaller tiles.");
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, to, tag, all_.handle,
                    &request),
          "MPI_Isend");
    return poll_for(request);
  }

  std::optional<Envelope> peek(std::optional<int> from, std::optional<int> tag) override {
    refuse_if_ended();
    int is_found = 0;
    MPI_Status status;
    // Open MPI takes in new messages only after it has looked, so a first look may miss one.
    for (int look = 0; look < 2 && is_found == 0; ++look) {
      check(MPI_Iprobe(from.value_or(MPI_ANY_SOURCE), tag.value_or(MPI_ANY_TAG), all_.handle,
                       &is_found, &status),
            "MPI_Iprobe");
    }
    if (is_found == 0) return std::nullopt;
    int size = 0;
    check(MPI_Get_count(&status, MPI_BYTE, &size), "MPI_Get_count");
    return Envelope{status.MPI_SOURCE, status.MPI_TAG, static_cast<std::size_t>(size)};
  }

  Poll receive(const Envelope& envelope, std::byte* bytes) override {
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Irecv(bytes, static_cast<int>(envelope.size), MPI_BYTE, envelope.from, envelope.tag,
                    all_.handle, &request),
          "MPI_Irecv");
    return poll_for(request);
  }

 private:
  Communicator all_;
  RankPlace place_;
};

}  // namespace

void require_usable_mpi() {
  if (!is_running()) throw UsageError("MPI is not running. Call MPI_Init_thread first.");
  int level = MPI_THREAD_SINGLE;
  check(MPI_Query_thread(&level), "MPI_Query_thread");
  if (level < MPI_THREAD_SERIALIZED) {
    throw UsageError(
        "chunkrun calls MPI from threads of its own. Start MPI with MPI_Init_thread, and ask for "
        "MPI_THREAD_MULTIPLE or MPI_THREAD_SERIALIZED.");
  }
}

void require_usable(MPI_Comm communicator) {
  if (communicator == MPI_COMM_NULL) throw UsageError("the communicator is MPI_COMM_NULL.");
  // Open MPI gives this for a Fortran handle that it does not know.
  if (communicator == MPI_Comm{})
    throw UsageError("the communicator has been freed, or was never made.");
}

std::unique_ptr<Network> mpi_network(MPI_Comm communicator) {
  require_usable_mpi();
  require_usable(communicator);
  return std::make_unique<MpiNetwork>(communicator);
}

}  // namespace chunkrun
