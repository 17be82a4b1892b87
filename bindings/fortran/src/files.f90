!> Grids from files and to files. A slice in an input's text is the command's, and so NumPy's.
module chunkrun_for_files
  use, intrinsic :: iso_c_binding
  use chunkrun_types
  use chunkrun_interop
  implicit none
  private
  public :: chunkrun_attach, chunkrun_attach_fields, chunkrun_save

  interface
    integer(c_int) function c_attach(manager, input, options, grid) bind(c, name="chunkrun_attach")
      import
      type(c_ptr), value :: manager, options
      character(kind=c_char), intent(in) :: input(*)
      type(c_ptr), intent(out) :: grid
    end function

    integer(c_int) function c_attach_fields(manager, inputs, fields, count, options) &
      bind(c, name="chunkrun_attach_fields")
      import
      type(c_ptr), value :: manager, options
      type(c_ptr), intent(in) :: inputs(*)
      type(c_field), intent(inout) :: fields(*)
      integer(c_size_t), value :: count
    end function

    integer(c_int) function c_save(file, fields, count, options) bind(c, name="chunkrun_save")
      import
      character(kind=c_char), intent(in) :: file(*)
      type(c_field), intent(in) :: fields(*)
      integer(c_size_t), value :: count
      type(c_ptr), value :: options
    end function
  end interface

contains

  subroutine chunkrun_attach(manager, input, grid, options, stat, errmsg)
    type(chunkrun_manager), intent(in) :: manager
    character(len=*), intent(in) :: input
    type(chunkrun_grid), intent(out) :: grid
    type(chunkrun_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_attach(manager%handle, c_text(input), options_or_null(options), grid%handle), &
                  stat, errmsg)
  end subroutine

  subroutine chunkrun_attach_fields(manager, inputs, fields, options, stat, errmsg)
    type(chunkrun_manager), intent(in) :: manager
    character(len=*), intent(in) :: inputs(:)
    type(chunkrun_field), intent(inout) :: fields(:)
    type(chunkrun_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_texts), target :: names, texts
    type(c_field) :: packed(size(fields))

    if (size(inputs) /= size(fields)) then
      call fail(chunkrun_usage_error, "chunkrun_attach_fields: give one input for each field.", &
                stat, errmsg)
      return
    end if
    call pack_texts(inputs, texts)
    call pack_fields(fields, names, packed)
    call conclude(c_attach_fields(manager%handle, texts%starts, packed, &
                                  size(packed, kind=c_size_t), options_or_null(options)), &
                  stat, errmsg)
    fields%grid%handle = packed%grid
  end subroutine

  subroutine chunkrun_save(file, fields, options, stat, errmsg)
    character(len=*), intent(in) :: file
    type(chunkrun_field), intent(in) :: fields(:)
    type(chunkrun_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_texts), target :: names
    type(c_field) :: packed(size(fields))

    call pack_fields(fields, names, packed)
    call conclude(c_save(c_text(file), packed, size(packed, kind=c_size_t), &
                         options_or_null(options)), stat, errmsg)
  end subroutine
end module
