!> Whole grids. One of shape [nx, ny] has ny rows of nx columns, and a volume of [nx, ny, nz] has nz
!> such planes.
module chunkrun_for_grids
  use, intrinsic :: iso_c_binding
  use chunkrun_types
  use chunkrun_interop
  implicit none
  private
  public :: chunkrun_grid_create, chunkrun_grid_clone, chunkrun_free, chunkrun_grid_describe, &
            chunkrun_grid_step, chunkrun_grid_fill, chunkrun_grid_copy_from

  type, public :: chunkrun_grid_info
    integer(c_int64_t), allocatable :: shape(:)
    !> This rank holds and computes band(1):band(2) of the last axis, which may be empty.
    integer(c_int64_t) :: band(2)
    integer :: type
  end type

  type, bind(c) :: c_grid_info
    integer(c_int64_t) :: planes, rows, cols
    type(c_box) :: band
    integer(c_int) :: type
    integer(c_int64_t) :: reserved(8)
  end type

  interface chunkrun_free
    module procedure free_grid
  end interface

  procedure(c_call_on), bind(c, name="chunkrun_grid_free") :: c_free

  interface
    integer(c_int) function c_create(manager, rows, cols, type, grid) &
      bind(c, name="chunkrun_grid_create")
      import
      type(c_ptr), value :: manager
      integer(c_int64_t), value :: rows, cols
      integer(c_int), value :: type
      type(c_ptr), intent(out) :: grid
    end function

    integer(c_int) function c_create_volume(manager, planes, rows, cols, type, grid) &
      bind(c, name="chunkrun_grid_create_volume")
      import
      type(c_ptr), value :: manager
      integer(c_int64_t), value :: planes, rows, cols
      integer(c_int), value :: type
      type(c_ptr), intent(out) :: grid
    end function

    integer(c_int) function c_clone(grid, clone) bind(c, name="chunkrun_grid_clone")
      import
      type(c_ptr), value :: grid
      type(c_ptr), intent(out) :: clone
    end function

    integer(c_int) function c_describe(grid, info) bind(c, name="chunkrun_grid_describe")
      import
      type(c_ptr), value :: grid
      type(c_grid_info), intent(out) :: info
    end function

    integer(c_int) function c_step(grid, step) bind(c, name="chunkrun_grid_step")
      import
      type(c_ptr), value :: grid
      integer(c_int64_t), intent(out) :: step
    end function

    integer(c_int) function c_fill(grid, value) bind(c, name="chunkrun_grid_fill")
      import
      type(c_ptr), value :: grid
      real(c_double), value :: value
    end function

    integer(c_int) function c_copy_from(grid, other) bind(c, name="chunkrun_grid_copy_from")
      import
      type(c_ptr), value :: grid, other
    end function
  end interface

contains

  subroutine chunkrun_grid_create(manager, shape, type, grid, stat, errmsg)
    type(chunkrun_manager), intent(in) :: manager
    class(*), intent(in) :: shape(:)
    integer, intent(in) :: type
    type(chunkrun_grid), intent(out) :: grid
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    select case (size(shape))
    case (2)
      call conclude(c_create(manager%handle, c_integer(shape(2)), c_integer(shape(1)), &
                             int(type, c_int), grid%handle), stat, errmsg)
    case (3)
      call conclude(c_create_volume(manager%handle, c_integer(shape(3)), c_integer(shape(2)), &
                                    c_integer(shape(1)), int(type, c_int), grid%handle), &
                    stat, errmsg)
    case default
      call fail(chunkrun_usage_error, &
                "chunkrun_grid_create: a grid's shape has two numbers, or a volume's three.", &
                stat, errmsg)
    end select
  end subroutine

  subroutine chunkrun_grid_clone(grid, clone, stat, errmsg)
    type(chunkrun_grid), intent(in) :: grid
    type(chunkrun_grid), intent(out) :: clone
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_clone(grid%handle, clone%handle), stat, errmsg)
  end subroutine

  subroutine free_grid(grid, stat, errmsg)
    type(chunkrun_grid), intent(inout) :: grid
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call free_with(c_free, grid%handle, stat, errmsg)
  end subroutine

  subroutine chunkrun_grid_describe(grid, info, stat, errmsg)
    type(chunkrun_grid), intent(in) :: grid
    type(chunkrun_grid_info), intent(out) :: info
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_grid_info) :: found
    integer(c_int64_t) :: sides(3)

    call conclude(c_describe(grid%handle, found), stat, errmsg)
    sides = [found%cols, found%rows, found%planes]
    info = chunkrun_grid_info(sides(:merge(3, 2, found%planes > 0)), &
                              [found%band%top + 1, found%band%bottom], found%type)
  end subroutine

  subroutine chunkrun_grid_step(grid, step, stat, errmsg)
    type(chunkrun_grid), intent(in) :: grid
    integer(c_int64_t), intent(out) :: step
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_step(grid%handle, step), stat, errmsg)
  end subroutine

  subroutine chunkrun_grid_fill(grid, value, stat, errmsg)
    type(chunkrun_grid), intent(in) :: grid
    class(*), intent(in) :: value
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_fill(grid%handle, c_real(value)), stat, errmsg)
  end subroutine

  subroutine chunkrun_grid_copy_from(grid, other, stat, errmsg)
    type(chunkrun_grid), intent(in) :: grid, other
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_copy_from(grid%handle, other%handle), stat, errmsg)
  end subroutine
end module
