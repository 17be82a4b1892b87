#include <chunkrun/mpi/mpi_ranks.hpp>

#include "mpi_network.hpp"

namespace chunkrun {

std::shared_ptr<Ranks> mpi_ranks(MPI_Comm communicator) {
  return ranks_over(mpi_network(communicator));
}

}  // namespace chunkrun
