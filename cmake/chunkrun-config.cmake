# Provides the target chunkrun::chunkrun, and chunkrun::mpi if it was built and MPI is installed.
include(CMakeFindDependencyMacro)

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
