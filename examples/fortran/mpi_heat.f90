! An MPI program that keeps its own arrays, and hands their steps to chunkrun.
!
!   mpirun -n 4 --bind-to none mpi_heat [OUTPUT.h5]
program mpi_heat
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use mpi_f08
  use chunkrun
  implicit none

  integer, parameter :: nx = 1024, ny = 768
  type(chunkrun_options) :: on_ranks, ring
  type(chunkrun_manager) :: manager
  type(chunkrun_grid) :: u
  type(chunkrun_stencil) :: heat
  real(real32), allocatable :: t(:, :)
  real(real64) :: total_heat
  integer :: level, rank, ranks, first, last, stat
  character(len=1000) :: output, errmsg

  call MPI_Init_thread(MPI_THREAD_SERIALIZED, level)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)

  ! The program divides the grid along x, with ghost cells, however chunkrun divides it.
  first = nx*rank/ranks + 1
  last = nx*(rank + 1)/ranks
  allocate (t(first - 1:last + 1, 0:ny + 1), source=0.0_real32)
  t(max(first, 463):min(last, 562), 1:100) = 1

  ! Every rank makes the same calls. With no `stat`, one that fails stops the program.
  call chunkrun_options_create(on_ranks)
  call chunkrun_options_set_communicator(on_ranks, MPI_COMM_WORLD)
  call chunkrun_manager_create(manager, on_ranks)
  call chunkrun_grid_create(manager, [nx, ny], chunkrun_float32, u)
  call chunkrun_grid_write_own(u, t(first:last, 1:ny), start=[first, 1])

  call chunkrun_stencil_load("heat", heat)
  call chunkrun_stencil_set_param(heat, "alpha", 0.125)
  call chunkrun_options_create(ring)
  call chunkrun_options_set(ring, "boundary", "wrap")
  call chunkrun_simulate(heat, [chunkrun_field("u", u)], steps=50, options=ring)

  call chunkrun_grid_read_own(u, t(first:last, 1:ny), start=[first, 1])
  call MPI_Reduce(sum(real(t, real64)), total_heat, 1, MPI_REAL8, MPI_SUM, 0, MPI_COMM_WORLD)
  if (rank == 0) print "(a, f0.1, a, i0, a)", "total heat ", total_heat, " on ", ranks, " ranks"

  stat = chunkrun_ok
  if (command_argument_count() > 0) then
    call get_command_argument(1, output)
    call chunkrun_save(output, [chunkrun_field("u", u)], stat=stat, errmsg=errmsg)
    if (stat /= chunkrun_ok .and. rank == 0) print "(a)", trim(errmsg)
  end if

  call chunkrun_free(ring)
  call chunkrun_free(heat)
  call chunkrun_free(u)
  call chunkrun_free(manager)
  call chunkrun_free(on_ranks)
  call MPI_Finalize()
  if (stat /= chunkrun_ok) stop 1
end program
