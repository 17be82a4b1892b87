!> Runs a stencil on grids, or as a job from files to files.
module chunkrun_for_runs
  use, intrinsic :: iso_c_binding
  use chunkrun_types
  use chunkrun_interop
  implicit none
  private
  public :: chunkrun_add_missing_fields, chunkrun_simulate, chunkrun_simulate_queued, &
            chunkrun_run_job

  type, public :: chunkrun_report
    integer(c_int64_t) :: step
    real(c_double) :: seconds
    logical :: converged
  end type

  type, bind(c) :: c_report
    integer(c_int64_t) :: step
    real(c_double) :: seconds
    integer(c_int) :: converged
    integer(c_int64_t) :: reserved(8)
  end type

  interface
    integer(c_int) function c_add_missing_fields(stencil, fields, count, options) &
      bind(c, name="chunkrun_add_missing_fields")
      import
      type(c_ptr), value :: stencil, options
      type(c_field), intent(inout) :: fields(*)
      integer(c_size_t), value :: count
    end function

    integer(c_int) function c_simulate(stencil, fields, count, first_step, steps, options, report) &
      bind(c, name="chunkrun_simulate")
      import
      type(c_ptr), value :: stencil, options
      type(c_field), intent(in) :: fields(*)
      integer(c_size_t), value :: count
      integer(c_int64_t), value :: first_step, steps
      type(c_report), intent(out) :: report
    end function

    integer(c_int) function c_queue(stencil, fields, count, first_step, steps, options) &
      bind(c, name="chunkrun_simulate_queued")
      import
      type(c_ptr), value :: stencil, options
      type(c_field), intent(in) :: fields(*)
      integer(c_size_t), value :: count
      integer(c_int64_t), value :: first_step, steps
    end function

    integer(c_int) function c_run_job(stencil, steps, options, report) &
      bind(c, name="chunkrun_run_job")
      import
      type(c_ptr), value :: stencil, options
      integer(c_int64_t), value :: steps
      type(c_report), intent(out) :: report
    end function
  end interface

contains

  subroutine chunkrun_add_missing_fields(stencil, fields, options, stat, errmsg)
    type(chunkrun_stencil), intent(in) :: stencil
    type(chunkrun_field), intent(inout) :: fields(:)
    type(chunkrun_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_texts), target :: names
    type(c_field) :: packed(size(fields))

    call pack_fields(fields, names, packed)
    call conclude(c_add_missing_fields(stencil%handle, packed, size(packed, kind=c_size_t), &
                                       options_or_null(options)), stat, errmsg)
    fields%grid%handle = packed%grid
  end subroutine

  subroutine chunkrun_simulate(stencil, fields, steps, options, report, first_step, stat, errmsg)
    type(chunkrun_stencil), intent(in) :: stencil
    type(chunkrun_field), intent(in) :: fields(:)
    class(*), intent(in) :: steps
    type(chunkrun_options), intent(in), optional :: options
    type(chunkrun_report), intent(out), optional :: report
    class(*), intent(in), optional :: first_step
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_texts), target :: names
    type(c_field) :: packed(size(fields))
    type(c_report) :: told

    call pack_fields(fields, names, packed)
    call conclude(c_simulate(stencil%handle, packed, size(packed, kind=c_size_t), &
                             step_or_0(first_step), c_integer(steps), options_or_null(options), &
                             told), stat, errmsg)
    if (present(report)) report = report_of(told)
  end subroutine

  subroutine chunkrun_simulate_queued(stencil, fields, steps, options, first_step, stat, errmsg)
    type(chunkrun_stencil), intent(in) :: stencil
    type(chunkrun_field), intent(in) :: fields(:)
    class(*), intent(in) :: steps
    type(chunkrun_options), intent(in), optional :: options
    class(*), intent(in), optional :: first_step
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(c_texts), target :: names
    type(c_field) :: packed(size(fields))

    call pack_fields(fields, names, packed)
    call conclude(c_queue(stencil%handle, packed, size(packed, kind=c_size_t), &
                          step_or_0(first_step), c_integer(steps), options_or_null(options)), &
                  stat, errmsg)
  end subroutine

  !> With no stencil it copies, in 0 steps.
  subroutine chunkrun_run_job(stencil, steps, options, report, stat, errmsg)
    type(chunkrun_stencil), intent(in), optional :: stencil
    class(*), intent(in) :: steps
    type(chunkrun_options), intent(in) :: options
    type(chunkrun_report), intent(out), optional :: report
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg
    type(chunkrun_stencil) :: given
    type(c_report) :: told

    if (present(stencil)) given = stencil
    call conclude(c_run_job(given%handle, c_integer(steps), options%handle, told), stat, errmsg)
    if (present(report)) report = report_of(told)
  end subroutine

  integer(c_int64_t) function step_or_0(step)
    class(*), intent(in), optional :: step

    step_or_0 = 0
    if (present(step)) step_or_0 = c_integer(step)
  end function

  type(chunkrun_report) function report_of(told)
    type(c_report), intent(in) :: told

    report_of = chunkrun_report(told%step, told%seconds, told%converged /= 0)
  end function
end module
