module files_test
  use checks
  use runs_test, only: load_heat
  implicit none
  private
  public :: test_files

  character(len=:), allocatable :: warning

contains

  subroutine test_files(manager)
    type(chunkrun_manager), intent(in) :: manager
    type(chunkrun_store) :: store

    call attach_and_save()
    call run_jobs()
    call chunkrun_store_create("store.data", store)
    call make_arrays(store)
    call set_attributes(store)
    call exchange_grids(store, manager)
    call chunkrun_store_commit(store)
    call chunkrun_free(store)
    call remove_and_discard()
  end subroutine

  subroutine keep_warning(message)
    character(len=*), intent(in) :: message

    warning = message
  end subroutine

  subroutine attach_and_save()
    type(chunkrun_options) :: options
    type(chunkrun_manager) :: manager
    type(chunkrun_grid) :: grid
    type(chunkrun_field) :: fields(2)
    type(chunkrun_summary) :: summary
    real(real32) :: u(nx, ny)

    u = pattern()
    warning = ""
    call chunkrun_options_create(options)
    call chunkrun_options_on_warning(options, keep_warning)
    call chunkrun_manager_create(manager, options)
    call chunkrun_free(options)
    call chunkrun_attach(manager, "plate.nc:/t[2:5,10:]", grid)
    call check(has_cells(grid, u(11:, 3:5)), "a file of another tool's, in Fortran's order")
    call chunkrun_attach(manager, "packed.h5:/p", grid)
    call chunkrun_summarize(grid, summary)
    call check(summary%count == 5, "a missing cell, under traps")
    call chunkrun_attach(manager, "packed.h5:/p", grid, option("raw", .true.))
    call chunkrun_summarize(grid, summary)
    call check(summary%count == 6, "a logical option")

    fields%name = ["t    ", "bytes"]
    call chunkrun_attach_fields(manager, ["plate.nc:/t  ", "flipped.nc:/t"], fields)
    call check(has_cells(fields(2)%grid, u), "inputs are lined up")
    call check(index(warning, "flipped") > 0, "a warning: " // warning)
    call chunkrun_attach_fields(manager, ["plate.nc:/t"], fields, stat=stat, errmsg=errmsg)
    call check_refused("one input for each field")

    fields(2)%grid = grid_with(manager, u)
    options = option("dtype", "bytes=uint8")
    call chunkrun_options_set(options, "nodata", -0.1_real64)
    call chunkrun_options_set(options, "nodata", "bytes=200")
    call chunkrun_options_set(options, "dtype", "t=float64")
    call chunkrun_save("saved.nc", fields, options)
    call chunkrun_free(manager)
  end subroutine

  subroutine run_jobs()
    type(chunkrun_options) :: options
    type(chunkrun_report) :: report

    options = option("input", "plate.nc:/t")
    call chunkrun_options_set(options, "output", "copy.nc")
    call chunkrun_run_job(steps=0, options=options)
    options = option("input", "copy.nc")
    call chunkrun_options_set(options, "output", "job.nc")
    call chunkrun_options_set(options, "boundary", "wrap")
    call chunkrun_run_job(load_heat(), 6, options, report)
    call check(report%step == 6, "a job's report")
  end subroutine

  subroutine make_arrays(store)
    type(chunkrun_store), intent(in) :: store
    type(chunkrun_options) :: options
    type(chunkrun_array) :: array
    integer(int16) :: line(3), plane(4, 3), whole(4, 3, 2), i

    options = option("nodata", -1)
    call chunkrun_options_set(options, "compress", "gzip")
    call chunkrun_store_add(store, "group/counts", [4, 3, 2], chunkrun_int16, &
                            ["x   ", "y   ", "time"], [2, 3, 1], options)
    call chunkrun_store_describe(store, "group/counts", array)
    call check(all(array%shape == [4, 3, 2] .and. array%chunk == [2, 3, 1]), "an array's shape")
    call check(array%type == chunkrun_int16, "an array's type")

    whole = -1
    call chunkrun_store_write(store, "group/counts", whole)
    whole(1:3, 2:3, 2) = reshape([(i, i=1, 6)], [3, 2])
    call chunkrun_store_write(store, "group/counts", whole(1:3, 2:3, 2), start=[1, 2, 2])
    call chunkrun_store_write(store, "group/counts", whole(2:3, 3, 2), start=[2, 3, 2])
    call chunkrun_store_read(store, "group/counts", line(3:1:-1), start=[2, 3, 2])
    call check(all(line == [-1, 6, 5]), "a line of an array")
    call chunkrun_store_read(store, "group/counts", plane, start=[1, 1, 2])
    call check(all(plane == whole(:, :, 2)), "a plane of an array")
    whole = 0
    call chunkrun_store_read(store, "group/counts", whole)
    call check(all(whole(:, :, 1) == -1 .and. whole(:, :, 2) == plane), "a whole array")

    call chunkrun_store_read(store, "group/counts", plane, stat=stat, errmsg=errmsg)
    call check_refused("need a start")
    call chunkrun_store_read(store, "group/counts", plane, [1, 1, 3], stat, errmsg)
    call check_refused("reach outside 'group/counts', whose shape is (4, 3, 2)")
    call chunkrun_store_read(store, "absent", plane, stat=stat, errmsg=errmsg)
    call check_refused("absent")
    call chunkrun_store_add(store, "bad", [4, 3], chunkrun_int16, ["x"], stat=stat, errmsg=errmsg)
    call check_refused("one element for each")
  end subroutine

  subroutine set_attributes(store)
    type(chunkrun_store), intent(in) :: store
    character(len=:), allocatable :: text
    real(real64), allocatable :: numbers(:)

    call chunkrun_store_set_text(store, "/", "title", 'a "store"  ')
    call chunkrun_store_set_numbers(store, "group/counts", "range", [0.5, 9.0])
    call chunkrun_store_set_numbers(store, "/", "draft", [1])
    call chunkrun_store_remove_attribute(store, "/", "draft")
    call chunkrun_store_get_text(store, "/", "title", text)
    call check(text == 'a "store"' .and. len(text) == 9, "a text attribute")
    call chunkrun_store_get_numbers(store, "group/counts", "range", numbers)
    call check(size(numbers) == 2 .and. all(numbers == [0.5, 9.0]), "an attribute of numbers")
    call chunkrun_store_get_numbers(store, "/", "draft", numbers)
    call check(size(numbers) == 0, "a removed attribute")
  end subroutine

  subroutine exchange_grids(store, manager)
    type(chunkrun_store), intent(in) :: store
    type(chunkrun_manager), intent(in) :: manager
    type(chunkrun_grid) :: grid
    real(real32) :: u(nx, ny)

    u = pattern()
    call chunkrun_store_add(store, "frames", [nx, ny, 2], chunkrun_float32)
    call chunkrun_store_write_grid(store, "frames", grid_with(manager, u), start=[1, 1, 2])
    call chunkrun_store_attach(store, "frames", manager, grid, start=[1, 1, 2])
    call check(has_cells(grid, u), "a plane as a grid")
    call chunkrun_store_attach(store, "frames", manager, grid, [5, 7, 2], shape=[3, 2])
    call check(has_cells(grid, u(5:7, 7:8)), "part of a plane as a grid")
  end subroutine

  subroutine remove_and_discard()
    type(chunkrun_store) :: store
    type(chunkrun_name), allocatable :: names(:)

    call chunkrun_store_open("store.data", store)
    call chunkrun_store_remove(store, "frames", stat, errmsg)
    call check_refused("not open for writing")
    call chunkrun_free(store)
    call chunkrun_store_open("store.data", store, writes=.true.)
    call chunkrun_store_remove(store, "frames")
    call chunkrun_store_array_names(store, names)
    call check(size(names) == 1 .and. names(1)%text == "/group/counts", "the arrays' names")
    call chunkrun_store_discard(store)
    call chunkrun_store_commit(store)
    call chunkrun_free(store)
  end subroutine
end module
