// What the command loads when a launcher has started several ranks, and the C library when it is
// given a communicator. A plain run never does, so it neither needs MPI's libraries nor waits for
// them.
#include "mpi_network.hpp"

extern "C" {

/// Starts MPI. The caller owns the network. Throws UsageError.
chunkrun::Network* chunkrun_start_mpi() {
  int level = MPI_THREAD_SINGLE;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
  return chunkrun::mpi_network(MPI_COMM_WORLD).release();
}

void chunkrun_end_mpi() {
  MPI_Finalize();
}

/// These two take Fortran's handle, and throw UsageError. The caller owns the network.
void chunkrun_check_communicator(int handle) {
  chunkrun::require_usable_mpi();
  chunkrun::require_usable(MPI_Comm_f2c(handle));
}

chunkrun::Network* chunkrun_join_communicator(int handle) {
  chunkrun_check_communicator(handle);
  return chunkrun::mpi_network(MPI_Comm_f2c(handle)).release();
}
}
