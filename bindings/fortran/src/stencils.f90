!> Stencils, with their params, tables, records and stop tests.
module chunkrun_for_stencils
  use, intrinsic :: iso_c_binding
  use chunkrun_types
  use chunkrun_interop
  implicit none
  private
  public :: chunkrun_stencil_parse, chunkrun_stencil_load, chunkrun_free, chunkrun_built_in_names, &
            chunkrun_stencil_field_names, chunkrun_stencil_set_param, chunkrun_stencil_set_table, &
            chunkrun_stencil_add_record, chunkrun_stencil_stop_when

  interface chunkrun_free
    module procedure free_stencil
  end interface

  !> The stencil's T[j - 1, i - 1] is values(i, j), whose type may be any real or integer.
  interface chunkrun_stencil_set_table
    module procedure set_table_1d, set_table_2d
  end interface

  procedure(c_call_on), bind(c, name="chunkrun_stencil_free") :: c_free

  interface
    integer(c_int) function c_parse(text, stencil) bind(c, name="chunkrun_stencil_parse")
      import
      character(kind=c_char), intent(in) :: text(*)
      type(c_ptr), intent(out) :: stencil
    end function

    integer(c_int) function c_load(name, stencil) bind(c, name="chunkrun_stencil_load")
      import
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(out) :: stencil
    end function

    integer(c_int) function c_built_in_names(names) bind(c, name="chunkrun_built_in_names")
      import
      type(c_names), intent(out) :: names
    end function

    integer(c_int) function c_field_names(stencil, names) &
      bind(c, name="chunkrun_stencil_field_names")
      import
      type(c_ptr), value :: stencil
      type(c_names), intent(out) :: names
    end function

    integer(c_int) function c_set_param(stencil, name, value) &
      bind(c, name="chunkrun_stencil_set_param")
      import
      type(c_ptr), value :: stencil
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: value
    end function

    integer(c_int) function c_set_table(stencil, name, axes, sides, values, count) &
      bind(c, name="chunkrun_stencil_set_table")
      import
      type(c_ptr), value :: stencil
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: axes, count
      integer(c_int64_t), intent(in) :: sides(*)
      real(c_double), intent(in) :: values(*)
    end function

    integer(c_int) function c_add_record(stencil, definition) &
      bind(c, name="chunkrun_stencil_add_record")
      import
      type(c_ptr), value :: stencil
      character(kind=c_char), intent(in) :: definition(*)
    end function

    integer(c_int) function c_stop_when(stencil, condition, check_every) &
      bind(c, name="chunkrun_stencil_stop_when")
      import
      type(c_ptr), value :: stencil, condition
      integer(c_int64_t), value :: check_every
    end function
  end interface

contains

  !> Lines are separated by new_line("a"), or statements by a semicolon.
  subroutine chunkrun_stencil_parse(text, stencil, stat, errmsg)
    character(len=*), intent(in) :: text
    type(chunkrun_stencil), intent(out) :: stencil
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_parse(c_text(text), stencil%handle), stat, errmsg)
  end subroutine

  subroutine chunkrun_stencil_load(name_or_path, stencil, stat, errmsg)
    character(len=*), intent(in) :: name_or_path
    type(chunkrun_stencil), intent(out) :: stencil
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_load(c_text(name_or_path), stencil%handle), stat, errmsg)
  end subroutine

  subroutine free_stencil(stencil, stat, errmsg)
    type(chunkrun_stencil), intent(inout) :: stencil
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call free_with(c_free, stencil%handle, stat, errmsg)
  end subroutine

  subroutine chunkrun_built_in_names(names, stat, errmsg)
    type(chunkrun_name), allocatable, intent(out) :: names(:)
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_names) :: lent

    call conclude(c_built_in_names(lent), stat, errmsg)
    call copy_names(lent, names)
  end subroutine

  subroutine chunkrun_stencil_field_names(stencil, names, stat, errmsg)
    type(chunkrun_stencil), intent(in) :: stencil
    type(chunkrun_name), allocatable, intent(out) :: names(:)
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_names) :: lent

    call conclude(c_field_names(stencil%handle, lent), stat, errmsg)
    call copy_names(lent, names)
  end subroutine

  subroutine chunkrun_stencil_set_param(stencil, name, value, stat, errmsg)
    type(chunkrun_stencil), intent(in) :: stencil
    character(len=*), intent(in) :: name
    class(*), intent(in) :: value
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_set_param(stencil%handle, c_text(name), c_real(value)), stat, errmsg)
  end subroutine

  subroutine set_table_1d(stencil, name, values, stat, errmsg)
    type(chunkrun_stencil), intent(in) :: stencil
    character(len=*), intent(in) :: name
    class(*), intent(in) :: values(:)
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(set_table(stencil, name, shape(values, c_int64_t), c_reals(values)), stat, errmsg)
  end subroutine

  subroutine set_table_2d(stencil, name, values, stat, errmsg)
    type(chunkrun_stencil), intent(in) :: stencil
    character(len=*), intent(in) :: name
    class(*), intent(in) :: values(:, :)
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    integer :: i, j

    call conclude(set_table(stencil, name, shape(values, c_int64_t), &
                            [((c_real(values(i, j)), i=1, size(values, 1)), j=1, size(values, 2))]), &
                  stat, errmsg)
  end subroutine

  integer(c_int) function set_table(stencil, name, sides, values)
    type(chunkrun_stencil), intent(in) :: stencil
    character(len=*), intent(in) :: name
    integer(c_int64_t), intent(in) :: sides(:)
    real(c_double), intent(in) :: values(:)

    set_table = c_set_table(stencil%handle, c_text(name), size(sides, kind=c_size_t), &
                            reversed(sides), values, size(values, kind=c_size_t))
  end function

  subroutine chunkrun_stencil_add_record(stencil, definition, stat, errmsg)
    type(chunkrun_stencil), intent(in) :: stencil
    character(len=*), intent(in) :: definition
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_add_record(stencil%handle, c_text(definition)), stat, errmsg)
  end subroutine

  !> With no condition, the stencil's own is tested that often.
  subroutine chunkrun_stencil_stop_when(stencil, condition, check_every, stat, errmsg)
    type(chunkrun_stencil), intent(in) :: stencil
    character(len=*), intent(in), optional :: condition
    class(*), intent(in) :: check_every
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_texts), target :: packed
    type(c_ptr) :: text

    text = c_null_ptr
    if (present(condition)) then
      call pack_texts([condition], packed)
      text = packed%starts(1)
    end if
    call conclude(c_stop_when(stencil%handle, text, c_integer(check_every)), stat, errmsg)
  end subroutine
end module
