!> Turns Fortran's arguments into C's, and C's results back. `use chunkrun` gives none of it.
module chunkrun_interop
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit, int16, int32, int64, real32, real64
  use chunkrun_types
  implicit none

  integer, parameter :: max_axes = 32

  type, bind(c) :: c_box
    integer(c_int64_t) :: top, left, bottom, right
  end type

  type, bind(c) :: c_names
    type(c_ptr) :: names
    integer(c_size_t) :: count
  end type

  type, bind(c) :: c_field
    type(c_ptr) :: name, grid
  end type

  !> C's strings. `starts` points into `characters`, so a variable of it must be a target.
  type :: c_texts
    character(kind=c_char), allocatable :: characters(:, :)
    type(c_ptr), allocatable :: starts(:)
  end type

  abstract interface
    integer(c_int) function c_call_on(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end function
  end interface

  interface
    type(c_ptr) function c_last_message() bind(c, name="chunkrun_last_message")
      import
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  !> Ends a procedure with the status of its call to C.
  subroutine conclude(status, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    character(len=:), allocatable :: message

    if (present(stat)) stat = chunkrun_ok
    if (status == chunkrun_ok) return
    call copy_text(c_last_message(), message)
    call fail(int(status), message, stat, errmsg)
  end subroutine

  subroutine fail(status, message, stat, errmsg)
    integer, intent(in) :: status
    character(len=*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    if (.not. present(stat)) call halt(message)
    stat = status
    if (present(errmsg)) errmsg = message
  end subroutine

  subroutine halt(message)
    character(len=*), intent(in) :: message

    write (error_unit, "(a)") trim(message)
    flush (error_unit)
    error stop 1
  end subroutine

  subroutine free_with(c_free, handle, stat, errmsg)
    procedure(c_call_on) :: c_free
    type(c_ptr), intent(inout) :: handle
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    integer(c_int) :: status

    status = c_free(handle)
    if (status == chunkrun_ok) handle = c_null_ptr
    call conclude(status, stat, errmsg)
  end subroutine

  ! No function here has a result of deferred length, which gfortran keeps in a static variable that
  ! threads would share.
  pure function c_text(text)
    character(len=*), intent(in) :: text
    character(kind=c_char, len=len_trim(text) + 1) :: c_text

    c_text = trim(text) // c_null_char
  end function

  subroutine copy_text(address, text)
    type(c_ptr), intent(in) :: address
    character(len=:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: characters(:)
    integer :: i

    call c_f_pointer(address, characters, [c_strlen(address)])
    allocate (character(len=size(characters)) :: text)
    do i = 1, size(characters)
      text(i:i) = characters(i)
    end do
  end subroutine

  subroutine copy_names(lent, names)
    type(c_names), intent(in) :: lent
    type(chunkrun_name), allocatable, intent(out) :: names(:)
    type(c_ptr), pointer :: starts(:)
    integer :: i

    allocate (names(lent%count))
    if (lent%count == 0) return
    call c_f_pointer(lent%names, starts, [lent%count])
    do i = 1, size(names)
      call copy_text(starts(i), names(i)%text)
    end do
  end subroutine

  subroutine pack_texts(texts, packed)
    character(len=*), intent(in) :: texts(:)
    type(c_texts), intent(out), target :: packed
    integer :: i

    allocate (packed%characters(len(texts) + 1, size(texts)), packed%starts(size(texts)))
    do i = 1, size(texts)
      packed%characters(:len_trim(texts(i)) + 1, i) = transfer(c_text(texts(i)), [c_null_char])
      packed%starts(i) = c_loc(packed%characters(1, i))
    end do
  end subroutine

  !> `packed` points into `names`.
  subroutine pack_fields(fields, names, packed)
    type(chunkrun_field), intent(in) :: fields(:)
    type(c_texts), intent(out), target :: names
    type(c_field), intent(out) :: packed(size(fields))
    integer :: i

    call pack_texts([(fields(i)%name, i=1, size(fields))], names)
    do i = 1, size(fields)
      packed(i) = c_field(names%starts(i), fields(i)%grid%handle)
    end do
  end subroutine

  type(c_ptr) function options_or_null(options)
    type(chunkrun_options), intent(in), optional :: options

    options_or_null = c_null_ptr
    if (present(options)) options_or_null = options%handle
  end function

  ! Counts and factors may be of any kind. Any other type is a fault in the program's text, so it
  ! stops the program whether or not there is a `stat`.
  integer(c_int64_t) function c_integer(number)
    class(*), intent(in) :: number

    c_integer = 0
    select type (number)
    type is (integer(int16)); c_integer = number
    type is (integer(int32)); c_integer = number
    type is (integer(int64)); c_integer = number
    class default; call halt("chunkrun: an argument that must be an integer is of another type.")
    end select
  end function

  real(c_double) function c_real(number)
    class(*), intent(in) :: number

    c_real = 0
    select type (number)
    type is (real(real32)); c_real = number
    type is (real(real64)); c_real = number
    type is (integer(int32)); c_real = number
    type is (integer(int64)); c_real = real(number, c_double)
    class default; call halt("chunkrun: an argument that must be a number is of another type.")
    end select
  end function

  function c_integers(numbers)
    class(*), intent(in) :: numbers(:)
    integer(c_int64_t) :: c_integers(size(numbers))
    integer :: i

    do i = 1, size(numbers)
      c_integers(i) = c_integer(numbers(i))
    end do
  end function

  function c_reals(numbers)
    class(*), intent(in) :: numbers(:)
    real(c_double) :: c_reals(size(numbers))
    integer :: i

    do i = 1, size(numbers)
      c_reals(i) = c_real(numbers(i))
    end do
  end function

  !> A number for each axis, as C's structs hold them. C refuses more than there is room for.
  pure function c_axes(numbers)
    integer(c_int64_t), intent(in) :: numbers(:)
    integer(c_int64_t) :: c_axes(max_axes)

    c_axes = reshape(reversed(numbers), [max_axes], pad=[0_c_int64_t])
  end function

  !> Fortran's order of axes as C's, or the other way round.
  pure function reversed(numbers)
    integer(c_int64_t), intent(in) :: numbers(:)
    integer(c_int64_t) :: reversed(size(numbers))

    reversed = numbers(size(numbers):1:-1)
  end function
end module
