!> Runs on two ranks, with the integer handle of `use mpi`. The example has that of mpi_f08.
subroutine test_ranks_from_fortran(communicator, rank, failed) bind(c)
  use, intrinsic :: iso_c_binding, only: c_int
  use checks
  implicit none
  integer(c_int), value :: communicator, rank
  integer(c_int), intent(out) :: failed
  type(chunkrun_options) :: options
  type(chunkrun_manager) :: manager
  type(chunkrun_grid) :: grid
  type(chunkrun_grid_info) :: info
  integer :: whole(6, 4), found(6, 4), volume(2, 3, 4), i

  whole = reshape([(i, i=1, 24)], [6, 4])
  call chunkrun_options_create(options)
  call chunkrun_options_set(options, "tile", "2x6")
  call chunkrun_options_set_communicator(options, communicator)
  call chunkrun_manager_create(manager, options)
  call chunkrun_grid_create(manager, [6, 4], chunkrun_int32, grid)
  call chunkrun_grid_describe(grid, info)
  call check(all(info%band == [1, 2] + 2*rank), "each rank's band")

  call chunkrun_grid_write_own(grid, whole(3*rank + 1:3*rank + 3, :), [3*rank + 1, 1])
  found = 0
  call chunkrun_grid_read_own(grid, found(:6*rank, :), [1, 1])
  call check(all(found == rank*whole), "an empty section on one rank, and all on the other")

  call chunkrun_grid_read_own(grid, found, [1 + rank, 1], stat, errmsg)
  call check_refused("outside")
  call chunkrun_grid_read(grid, found(:6 - rank, :), stat=stat, errmsg=errmsg)
  call check_refused("")

  call chunkrun_grid_create(manager, shape(volume), chunkrun_int32, grid)
  call chunkrun_grid_describe(grid, info)
  volume = reshape(whole, shape(volume))
  call chunkrun_grid_write_own(grid, volume(:, :, info%band(1):info%band(2)), &
                               [1_int64, 1_int64, info%band(1)])
  volume = 0
  call chunkrun_grid_read(grid, volume)
  call check(all(reshape(volume, shape(whole)) == whole), "each rank's planes of a volume")
  call chunkrun_free(manager)
  failed = failures
end subroutine
