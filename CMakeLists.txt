cmake_minimum_required(VERSION 3.25)

# FindHDF5 needs C to be enabled.
project(chunkrun VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Stencil simulations on grids larger than GPU memory")

option(CHUNKRUN_BUILD_TOOL "Build the chunkrun command" ${PROJECT_IS_TOP_LEVEL})
option(CHUNKRUN_BUILD_TESTS "Build the tests and examples, if Catch2 is installed" ${PROJECT_IS_TOP_LEVEL})
option(CHUNKRUN_BUILD_FUZZERS "Link the fuzzers, which needs the fuzz preset's flags" OFF)
option(CHUNKRUN_WARNINGS_AS_ERRORS "Fail the build on a warning in the product's source" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_package(OpenCL 1.2 REQUIRED)
find_package(CLBlast REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C HL)
find_package(PNG REQUIRED)
find_package(netCDF REQUIRED)
include(cmake/Codecs.cmake)

include(cmake/Targets.cmake)

add_subdirectory(core)
add_subdirectory(paging)
add_subdirectory(io)
add_subdirectory(kernels)
add_subdirectory(api)

if(CHUNKRUN_BUILD_TOOL)
  find_package(CLI11 2 REQUIRED)
  add_subdirectory(tools)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Packaging.cmake)
endif()

if(CHUNKRUN_BUILD_TESTS AND CHUNKRUN_BUILD_TOOL)
  find_package(Catch2 2 QUIET)
  if(Catch2_FOUND)
    enable_testing()
    add_subdirectory(examples)
    add_subdirectory(tests)
    add_subdirectory(tests/fuzz)
  else()
    message(STATUS "Catch2 2.x was not found, so the tests will not be built")
  endif()
endif()
