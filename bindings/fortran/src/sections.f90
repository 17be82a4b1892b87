!> Turns a section of a grid or of a store's array, with indices from 1 and the fastest axis first,
!> into C's box or slab. With no `start`, the section must have the shape of the whole.
module chunkrun_sections
  use, intrinsic :: iso_c_binding
  use chunkrun_types
  use chunkrun_interop
  use chunkrun_for_grids, only: chunkrun_grid_info, chunkrun_grid_describe
  use chunkrun_for_stores, only: chunkrun_array, chunkrun_store_describe
  implicit none
  private
  public :: cells_at, copy_region, copy_slab, c_copy_region, c_copy_slab, c_grid_read, &
            c_grid_write, c_grid_read_own, c_grid_write_own, c_store_read, c_store_write, &
            chunkrun_store_attach, chunkrun_store_write_grid

  !> The caller's array, whatever its kind and rank.
  type :: cells_at
    type(c_ptr) :: address
    integer(c_int) :: type
    integer(c_int64_t), allocatable :: shape(:)
  end type

  type, bind(c) :: c_slab
    integer(c_size_t) :: axes
    integer(c_int64_t) :: start(max_axes), count(max_axes)
  end type

  abstract interface
    integer(c_int) function c_copy_region(grid, region, type, cells, count) bind(c)
      import
      type(c_ptr), value :: grid, cells
      type(c_box), intent(in) :: region
      integer(c_int), value :: type
      integer(c_size_t), value :: count
    end function

    integer(c_int) function c_copy_slab(store, name, slab, type, cells, count) bind(c)
      import
      type(c_ptr), value :: store, cells
      character(kind=c_char), intent(in) :: name(*)
      type(c_slab), intent(in) :: slab
      integer(c_int), value :: type
      integer(c_size_t), value :: count
    end function
  end interface

  procedure(c_copy_region), bind(c, name="chunkrun_grid_read") :: c_grid_read
  procedure(c_copy_region), bind(c, name="chunkrun_grid_write") :: c_grid_write
  procedure(c_copy_region), bind(c, name="chunkrun_grid_read_own") :: c_grid_read_own
  procedure(c_copy_region), bind(c, name="chunkrun_grid_write_own") :: c_grid_write_own
  procedure(c_copy_slab), bind(c, name="chunkrun_store_read") :: c_store_read
  procedure(c_copy_slab), bind(c, name="chunkrun_store_write") :: c_store_write

  interface
    integer(c_int) function c_attach(store, name, slab, manager, options, grid) &
      bind(c, name="chunkrun_store_attach")
      import
      type(c_ptr), value :: store, manager, options
      character(kind=c_char), intent(in) :: name(*)
      type(c_slab), intent(in) :: slab
      type(c_ptr), intent(out) :: grid
    end function

    integer(c_int) function c_write_grid(store, name, slab, grid, options) &
      bind(c, name="chunkrun_store_write_grid")
      import
      type(c_ptr), value :: store, grid, options
      character(kind=c_char), intent(in) :: name(*)
      type(c_slab), intent(in) :: slab
    end function
  end interface

