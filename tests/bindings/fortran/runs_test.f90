module runs_test
  use checks
  implicit none
  private
  public :: test_runs, load_heat

  type(chunkrun_options) :: watched
  real(real64) :: masses(10) = 0, share = 0, cancels_at

contains

  subroutine test_runs(manager)
    type(chunkrun_manager), intent(in) :: manager

    call run_within_a_budget()
    call cancel_and_go_on(manager)
    call use_the_language(manager)
  end subroutine

  type(chunkrun_stencil) function load_heat() result(heat)
    call chunkrun_stencil_load("heat    ", heat)
    call chunkrun_stencil_set_param(heat, "alpha", 0.125)
  end function

  function heated(steps) result(u)
    integer, intent(in) :: steps
    real(real32) :: u(nx, ny)
    integer :: step

    u = pattern()
    do step = 1, steps
      u = u + 0.125*((((cshift(u, -1, 2) + cshift(u, 1, 2)) + cshift(u, -1)) + cshift(u, 1)) - 4*u)
    end do
  end function

  subroutine run_within_a_budget()
    type(chunkrun_options) :: options
    type(chunkrun_manager) :: manager
    type(chunkrun_field) :: fields(1)
    type(chunkrun_report) :: report
    type(chunkrun_statistics) :: counts
    integer :: step

    options = option("device_memory", 48*1024)
    call chunkrun_options_set(options, "tile", "16x32")
    call chunkrun_manager_create(manager, options)
    call chunkrun_free(options)
    options = option("boundary", "wrap")
    fields = chunkrun_field("u", grid_with(manager, pattern()))
    do step = 0, 2
      call chunkrun_simulate_queued(load_heat(), fields, 1, options, first_step=step)
    end do
    call chunkrun_manager_wait(manager)
    call chunkrun_simulate(load_heat(), fields, 4_int64, options, report, first_step=3)
    call check(has_cells(fields(1)%grid, heated(7)), "steps of heat")
    call check(report%step == 7 .and. report%seconds > 0 .and. .not. report%converged, "a report")

    call chunkrun_manager_statistics(manager, counts)
    call check(counts%ranks == 1 .and. counts%device_budget_bytes == 48*1024, "the budget")
    call check(counts%device_peak_bytes <= 48*1024 .and. counts%launches > 0, "statistics")
    call chunkrun_manager_statistics(manager, counts, 1, stat, errmsg)
    call check_refused("no device 1")
    call chunkrun_options_set(options, "epoch", 100)
    call chunkrun_simulate(load_heat(), fields, 100, options, stat=stat, errmsg=errmsg)
    call check_failed(chunkrun_budget_error, "smallest")
    call chunkrun_free(manager)
  end subroutine

  subroutine watch(share_done)
    real(real64), intent(in) :: share_done

    share = share_done
    if (share >= cancels_at) call chunkrun_options_cancel(watched)
  end subroutine

  subroutine cancel_and_go_on(manager)
    type(chunkrun_manager), intent(in) :: manager
    type(chunkrun_field) :: fields(1)
    integer(int64) :: step

    fields = chunkrun_field("u", grid_with(manager, pattern()))
    watched = option("boundary", "wrap")
    call chunkrun_options_set(watched, "epoch", 2)
    call chunkrun_options_on_progress(watched, watch)
    cancels_at = 1d-12
    call chunkrun_simulate(load_heat(), fields, 200, watched, stat=stat, errmsg=errmsg)
    call check_failed(chunkrun_cancelled, "stopped")
    call chunkrun_grid_step(fields(1)%grid, step)
    call chunkrun_options_renew(watched)
    cancels_at = 2
    call chunkrun_simulate(load_heat(), fields, 6, watched, first_step=step)
    call check(has_cells(fields(1)%grid, heated(int(step) + 6)), "steps after a cancellation")
    call check(step > 0 .and. share == 1, "progress")
  end subroutine

  subroutine keep_record(steps_done, value)
    integer(int64), intent(in) :: steps_done
    real(real64), intent(in) :: value

    if (steps_done <= size(masses)) masses(steps_done) = value
  end subroutine

  ! c/runs_test.c has the same stencil, so that the driver compiles it once.
  subroutine use_the_language(manager)
    type(chunkrun_manager), intent(in) :: manager
    integer, parameter :: w(3, 2) = reshape([1, 2, 3, 4, 5, 6], [3, 2])
    type(chunkrun_stencil) :: drift
    type(chunkrun_options) :: options
    type(chunkrun_name), allocatable :: names(:)
    type(chunkrun_field) :: fields(3)
    type(chunkrun_report) :: report
    real(real64) :: expected(7, 4), found(7, 4)
    integer :: step

    call chunkrun_built_in_names(names)
    call check(any([(names(step)%text == "heat", step=1, size(names))]), "the built-ins")
    call chunkrun_stencil_parse("param gain = 1; table w; init bias = 2" // new_line("a") // &
                                "u = gain * u[0,1] + w[row % 2, col % 3] + bias; noise = random()", &
                                drift)
    call chunkrun_stencil_field_names(drift, names)
    call check(size(names) == 3 .and. names(2)%text == "u" .and. len(names(2)%text) == 1, "fields")
    call chunkrun_stencil_set_table(drift, "w", [1.0, 2.0], stat, errmsg)
    call check_refused("'w'")
    call chunkrun_stencil_set_table(drift, "w", w)
    call chunkrun_stencil_set_param(drift, "gain", 2)
    call chunkrun_stencil_add_record(drift, "mass = grid_sum(u)")
    call chunkrun_stencil_stop_when(drift, "max(u) > 60", 100)
    call chunkrun_stencil_stop_when(drift, check_every=3)
    options = option("boundary", "wrap")
    call chunkrun_options_set(options, "record_every", 2)
    call chunkrun_options_on_record(options, "mass", keep_record)
    fields = [chunkrun_field("u"), chunkrun_field("bias"), chunkrun_field("noise")]
    call chunkrun_grid_create(manager, [7, 4], chunkrun_float64, fields(1)%grid)
    call chunkrun_add_missing_fields(drift, fields, options)
    call chunkrun_simulate(drift, fields, 100, options, report)
    call chunkrun_free(drift)

    expected = 0
    do step = 1, 6
      expected = 2*cshift(expected, 1, dim=1) + w([1, 2, 3, 1, 2, 3, 1], [1, 2, 1, 2]) + 2
      call check(masses(step) == merge(sum(expected), 0d0, mod(step, 2) == 0), "a record")
    end do
    call chunkrun_grid_read(fields(1)%grid, found)
    call check(all(found == expected), "an offset and a table in Fortran's order")
    call check(report%converged .and. report%step == 6, "a stop test")
  end subroutine
end module
