# Provides chunkrun::chunkrun, chunkrun::algorithms, and those of chunkrun::c, chunkrun::fortran and chunkrun::mpi
# that were built. The last needs MPI to be installed. Each is also a component by that name.
include(CMakeFindDependencyMacro)

include(${CMAKE_CURRENT_LIST_DIR}/chunkrun-c-targets.cmake OPTIONAL)

# A project that asks only for c or fortran needs none of the C++ library's dependencies.
if(NOT chunkrun_FIND_COMPONENTS MATCHES "^((c|fortran);?)+$")
  # FindHDF5 needs C to be enabled.
  enable_language(C)

  find_dependency(Threads)
  find_dependency(OpenCL 1.2)
  find_dependency(CLBlast)
  find_dependency(fmt)
  find_dependency(HDF5 COMPONENTS C HL)
  find_dependency(PNG)
  include(${CMAKE_CURRENT_LIST_DIR}/Codecs.cmake)

  include(${CMAKE_CURRENT_LIST_DIR}/chunkrun-targets.cmake)

  if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/chunkrun-mpi-targets.cmake)
    find_package(MPI 3 QUIET COMPONENTS C)
    if(MPI_C_FOUND)
      include(${CMAKE_CURRENT_LIST_DIR}/chunkrun-mpi-targets.cmake)
    endif()
  endif()
endif()

foreach(chunkrun_component IN LISTS chunkrun_FIND_COMPONENTS)
  if(TARGET chunkrun::${chunkrun_component})
    set(chunkrun_${chunkrun_component}_FOUND TRUE)
  elseif(chunkrun_FIND_REQUIRED_${chunkrun_component})
    set(chunkrun_FOUND FALSE)
    set(chunkrun_NOT_FOUND_MESSAGE "This chunkrun has no chunkrun::${chunkrun_component}.")
  endif()
endforeach()
