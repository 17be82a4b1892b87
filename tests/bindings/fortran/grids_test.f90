module grids_test
  use checks
  implicit none
  private
  public :: test_grids

contains

  subroutine test_grids(manager)
    type(chunkrun_manager), intent(in) :: manager

    call copy_sections(manager)
    call step_a_volume(manager)
    call hold_each_kind(manager)
    call reduce_and_combine(manager)
    call refuse_bad_handles()
  end subroutine

  subroutine copy_sections(manager)
    type(chunkrun_manager), intent(in) :: manager
    type(chunkrun_grid) :: grid, clone
    type(chunkrun_grid_info) :: info
    real(real32) :: u(nx, ny), sparse(8, 9), expected(8, 9)
    integer(int64) :: starts(2, 2)

    u = pattern()
    grid = grid_with(manager, u)
    call chunkrun_grid_clone(grid, clone)
    call chunkrun_grid_describe(grid, info)
    call check(all(info%shape == [nx, ny] .and. info%band == [1, ny]), "a grid's shape")
    call check(info%type == chunkrun_float32, "a grid's type")

    sparse = -99
    expected = sparse
    expected(2:8:2, 9:1:-4) = u(150:153, 3:5)
    starts = reshape([150, 0, 3, 0], [2, 2])
    call chunkrun_grid_read(grid, sparse(2:8:2, 9:1:-4), start=starts(1, :))
    call check(all(sparse == expected), "a read into a strided and reversed section")
    call chunkrun_grid_read(grid, sparse(2:8:2, 9:1:-4), [158, 3], stat, errmsg)
    call check_refused("(4, 3) from (158, 3) reach outside the grid, whose shape is (160, 96).")
    call check(all(sparse == expected), "a refusal leaves a section as it was")

    call chunkrun_grid_write(grid, transpose(sparse(2:8:2, 1:9:4)), start=[nx - 2, ny - 3])
    u(nx - 2:, ny - 3:) = transpose(sparse(2:8:2, 1:9:4))
    call check(has_cells(grid, u), "a write of an expression into the last corner")
    call check(has_cells(clone, pattern()), "a clone keeps its cells")

    call chunkrun_grid_write(grid, transpose(u), stat=stat, errmsg=errmsg)
    call check_refused("(96, 160) need a start")
    call chunkrun_grid_write(grid, sparse, [0, 1], stat, errmsg)
    call check_refused("from (0, 1) reach outside")
    call chunkrun_grid_write(grid, sparse, [1], stat, errmsg)
    call check_refused("one index for each axis")
    call chunkrun_grid_write(grid, real(u, real64), stat=stat, errmsg=errmsg)
    call check_refused("of float64")
    call chunkrun_grid_create(manager, [1, 2, 3, 4], chunkrun_float32, grid, stat, errmsg)
    call check_refused("two numbers")
  end subroutine

  subroutine step_a_volume(manager)
    type(chunkrun_manager), intent(in) :: manager
    type(chunkrun_grid) :: grid, stored
    type(chunkrun_grid_info) :: info
    type(chunkrun_stencil) :: stencil
    type(chunkrun_store) :: store
    real(real32) :: u(5, 4, 3), found(0:6, 4, 3)
    integer :: i, j, k

    u = reshape([(i, i=1, 60)], shape(u))
    call chunkrun_grid_create(manager, shape(u), chunkrun_float32, grid)
    call chunkrun_grid_describe(grid, info)
    call check(all(info%shape == [5, 4, 3]) .and. all(info%band == [1, 3]), "a volume's shape")
    call chunkrun_grid_write(grid, u)
    call chunkrun_stencil_parse("u = u + 100 * plane + 10 * row + col", stencil)
    call chunkrun_simulate(stencil, [chunkrun_field("u", grid)], steps=2)
    call chunkrun_free(stencil)
    u = u + 2*reshape([(((100*k + 10*j + i, i=0, 4), j=0, 3), k=0, 2)], shape(u))
    call chunkrun_grid_read(grid, found(1:5, :, :))
    call check(all(found(1:5, :, :) == u), "a volume's axes, read between ghost cells")
    call chunkrun_grid_read(grid, found(1:5, 1:2, 1), [1, 3, 2])
    call check(all(found(1:5, 1:2, 1) == u(:, 3:4, 2)), "part of a plane")
    call chunkrun_grid_read(grid, found(1:4, :, :), [2, 1, 1], stat, errmsg)
    call check_refused("(4, 4, 3) must have the whole first axis")

    call chunkrun_store_create("volume.zarr", store)
    call chunkrun_store_add(store, "u", shape(u), chunkrun_float32)
    call chunkrun_store_write_grid(store, "u", grid)
    call chunkrun_store_attach(store, "u", manager, stored)
    found = 0
    call chunkrun_grid_read(stored, found(1:5, :, :))
    call check(all(found(1:5, :, :) == u), "a volume in a store")
    call chunkrun_free(store)
  end subroutine

  subroutine hold_each_kind(manager)
    type(chunkrun_manager), intent(in) :: manager
    integer, parameter :: types(5) = &
      [chunkrun_int8, chunkrun_int16, chunkrun_int32, chunkrun_int64, chunkrun_float64]
    type(chunkrun_grid) :: source, grids(5)
    integer(int8) :: bytes(2, 1)
    integer(int16) :: shorts(2, 1)
    integer(int32) :: integers(2, 1)
    integer(int64) :: longs(2, 1)
    real(real64) :: doubles(2, 1)
    integer :: i

    source = grid_with(manager, reshape([-3.0, 1e30], [2, 1]))
    do i = 1, 5
      call chunkrun_grid_create(manager, [2_int64, 1_int64], types(i), grids(i))
      call chunkrun_grid_copy_from(grids(i), source)
    end do
    call chunkrun_grid_read(grids(1), bytes)
    call chunkrun_grid_read(grids(2), shorts)
    call chunkrun_grid_read(grids(3), integers)
    call chunkrun_grid_read(grids(4), longs)
    call chunkrun_grid_read(grids(5), doubles)
    call check(bytes(1, 1) == -3 .and. bytes(2, 1) == huge(bytes), "int8")
    call check(shorts(1, 1) == -3 .and. shorts(2, 1) == huge(shorts), "int16")
    call check(integers(1, 1) == -3 .and. integers(2, 1) == huge(integers), "int32")
    call check(longs(1, 1) == -3 .and. longs(2, 1) == huge(longs), "int64")
    call check(doubles(1, 1) == -3 .and. doubles(2, 1) == real(1e30, real64), "real64")
    call chunkrun_grid_fill(grids(5), 0.1_real64)
    call chunkrun_grid_read(grids(5), doubles)
    call check(all(doubles == 0.1_real64), "a fill")
  end subroutine

  subroutine reduce_and_combine(manager)
    type(chunkrun_manager), intent(in) :: manager
    type(chunkrun_grid) :: x, y
    type(chunkrun_summary) :: summary
    real(real32) :: u(nx, ny), v(nx, ny)
    real(real64) :: wide(nx, ny), result

    u = pattern()
    v = cshift(u, 1)
    wide = u
    x = grid_with(manager, u)
    y = grid_with(manager, v)
    call chunkrun_summarize(x, summary)
    call check(summary%count == size(u) .and. summary%nonzero == count(u /= 0), "counts")
    call check(summary%min == minval(u) .and. summary%max == maxval(u), "extremes")
    call check(summary%sum == sum(wide) .and. is_near(summary%mean, sum(wide)/size(u)), "sums")
    call check(is_near(summary%standard_deviation, norm2(wide - summary%mean)/sqrt(1d0*size(u))) &
               .and. is_near(summary%norm, norm2(wide)), "squares")
    call chunkrun_dot(x, y, result)
    call check(is_near(result, sum(wide*v)), "dot")
    call chunkrun_nrm2(x, result)
    call check(is_near(result, norm2(wide)), "nrm2")
    call chunkrun_asum(x, result)
    call check(is_near(result, sum(abs(wide))), "asum")
    call chunkrun_axpy(3, x, y)
    call chunkrun_scal(0.5, y)
    call check(has_cells(y, 0.5*(3*u + v)), "axpy and scal")
  end subroutine

  logical function is_near(found, expected)
    real(real64), intent(in) :: found, expected

    is_near = abs(found - expected) <= 1d-6*abs(expected)
  end function

  subroutine refuse_bad_handles()
    type(chunkrun_manager) :: manager, copy
    type(chunkrun_grid) :: grid
    real(real32) :: cell(1, 1)
    character(len=8) :: short

    call chunkrun_grid_read(grid, cell, stat=stat, errmsg=errmsg)
    call check_failed(chunkrun_bad_handle, "is null")
    call chunkrun_grid_fill(grid, 1, stat, short)
    call check(short == "chunkrun", "a message is cut to fit")
    call chunkrun_manager_create(manager, stat=stat, errmsg=short)
    call check(stat == chunkrun_ok .and. short == "chunkrun", "success leaves errmsg alone")
    call chunkrun_grid_create(manager, [1, 1], chunkrun_float32, grid)
    copy = manager
    call chunkrun_free(manager)
    call chunkrun_free(manager)
    call chunkrun_free(copy, stat, errmsg)
    call check_failed(chunkrun_bad_handle, "has been freed")
    call chunkrun_grid_read(grid, cell, stat=stat, errmsg=errmsg)
    call check_failed(chunkrun_bad_handle, "manager has been freed")
    call chunkrun_free(grid)
  end subroutine
end module
