!> chunkrun from Fortran 2008, over <chunkrun/chunkrun.h>, whose names and contracts it keeps. See
!> docs/c-and-fortran.md.
!>
!> Indices start at 1, and the first runs along a row. A procedure that fails sets `stat` and
!> `errmsg`. With no `stat`, it prints the message and stops the program.
module chunkrun
  use chunkrun_types
  use chunkrun_for_options
  use chunkrun_for_managers
  use chunkrun_for_grids
  use chunkrun_for_algebra
  use chunkrun_for_stencils
  use chunkrun_for_runs
  use chunkrun_for_files
  use chunkrun_for_stores
  use chunkrun_for_attributes
  use chunkrun_sections, only: chunkrun_store_attach, chunkrun_store_write_grid
  use chunkrun_for_int8
  use chunkrun_for_int16
  use chunkrun_for_int32
  use chunkrun_for_int64
  use chunkrun_for_float32
  use chunkrun_for_float64
  implicit none
end module
