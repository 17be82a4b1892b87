/* chunkrun on the ranks of a C program. It is inline, so that the library need not link MPI. */
#ifndef CHUNKRUN_CHUNKRUN_MPI_H
#define CHUNKRUN_CHUNKRUN_MPI_H

#include <chunkrun/chunkrun.h>
#include <mpi.h>

/* A manager or job with these options works on a duplicate of the communicator. MPI must be
 * running, with MPI_THREAD_SERIALIZED or more. */
static inline chunkrun_status chunkrun_options_set_communicator(chunkrun_options* options,
                                                                MPI_Comm communicator) {
  int has_begun = 0;
  int has_ended = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  /* MPI_Comm_c2f would abort unless MPI is running. The library then refuses any handle. */
  return chunkrun_options_set_fortran_communicator(
      options, has_begun && !has_ended ? (int)MPI_Comm_c2f(communicator) : -1);
}

#endif