contains

  subroutine copy_region(c_copy, grid, cells, start, stat, errmsg)
    procedure(c_copy_region) :: c_copy
    type(chunkrun_grid), intent(in) :: grid
    type(cells_at), intent(in) :: cells
    class(*), intent(in), optional :: start(:)
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(chunkrun_grid_info) :: info
    type(c_slab) :: slab
    type(c_box) :: box
    character(len=:), allocatable :: problem
    integer(c_int) :: status

    call chunkrun_grid_describe(grid, info, stat, errmsg)
    if (has_failed(stat)) return
    call find_slab("the grid", info%shape, cells%shape, start, slab, problem)
    box = c_box(slab%start(1), slab%start(2), slab%start(1) + slab%count(1), &
                slab%start(2) + slab%count(2))
    if (.not. allocated(problem) .and. size(info%shape) == 3 .and. all(cells%shape > 0)) then
      if (cells%shape(1) /= info%shape(1)) then
        problem = "chunkrun: cells of shape " // trim(listed(cells%shape)) // &
                  " must have the whole first axis of the volume, whose shape is " // &
                  trim(listed(info%shape)) // "."
      end if
    end if
    ! An empty array is an empty box, whichever of its axes is empty.
    if (any(cells%shape == 0)) box%bottom = box%top
    if (allocated(problem)) then
      ! C refuses null cells on every rank, so that none is left waiting for this one.
      status = c_copy(grid%handle, box, cells%type, c_null_ptr, 0_c_size_t)
      call fail(chunkrun_usage_error, problem, stat, errmsg)
      return
    end if
    call conclude(c_copy(grid%handle, box, cells%type, cells%address, &
                         int(product(cells%shape), c_size_t)), stat, errmsg)
  end subroutine

  subroutine copy_slab(c_copy, store, name, cells, start, stat, errmsg)
    procedure(c_copy_slab) :: c_copy
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: name
    type(cells_at), intent(in) :: cells
    class(*), intent(in), optional :: start(:)
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_slab) :: slab

    call find_stored_slab(store, name, cells%shape, start, slab, stat, errmsg)
    if (has_failed(stat)) return
    call conclude(c_copy(store%handle, c_text(name), slab, cells%type, cells%address, &
                         int(product(cells%shape), c_size_t)), stat, errmsg)
  end subroutine

  !> A grid of `shape` cells of the array's first axes. `start` has an index for every axis, and so
  !> chooses the place on any others. By default it is the whole array, or from `start` one plane.
  subroutine chunkrun_store_attach(store, name, manager, grid, start, shape, options, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: name
    type(chunkrun_manager), intent(in) :: manager
    type(chunkrun_grid), intent(out) :: grid
    class(*), intent(in), optional :: start(:), shape(:)
    type(chunkrun_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(chunkrun_array) :: array
    type(c_slab) :: slab
    integer(c_int64_t), allocatable :: sides(:)

    if (present(shape)) then
      sides = c_integers(shape)
    else
      call chunkrun_store_describe(store, name, array, stat, errmsg)
      if (has_failed(stat)) return
      sides = array%shape(:min(merge(2, 3, present(start)), size(array%shape)))
    end if
    call find_stored_slab(store, name, sides, start, slab, stat, errmsg)
    if (has_failed(stat)) return
    call conclude(c_attach(store%handle, c_text(name), slab, manager%handle, &
                           options_or_null(options), grid%handle), stat, errmsg)
  end subroutine

  subroutine chunkrun_store_write_grid(store, name, grid, start, options, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: name
    type(chunkrun_grid), intent(in) :: grid
    class(*), intent(in), optional :: start(:)
    type(chunkrun_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(chunkrun_grid_info) :: info
    type(c_slab) :: slab

    call chunkrun_grid_describe(grid, info, stat, errmsg)
    if (has_failed(stat)) return
    call find_stored_slab(store, name, info%shape, start, slab, stat, errmsg)
    if (has_failed(stat)) return
    call conclude(c_write_grid(store%handle, c_text(name), slab, grid%handle, &
                               options_or_null(options)), stat, errmsg)
  end subroutine

  subroutine find_stored_slab(store, name, sides, start, slab, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: name
    integer(c_int64_t), intent(in) :: sides(:)
    class(*), intent(in), optional :: start(:)
    type(c_slab), intent(out) :: slab
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(chunkrun_array) :: array
    character(len=:), allocatable :: problem

    call chunkrun_store_describe(store, name, array, stat, errmsg)
    if (has_failed(stat)) return
    call find_slab("'" // trim(name) // "'", array%shape, sides, start, slab, problem)
    if (allocated(problem)) call fail(chunkrun_usage_error, problem, stat, errmsg)
  end subroutine

  ! `problem` is allocated if there is one. C's message would count from 0, in the other order.
  subroutine find_slab(what, whole, sides, start, slab, problem)
    character(len=*), intent(in) :: what
    integer(c_int64_t), intent(in) :: whole(:), sides(:)
    class(*), intent(in), optional :: start(:)
    type(c_slab), intent(out) :: slab
    character(len=:), allocatable, intent(out) :: problem
    integer(c_int64_t) :: first(size(whole)), count(size(whole))
    integer :: shared

    shared = min(size(sides), size(whole))
    count = 1
    count(:shared) = sides(:shared)
    first = 1
    if (present(start)) then
      if (size(start) == size(whole)) first = c_integers(start)
    end if
    slab = c_slab(size(whole, kind=c_size_t), c_axes(first - 1), c_axes(count))

    if (size(sides) > size(whole)) then
      problem = "have more axes than"
    else if (.not. present(start)) then
      if (any(count /= whole)) problem = "need a start, since they do not cover"
    else if (size(start) /= size(whole)) then
      problem = "need a start with one index for each axis of"
    else if (all(count > 0) .and. any(first < 1 .or. first > whole - count + 1)) then
      problem = "from " // trim(listed(first)) // " reach outside"
    end if
    if (.not. allocated(problem)) return
    problem = "chunkrun: cells of shape " // trim(listed(sides)) // " " // problem // " " // what // &
              ", whose shape is " // trim(listed(whole)) // "."
  end subroutine

  function listed(numbers)
    integer(c_int64_t), intent(in) :: numbers(:)
    character(len=22*size(numbers) + 2) :: listed

    write (listed, '("(", *(i0, :, ", "))') numbers
    listed = trim(listed) // ")"
  end function

  logical function has_failed(stat)
    integer, intent(in), optional :: stat

    has_failed = .false.
    if (present(stat)) has_failed = stat /= chunkrun_ok
  end function
end module
