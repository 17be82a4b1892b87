#pragma once

#include <mpi.h>

#include <chunkrun/paging/manager_options.hpp>

namespace chunkrun {

/// The ranks of `communicator`, for ManagerOptions::ranks. All of them must call it. It works on a
/// duplicate, and never initialises or finalises MPI.
///
/// Throws UsageError unless MPI has at least MPI_THREAD_SERIALIZED. With no more than that, the
/// program must make no MPI call of its own while one of the manager's is under way.
std::shared_ptr<Ranks> mpi_ranks(MPI_Comm communicator);

}  // namespace chunkrun
