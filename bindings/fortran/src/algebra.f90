!> Reductions and BLAS on whole grids.
module chunkrun_for_algebra
  use, intrinsic :: iso_c_binding
  use chunkrun_types
  use chunkrun_interop
  implicit none
  private
  public :: chunkrun_summarize, chunkrun_dot, chunkrun_nrm2, chunkrun_asum, chunkrun_axpy, &
            chunkrun_scal

  type, bind(c), public :: chunkrun_summary
    integer(c_int64_t) :: count, nonzero
    real(c_double) :: min, max, sum, mean, standard_deviation, norm
    integer(c_int64_t) :: reserved(8)
  end type

  abstract interface
    integer(c_int) function c_reduction(x, result) bind(c)
      import
      type(c_ptr), value :: x
      real(c_double), intent(out) :: result
    end function
  end interface

  procedure(c_reduction), bind(c, name="chunkrun_nrm2") :: c_nrm2
  procedure(c_reduction), bind(c, name="chunkrun_asum") :: c_asum

  interface
    integer(c_int) function c_summarize(x, summary) bind(c, name="chunkrun_summarize")
      import
      type(c_ptr), value :: x
      type(chunkrun_summary), intent(out) :: summary
    end function

    integer(c_int) function c_dot(x, y, result) bind(c, name="chunkrun_dot")
      import
      type(c_ptr), value :: x, y
      real(c_double), intent(out) :: result
    end function

    integer(c_int) function c_axpy(alpha, x, y) bind(c, name="chunkrun_axpy")
      import
      real(c_double), value :: alpha
      type(c_ptr), value :: x, y
    end function

    integer(c_int) function c_scal(alpha, x) bind(c, name="chunkrun_scal")
      import
      real(c_double), value :: alpha
      type(c_ptr), value :: x
    end function
  end interface

contains

  subroutine chunkrun_summarize(x, summary, stat, errmsg)
    type(chunkrun_grid), intent(in) :: x
    type(chunkrun_summary), intent(out) :: summary
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_summarize(x%handle, summary), stat, errmsg)
  end subroutine

  subroutine chunkrun_dot(x, y, result, stat, errmsg)
    type(chunkrun_grid), intent(in) :: x, y
    real(c_double), intent(out) :: result
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_dot(x%handle, y%handle, result), stat, errmsg)
  end subroutine

  subroutine chunkrun_nrm2(x, result, stat, errmsg)
    type(chunkrun_grid), intent(in) :: x
    real(c_double), intent(out) :: result
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_nrm2(x%handle, result), stat, errmsg)
  end subroutine

  subroutine chunkrun_asum(x, result, stat, errmsg)
    type(chunkrun_grid), intent(in) :: x
    real(c_double), intent(out) :: result
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_asum(x%handle, result), stat, errmsg)
  end subroutine

  subroutine chunkrun_axpy(alpha, x, y, stat, errmsg)
    class(*), intent(in) :: alpha
    type(chunkrun_grid), intent(in) :: x, y
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_axpy(c_real(alpha), x%handle, y%handle), stat, errmsg)
  end subroutine

  subroutine chunkrun_scal(alpha, x, stat, errmsg)
    class(*), intent(in) :: alpha
    type(chunkrun_grid), intent(in) :: x
    integer, intent(out), optional :: stat
    character(len=*), intent(inout), optional :: errmsg

    call conclude(c_scal(c_real(alpha), x%handle), stat, errmsg)
  end subroutine
end module
