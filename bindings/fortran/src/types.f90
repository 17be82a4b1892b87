!> The constants and handles of <chunkrun/chunkrun.h>.
module chunkrun_types
  use, intrinsic :: iso_c_binding, only: c_ptr, c_null_ptr
  implicit none
  private

  integer, parameter, public :: chunkrun_ok = 0, chunkrun_bad_handle = 1, chunkrun_usage_error = 2, &
    chunkrun_budget_error = 3, chunkrun_io_error = 4, chunkrun_device_error = 5, &
    chunkrun_cancelled = 6, chunkrun_out_of_memory = 7, chunkrun_other_error = 8

  integer, parameter, public :: chunkrun_int8 = 1, chunkrun_uint8 = 2, chunkrun_int16 = 3, &
    chunkrun_uint16 = 4, chunkrun_int32 = 5, chunkrun_uint32 = 6, chunkrun_int64 = 7, &
    chunkrun_uint64 = 8, chunkrun_float16 = 9, chunkrun_float32 = 10, chunkrun_float64 = 11

  ! Each `handle` is C's, so a program in both languages can share it. Assignment copies only that.
  type, public :: chunkrun_options
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public :: chunkrun_manager
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public :: chunkrun_grid
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public :: chunkrun_stencil
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public :: chunkrun_store
    type(c_ptr) :: handle = c_null_ptr
  end type

  !> A grid, by the name of the stencil's field or the dataset that it serves as.
  type, public :: chunkrun_field
    character(len=255) :: name = ""
    type(chunkrun_grid) :: grid = chunkrun_grid()
  end type

  !> One of a list of names, at its own length.
  type, public :: chunkrun_name
    character(len=:), allocatable :: text
  end type
end module
