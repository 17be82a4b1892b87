!> Stores and their arrays. Axes are in Fortran's order, the fastest first.
module chunkrun_for_stores
  use, intrinsic :: iso_c_binding
  use chunkrun_types
  use chunkrun_interop
  implicit none
  private
  public :: chunkrun_store_create, chunkrun_store_open, chunkrun_store_commit, &
            chunkrun_store_discard, chunkrun_free, chunkrun_store_array_names, &
            chunkrun_store_describe, chunkrun_store_add, chunkrun_store_remove

  type, public :: chunkrun_array
    integer :: type
    !> `chunk` is all 0 if it has none.
    integer(c_int64_t), allocatable :: shape(:), chunk(:)
  end type

  type, bind(c) :: c_array
    integer(c_int) :: type
    integer(c_size_t) :: axes
    integer(c_int64_t) :: sides(max_axes) = 0, chunk(max_axes) = 0, reserved(8) = 0
  end type

  interface chunkrun_free
    module procedure free_store
  end interface

  procedure(c_call_on), bind(c, name="chunkrun_store_commit") :: c_commit
  procedure(c_call_on), bind(c, name="chunkrun_store_discard") :: c_discard
  procedure(c_call_on), bind(c, name="chunkrun_store_free") :: c_free

  interface
    integer(c_int) function c_create(path, options, store) bind(c, name="chunkrun_store_create")
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: store
    end function

    integer(c_int) function c_open(path, writes, options, store) bind(c, name="chunkrun_store_open")
      import
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: writes
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: store
    end function

    integer(c_int) function c_array_names(store, names) bind(c, name="chunkrun_store_array_names")
      import
      type(c_ptr), value :: store
      type(c_names), intent(out) :: names
    end function

    integer(c_int) function c_describe(store, name, array) bind(c, name="chunkrun_store_describe")
      import
      type(c_ptr), value :: store
      character(kind=c_char), intent(in) :: name(*)
      type(c_array), intent(out) :: array
    end function

    integer(c_int) function c_add(store, name, array, dimensions, options) &
      bind(c, name="chunkrun_store_add")
      import
      type(c_ptr), value :: store, dimensions, options
      character(kind=c_char), intent(in) :: name(*)
      type(c_array), intent(in) :: array
    end function

    integer(c_int) function c_remove(store, name) bind(c, name="chunkrun_store_remove")
      import
      type(c_ptr), value :: store
      character(kind=c_char), intent(in) :: name(*)
    end function
  end interface

contains

  subroutine chunkrun_store_create(path, store, options, stat, errmsg)
    character(len=*), intent(in) :: path
    type(chunkrun_store), intent(out) :: store
    type(chunkrun_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_create(c_text(path), options_or_null(options), store%handle), stat, errmsg)
  end subroutine

  !> It only reads, unless `writes` is true.
  subroutine chunkrun_store_open(path, store, writes, options, stat, errmsg)
    character(len=*), intent(in) :: path
    type(chunkrun_store), intent(out) :: store
    logical, intent(in), optional :: writes
    type(chunkrun_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    integer(c_int) :: flag

    flag = 0
    if (present(writes)) flag = merge(1_c_int, 0_c_int, writes)
    call conclude(c_open(c_text(path), flag, options_or_null(options), store%handle), stat, errmsg)
  end subroutine

  subroutine chunkrun_store_commit(store, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_commit(store%handle), stat, errmsg)
  end subroutine

  subroutine chunkrun_store_discard(store, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_discard(store%handle), stat, errmsg)
  end subroutine

  subroutine free_store(store, stat, errmsg)
    type(chunkrun_store), intent(inout) :: store
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call free_with(c_free, store%handle, stat, errmsg)
  end subroutine

  subroutine chunkrun_store_array_names(store, names, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    type(chunkrun_name), allocatable, intent(out) :: names(:)
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_names) :: lent

    call conclude(c_array_names(store%handle, lent), stat, errmsg)
    call copy_names(lent, names)
  end subroutine

  subroutine chunkrun_store_describe(store, name, array, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: name
    type(chunkrun_array), intent(out) :: array
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_array) :: found

    call conclude(c_describe(store%handle, c_text(name), found), stat, errmsg)
    array%type = found%type
    array%shape = reversed(found%sides(:found%axes))
    array%chunk = reversed(found%chunk(:found%axes))
  end subroutine

  subroutine chunkrun_store_add(store, name, shape, type, dimensions, chunk, options, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: name
    class(*), intent(in) :: shape(:)
    integer, intent(in) :: type
    character(len=*), intent(in), optional :: dimensions(:)
    class(*), intent(in), optional :: chunk(:)
    type(chunkrun_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_texts), target :: names
    type(c_array) :: array
    type(c_ptr) :: first_name
    logical :: agree

    agree = .true.
    array = c_array(int(type, c_int), size(shape, kind=c_size_t), c_axes(c_integers(shape)))
    if (present(chunk)) then
      agree = size(chunk) == size(shape)
      array%chunk = c_axes(c_integers(chunk))
    end if
    first_name = c_null_ptr
    if (present(dimensions)) then
      agree = agree .and. size(dimensions) == size(shape)
      call pack_texts(dimensions(size(dimensions):1:-1), names)
      if (size(dimensions) > 0) first_name = c_loc(names%starts)
    end if
    if (.not. agree) then
      call fail(chunkrun_usage_error, "chunkrun_store_add: dimensions and chunk must have one " // &
                "element for each of shape's.", stat, errmsg)
      return
    end if
    call conclude(c_add(store%handle, c_text(name), array, first_name, options_or_null(options)), &
                  stat, errmsg)
  end subroutine

  subroutine chunkrun_store_remove(store, name, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: name
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_remove(store%handle, c_text(name)), stat, errmsg)
  end subroutine
end module
