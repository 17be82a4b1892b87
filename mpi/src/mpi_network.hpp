#pragma once

#include <mpi.h>

#include <chunkrun/paging/network.hpp>
#include <memory>

namespace chunkrun {

/// These throw UsageError unless MPI is running with threads, and the communicator is one.
void require_usable_mpi();
void require_usable(MPI_Comm communicator);

/// A network over a duplicate of `communicator`. It checks both of those.
std::unique_ptr<Network> mpi_network(MPI_Comm communicator);

}  // namespace chunkrun
