!> The attributes of a store's arrays and groups. One that is absent is got as empty.
module chunkrun_for_attributes
  use, intrinsic :: iso_c_binding
  use chunkrun_types
  use chunkrun_interop
  implicit none
  private
  public :: chunkrun_store_get_text, chunkrun_store_set_text, chunkrun_store_get_numbers, &
            chunkrun_store_set_numbers, chunkrun_store_remove_attribute

  interface
    integer(c_int) function c_get_text(store, owner, name, text) &
      bind(c, name="chunkrun_store_get_text")
      import
      type(c_ptr), value :: store
      character(kind=c_char), intent(in) :: owner(*), name(*)
      type(c_ptr), intent(out) :: text
    end function

    integer(c_int) function c_set_text(store, owner, name, text) &
      bind(c, name="chunkrun_store_set_text")
      import
      type(c_ptr), value :: store
      character(kind=c_char), intent(in) :: owner(*), name(*), text(*)
    end function

    integer(c_int) function c_get_numbers(store, owner, name, values, count) &
      bind(c, name="chunkrun_store_get_numbers")
      import
      type(c_ptr), value :: store
      character(kind=c_char), intent(in) :: owner(*), name(*)
      type(c_ptr), intent(out) :: values
      integer(c_size_t), intent(out) :: count
    end function

    integer(c_int) function c_set_numbers(store, owner, name, values, count) &
      bind(c, name="chunkrun_store_set_numbers")
      import
      type(c_ptr), value :: store
      character(kind=c_char), intent(in) :: owner(*), name(*)
      real(c_double), intent(in) :: values(*)
      integer(c_size_t), value :: count
    end function

    integer(c_int) function c_remove(store, owner, name) &
      bind(c, name="chunkrun_store_remove_attribute")
      import
      type(c_ptr), value :: store
      character(kind=c_char), intent(in) :: owner(*), name(*)
    end function
  end interface

contains

  subroutine chunkrun_store_get_text(store, owner, name, text, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: owner, name
    character(len=:), allocatable, intent(out) :: text
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_ptr) :: lent

    call conclude(c_get_text(store%handle, c_text(owner), c_text(name), lent), stat, errmsg)
    text = ""
    if (c_associated(lent)) call copy_text(lent, text)
  end subroutine

  subroutine chunkrun_store_set_text(store, owner, name, text, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: owner, name, text
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_set_text(store%handle, c_text(owner), c_text(name), c_text(text)), stat, errmsg)
  end subroutine

  subroutine chunkrun_store_get_numbers(store, owner, name, values, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: owner, name
    real(c_double), allocatable, intent(out) :: values(:)
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    real(c_double), pointer :: numbers(:)
    type(c_ptr) :: lent
    integer(c_size_t) :: count

    call conclude(c_get_numbers(store%handle, c_text(owner), c_text(name), lent, count), &
                  stat, errmsg)
    allocate (values(count))
    if (count == 0) return
    call c_f_pointer(lent, numbers, [count])
    values(:) = numbers
  end subroutine

  subroutine chunkrun_store_set_numbers(store, owner, name, values, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: owner, name
    class(*), intent(in) :: values(:)
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_set_numbers(store%handle, c_text(owner), c_text(name), c_reals(values), &
                                size(values, kind=c_size_t)), stat, errmsg)
  end subroutine

  subroutine chunkrun_store_remove_attribute(store, owner, name, stat, errmsg)
    type(chunkrun_store), intent(in) :: store
    character(len=*), intent(in) :: owner, name
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_remove(store%handle, c_text(owner), c_text(name)), stat, errmsg)
  end subroutine
end module
