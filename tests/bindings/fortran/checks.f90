!> Checks that print what failed and go on, and what the Fortran tests share.
module checks
  use, intrinsic :: iso_fortran_env
  use chunkrun
  implicit none

  integer, parameter :: nx = 160, ny = 96
  integer :: failures = 0, stat
  character(len=500) :: errmsg

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what

    if (holds) return
    print "(2a)", "failed: ", what
    failures = failures + 1
  end subroutine

  !> The last call that was given `stat` and `errmsg` must have failed so.
  subroutine check_failed(status, words)
    integer, intent(in) :: status
    character(len=*), intent(in) :: words

    call check(stat == status .and. index(errmsg, words) > 0, words // ", in: " // trim(errmsg))
    stat = chunkrun_ok
    errmsg = ""
  end subroutine

  subroutine check_refused(words)
    character(len=*), intent(in) :: words

    call check_failed(chunkrun_usage_error, words)
  end subroutine

  !> Whole numbers with no symmetry, as in plate.nc.
  function pattern()
    real(real32) :: pattern(nx, ny)
    integer :: i, j

    pattern = reshape([((real(mod(7*j + 3*i, 23) - 5, real32), i=0, nx - 1), j=0, ny - 1)], [nx, ny])
  end function

  type(chunkrun_grid) function grid_with(manager, cells) result(grid)
    type(chunkrun_manager), intent(in) :: manager
    real(real32), intent(in) :: cells(:, :)

    call chunkrun_grid_create(manager, shape(cells), chunkrun_float32, grid)
    call chunkrun_grid_write(grid, cells)
  end function

  logical function has_cells(grid, cells)
    type(chunkrun_grid), intent(in) :: grid
    real(real32), intent(in) :: cells(:, :)
    real(real32) :: found(size(cells, 1), size(cells, 2))

    call chunkrun_grid_read(grid, found)
    has_cells = all(found == cells)
  end function

  type(chunkrun_options) function option(name, value) result(options)
    character(len=*), intent(in) :: name
    class(*), intent(in) :: value

    call chunkrun_options_create(options)
    call chunkrun_options_set(options, name, value)
  end function
end module
