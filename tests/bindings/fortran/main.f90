! bindings_test.py gives it a folder of inputs, and checks the files that it leaves there. It is
! compiled with floating-point traps, which must not reach the library or the driver.
program main
  use checks
  use grids_test
  use runs_test
  use files_test
  implicit none
  type(chunkrun_manager) :: manager
  type(chunkrun_device), allocatable :: devices(:)
  character(len=:), allocatable :: version
  integer :: i

  if (command_argument_count() > 0) then
    call chunkrun_manager_wait(manager)
    print "(a)", "went on after a failure with no stat"
  end if

  call chunkrun_version(version)
  print "(2a)", "version ", version
  call chunkrun_list_devices(devices)
  do i = 1, size(devices)
    print "(a, i0, 5a, i0)", "device ", devices(i)%index, ": ", devices(i)%name, ", ", &
      devices(i)%kind, ", ", merge(1, 0, devices(i)%has_float64)
    call check(devices(i)%memory_bytes > 2**20, "a device's memory")
  end do

  call chunkrun_manager_create(manager)
  call test_grids(manager)
  call test_runs(manager)
  call test_files(manager)
  call chunkrun_free(manager)
  if (failures > 0) error stop 1
end program
