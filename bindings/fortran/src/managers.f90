!> Devices, and the managers that page grids onto them.
module chunkrun_for_managers
  use, intrinsic :: iso_c_binding
  use chunkrun_types
  use chunkrun_interop
  implicit none
  private
  public :: chunkrun_version, chunkrun_list_devices, chunkrun_manager_create, chunkrun_free, &
            chunkrun_manager_wait, chunkrun_manager_statistics

  type, public :: chunkrun_device
    !> What the option "devices" calls it.
    integer :: index
    character(len=:), allocatable :: name, kind
    integer(c_int64_t) :: memory_bytes
    logical :: has_float64
  end type

  type, bind(c), public :: chunkrun_statistics
    integer(c_int64_t) :: ranks, devices, host_budget_bytes, host_peak_bytes, bytes_spilled, &
                          halo_bytes, device_budget_bytes, device_peak_bytes, bytes_up, &
                          bytes_down, evictions, launches
    integer(c_int64_t) :: reserved(8)
  end type

  type, bind(c) :: c_device
    type(c_ptr) :: name, kind
    integer(c_int64_t) :: memory_bytes
    integer(c_int) :: has_float64
    integer(c_int64_t) :: reserved(8)
  end type

  interface chunkrun_free
    module procedure free_manager
  end interface

  procedure(c_call_on), bind(c, name="chunkrun_manager_free") :: c_free
  procedure(c_call_on), bind(c, name="chunkrun_manager_wait") :: c_wait

  interface
    type(c_ptr) function c_version() bind(c, name="chunkrun_version")
      import
    end function

    integer(c_int) function c_device_count(count) bind(c, name="chunkrun_device_count")
      import
      integer(c_size_t), intent(out) :: count
    end function

    integer(c_int) function c_describe(index, device) bind(c, name="chunkrun_device_describe")
      import
      integer(c_size_t), value :: index
      type(c_device), intent(out) :: device
    end function

    integer(c_int) function c_create(options, manager) bind(c, name="chunkrun_manager_create")
      import
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: manager
    end function

    integer(c_int) function c_statistics(manager, device, statistics) &
      bind(c, name="chunkrun_manager_statistics")
      import
      type(c_ptr), value :: manager
      integer(c_size_t), value :: device
      type(chunkrun_statistics), intent(out) :: statistics
    end function
  end interface

contains

  subroutine chunkrun_version(version)
    character(len=:), allocatable, intent(out) :: version

    call copy_text(c_version(), version)
  end subroutine

  subroutine chunkrun_list_devices(devices, stat, errmsg)
    type(chunkrun_device), allocatable, intent(out) :: devices(:)
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_device) :: device
    integer(c_size_t) :: count
    integer(c_int) :: status
    integer :: i

    status = c_device_count(count)
    allocate (devices(count))
    do i = 1, size(devices)
      status = c_describe(int(i - 1, c_size_t), device)
      if (status /= chunkrun_ok) exit
      devices(i)%index = i - 1
      call copy_text(device%name, devices(i)%name)
      call copy_text(device%kind, devices(i)%kind)
      devices(i)%memory_bytes = device%memory_bytes
      devices(i)%has_float64 = device%has_float64 /= 0
    end do
    call conclude(status, stat, errmsg)
  end subroutine

  subroutine chunkrun_manager_create(manager, options, stat, errmsg)
    type(chunkrun_manager), intent(out) :: manager
    type(chunkrun_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_create(options_or_null(options), manager%handle), stat, errmsg)
  end subroutine

  subroutine free_manager(manager, stat, errmsg)
    type(chunkrun_manager), intent(inout) :: manager
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call free_with(c_free, manager%handle, stat, errmsg)
  end subroutine

  subroutine chunkrun_manager_wait(manager, stat, errmsg)
    type(chunkrun_manager), intent(in) :: manager
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_wait(manager%handle), stat, errmsg)
  end subroutine

  !> `device` counts the manager's own devices from 0, as MPI does ranks, and is by default the first.
  subroutine chunkrun_manager_statistics(manager, statistics, device, stat, errmsg)
    type(chunkrun_manager), intent(in) :: manager
    type(chunkrun_statistics), intent(out) :: statistics
    class(*), intent(in), optional :: device
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    integer(c_size_t) :: index

    index = 0
    if (present(device)) index = int(c_integer(device), c_size_t)
    call conclude(c_statistics(manager%handle, index, statistics), stat, errmsg)
  end subroutine
end module
