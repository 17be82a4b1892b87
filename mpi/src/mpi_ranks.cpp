#include <chunkrun/mpi/mpi_ranks.hpp>
#include <chunkrun/paging/ranks.hpp>

#include "mpi_network.hpp"

namespace chunkrun {

std::shared_ptr<Ranks> mpi_ranks(MPI_Comm communicator) {
  return std::make_shared<Ranks>(mpi_network(communicator));
}

}  // namespace chunkrun
