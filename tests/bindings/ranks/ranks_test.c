/* Runs on two ranks. */
#include <chunkrun/chunkrun_mpi.h>

#include "../c/check.h"

void test_ranks_from_fortran(int communicator, int rank, int* failures);

static float u[cells];

static chunkrun_options* on_ranks(MPI_Comm communicator, chunkrun_options* options) {
  OK(chunkrun_options_set_communicator(options, communicator));
  return options;
}

/* Each rank has half of the columns, while chunkrun gives it half of the rows. */
static void step_own_boxes(chunkrun_manager* manager, int rank) {
  enum { half = cols / 2 };
  static float own[rows][half];
  const chunkrun_box box = {0, rank * half, rows, (rank + 1) * half};
  for (int r = 0; r < rows; ++r) memcpy(own[r], u + r * cols + box.left, sizeof own[r]);
  chunkrun_field field = {"u", NULL};
  OK(chunkrun_grid_create(manager, rows, cols, CHUNKRUN_FLOAT32, &field.grid));
  OK(chunkrun_grid_write_own(field.grid, &box, CHUNKRUN_FLOAT32, own, cells / 2));
  OK(chunkrun_simulate(load_heat(), &field, 1, 0, 6, options_of("boundary", "wrap", NULL), NULL));
  step_heat(u, 6);
  CHECK(has_cells(field.grid, u));
  OK(chunkrun_grid_read_own(field.grid, &box, CHUNKRUN_FLOAT32, own, cells / 2));
  for (int r = 0; r < rows; ++r) CHECK(memcmp(own[r], u + r * cols + box.left, sizeof own[r]) == 0);

  chunkrun_grid_info info;
  chunkrun_statistics statistics;
  OK(chunkrun_grid_describe(field.grid, &info));
  CHECK(info.band.top == rank * rows / 2 && info.band.bottom == (rank + 1) * rows / 2);
  OK(chunkrun_manager_statistics(manager, 1, &statistics));
  CHECK(statistics.ranks == 2 && statistics.halo_bytes > 0);

  REFUSED("the buffer has 0", chunkrun_grid_read_own(field.grid, &box, CHUNKRUN_FLOAT32,
                                                     rank == 1 ? NULL : own, cells / 2));
}

int main(void) {
  chunkrun_manager *manager, *alone;
  REFUSED("MPI is not running",
          chunkrun_options_set_communicator(options_of(NULL), MPI_COMM_WORLD));
  int level, rank;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  REFUSED("MPI_COMM_NULL", chunkrun_options_set_communicator(options_of(NULL), MPI_COMM_NULL));
  REFUSED("99", chunkrun_manager_create(
                    on_ranks(MPI_COMM_WORLD, options_of("devices", rank == 1 ? "99" : "0", NULL)),
                    &manager));

  fill_pattern(u);
  OK(chunkrun_manager_create(on_ranks(MPI_COMM_WORLD, options_of("tile", "16x32", NULL)),
                             &manager));
  step_own_boxes(manager, rank);
  OK(chunkrun_run_job(
      load_heat(), 6,
      on_ranks(MPI_COMM_WORLD, options_of("input", "plate.nc:/t", "output", "job.nc", "boundary",
                                          "wrap", "tile", "16x32", NULL)),
      NULL));

  chunkrun_statistics statistics;
  OK(chunkrun_manager_create(on_ranks(MPI_COMM_SELF, options_of(NULL)), &alone));
  OK(chunkrun_manager_statistics(alone, 0, &statistics));
  CHECK(statistics.ranks == 1);
  OK(chunkrun_manager_free(alone));

#if HAS_FORTRAN
  int failures = 0;
  test_ranks_from_fortran(MPI_Comm_c2f(MPI_COMM_WORLD), rank, &failures);
  CHECK(failures == 0);
#endif

  MPI_Finalize();
  REFUSED("after MPI_Finalize", chunkrun_manager_wait(manager));
  OK(chunkrun_manager_free(manager));
  return any_check_failed();
}
