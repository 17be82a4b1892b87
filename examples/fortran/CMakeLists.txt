cmake_minimum_required(VERSION 3.22)
project(chunkrun_fortran_example LANGUAGES Fortran)

find_package(chunkrun REQUIRED COMPONENTS fortran)
find_package(MPI REQUIRED)

add_executable(mpi_heat mpi_heat.f90)
target_link_libraries(mpi_heat PRIVATE chunkrun::fortran MPI::MPI_Fortran)
