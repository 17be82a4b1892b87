#pragma once

#include <mpi.h>

#include <chunkrun/paging/network.hpp>
#include <memory>

namespace chunkrun {

/// A network over a duplicate of `communicator`. Throws UsageError if MPI cannot serve.
std::unique_ptr<Network> mpi_network(MPI_Comm communicator);

}  // namespace chunkrun
