# Part of chunkrun's own build, and also a project of its own that uses an installed chunkrun.
cmake_minimum_required(VERSION 3.22)
if(NOT TARGET chunkrun::chunkrun)
  project(chunkrun_examples LANGUAGES CXX)
  find_package(chunkrun REQUIRED)
endif()

foreach(example heat own_kernel poisson store)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE chunkrun::chunkrun)
endforeach()

if(TARGET chunkrun::mpi)
  add_executable(example_mpi_heat mpi_heat.cpp)
  target_link_libraries(example_mpi_heat PRIVATE chunkrun::chunkrun chunkrun::mpi)
endif()
