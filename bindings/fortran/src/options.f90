!> Options by name, the communicator, callbacks and cancellation.
module chunkrun_for_options
  use, intrinsic :: iso_c_binding
  use chunkrun_types
  use chunkrun_interop
  implicit none
  private
  public :: chunkrun_options_create, chunkrun_free, chunkrun_options_set, &
            chunkrun_options_set_communicator, chunkrun_options_on_warning, &
            chunkrun_options_on_progress, chunkrun_options_on_record, chunkrun_options_cancel, &
            chunkrun_options_renew

  ! Interoperable types with one name and the same components are one type. So this is mpi_f08's,
  ! and a program without MPI needs none of its modules.
  type, bind(c) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type

  abstract interface
    subroutine on_warning(message)
      character(len=*), intent(in) :: message
    end subroutine

    subroutine on_progress(share_done)
      import
      real(c_double), intent(in) :: share_done
    end subroutine

    subroutine on_record(steps_done, value)
      import
      integer(c_int64_t), intent(in) :: steps_done
      real(c_double), intent(in) :: value
    end subroutine

    integer(c_int) function c_set_callback(options, callback, data, release) bind(c)
      import
      type(c_ptr), value :: options, data
      type(c_funptr), value :: callback, release
    end function
  end interface

  !> The data of a C callback, which calls one of these.
  type :: callbacks
    procedure(on_warning), pointer, nopass :: warning => null()
    procedure(on_progress), pointer, nopass :: progress => null()
    procedure(on_record), pointer, nopass :: record => null()
  end type

  interface chunkrun_free
    module procedure free_options
  end interface

  interface chunkrun_options_set_communicator
    module procedure set_integer_communicator, set_typed_communicator
  end interface

  procedure(c_call_on), bind(c, name="chunkrun_options_free") :: c_free
  procedure(c_call_on), bind(c, name="chunkrun_options_cancel") :: c_cancel
  procedure(c_call_on), bind(c, name="chunkrun_options_renew") :: c_renew
  procedure(c_set_callback), bind(c, name="chunkrun_options_on_warning") :: c_on_warning
  procedure(c_set_callback), bind(c, name="chunkrun_options_on_progress") :: c_on_progress

  interface
    integer(c_int) function c_create(options) bind(c, name="chunkrun_options_create")
      import
      type(c_ptr), intent(out) :: options
    end function

    integer(c_int) function c_set(options, name, text) bind(c, name="chunkrun_options_set")
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: name(*), text(*)
    end function

    integer(c_int) function c_set_communicator(options, communicator) &
      bind(c, name="chunkrun_options_set_fortran_communicator")
      import
      type(c_ptr), value :: options
      integer(c_int), value :: communicator
    end function

    integer(c_int) function c_on_record(options, name, callback, data, release) &
      bind(c, name="chunkrun_options_on_record")
      import
      type(c_ptr), value :: options, data
      character(kind=c_char), intent(in) :: name(*)
      type(c_funptr), value :: callback, release
    end function
  end interface

contains

  subroutine chunkrun_options_create(options, stat, errmsg)
    type(chunkrun_options), intent(out) :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_create(options%handle), stat, errmsg)
  end subroutine

  subroutine free_options(options, stat, errmsg)
    type(chunkrun_options), intent(inout) :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call free_with(c_free, options%handle, stat, errmsg)
  end subroutine

  !> `value` is a string, a logical or a number.
  subroutine chunkrun_options_set(options, name, value, stat, errmsg)
    type(chunkrun_options), intent(in) :: options
    character(len=*), intent(in) :: name
    class(*), intent(in) :: value
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    character(len=:), allocatable :: text

    text = repeat(" ", 32)
    select type (value)
    type is (character(len=*)); text = value
    type is (logical); text = merge("1", "0", value)
    type is (real(c_float)); write (text, "(g0.17)") c_real(value)
    type is (real(c_double)); write (text, "(g0.17)") value
    class default; write (text, "(i0)") c_integer(value)
    end select
    call conclude(c_set(options%handle, c_text(name), c_text(text)), stat, errmsg)
  end subroutine

  subroutine set_integer_communicator(options, communicator, stat, errmsg)
    type(chunkrun_options), intent(in) :: options
    integer, intent(in) :: communicator
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_set_communicator(options%handle, int(communicator, c_int)), stat, errmsg)
  end subroutine

  subroutine set_typed_communicator(options, communicator, stat, errmsg)
    type(chunkrun_options), intent(in) :: options
    type(MPI_Comm), intent(in) :: communicator
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_set_communicator(options%handle, communicator%MPI_VAL), stat, errmsg)
  end subroutine

  subroutine chunkrun_options_on_warning(options, callback, stat, errmsg)
    type(chunkrun_options), intent(in) :: options
    procedure(on_warning) :: callback
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(callbacks), pointer :: held

    allocate (held)
    held%warning => callback
    call conclude(c_on_warning(options%handle, c_funloc(pass_warning), c_loc(held), &
                               c_funloc(release)), stat, errmsg)
  end subroutine

  subroutine chunkrun_options_on_progress(options, callback, stat, errmsg)
    type(chunkrun_options), intent(in) :: options
    procedure(on_progress) :: callback
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(callbacks), pointer :: held

    allocate (held)
    held%progress => callback
    call conclude(c_on_progress(options%handle, c_funloc(pass_progress), c_loc(held), &
                                c_funloc(release)), stat, errmsg)
  end subroutine

  subroutine chunkrun_options_on_record(options, name, callback, stat, errmsg)
    type(chunkrun_options), intent(in) :: options
    character(len=*), intent(in) :: name
    procedure(on_record) :: callback
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(callbacks), pointer :: held

    allocate (held)
    held%record => callback
    call conclude(c_on_record(options%handle, c_text(name), c_funloc(pass_record), c_loc(held), &
                              c_funloc(release)), stat, errmsg)
  end subroutine

  subroutine chunkrun_options_cancel(options, stat, errmsg)
    type(chunkrun_options), intent(in) :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_cancel(options%handle), stat, errmsg)
  end subroutine

  subroutine chunkrun_options_renew(options, stat, errmsg)
    type(chunkrun_options), intent(in) :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_renew(options%handle), stat, errmsg)
  end subroutine

  ! An empty name keeps these four out of the program's global names.
  subroutine pass_warning(data, message) bind(c, name="")
    type(c_ptr), value :: data, message
    type(callbacks), pointer :: held
    character(len=:), allocatable :: text

    call c_f_pointer(data, held)
    call copy_text(message, text)
    call held%warning(text)
  end subroutine

  subroutine pass_progress(data, share_done) bind(c, name="")
    type(c_ptr), value :: data
    real(c_double), value :: share_done
    type(callbacks), pointer :: held

    call c_f_pointer(data, held)
    call held%progress(share_done)
  end subroutine

  subroutine pass_record(data, steps_done, value) bind(c, name="")
    type(c_ptr), value :: data
    integer(c_int64_t), value :: steps_done
    real(c_double), value :: value
    type(callbacks), pointer :: held

    call c_f_pointer(data, held)
    call held%record(steps_done, value)
  end subroutine

  subroutine release(data) bind(c, name="")
    type(c_ptr), value :: data
    type(callbacks), pointer :: held

    call c_f_pointer(data, held)
    deallocate (held)
  end subroutine
end module
