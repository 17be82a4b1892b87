find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER test_sources EXCLUDE REGEX "/(fuzz|released)/")
add_executable(chunkrun-tests ${test_sources})
set_target_properties(chunkrun-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Catch2's macros are slow to optimise.
target_compile_options(chunkrun-tests PRIVATE -O0 -ffp-contract=off)
target_compile_definitions(chunkrun-tests PRIVATE CHUNKRUN_CATCH_VERSION=${Catch2_VERSION_MAJOR})
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The host interpreter walks the syntax tree, which is private to the kernels module.
target_include_directories(chunkrun-tests PRIVATE . ${PROJECT_SOURCE_DIR}/kernels/src)
# So are the checkpoints' schedule and the parsers of manifests and segments, to the api module.
target_include_directories(chunkrun-tests PRIVATE ${PROJECT_SOURCE_DIR}/api/src)
# And the tiers and the timing of the disk, to the paging module.
target_include_directories(chunkrun-tests PRIVATE ${PROJECT_SOURCE_DIR}/paging/src ${PROJECT_SOURCE_DIR}/io/src)
target_link_libraries(chunkrun-tests PRIVATE
  Catch2::Catch2 rapidcheck fmt::fmt hdf5::hdf5
  nlohmann_json::nlohmann_json PNG::PNG codec::zstd)
file(GLOB tutorials ${PROJECT_SOURCE_DIR}/docs/tutorial-*.md)
chunkrun_embed(chunkrun-tests test_texts ${CMAKE_CURRENT_SOURCE_DIR}/support/references.py ${tutorials})
target_link_libraries(chunkrun-tests PRIVATE chunkrun::chunkrun)
# The host interpreter needs to be fast.
set_source_files_properties(support/reference.cpp support/grids.cpp support/trial.cpp PROPERTIES COMPILE_OPTIONS -O2)
# The end-to-end tests run the binary that stands beside theirs.
add_dependencies(chunkrun-tests chunkrun_tool)

set(no_tests NoTests)
if(Catch2_VERSION_MAJOR GREATER 2)
  set(no_tests UnmatchedTestSpec)
endif()
# The slowest come first, so that two cores finish together.
foreach(tag kernels random-kernels faults random-schedules random-jobs cli jobs checkpoints ranks large tutorials schedules
            stopping random-store skipping algebra store paging sharing text limits api io core language)
  add_test(NAME ${tag} COMMAND chunkrun-tests [${tag}] --warn ${no_tests})
endforeach()
add_test(NAME real-data COMMAND chunkrun-tests [real-data] --warn ${no_tests})
set_tests_properties(real-data PROPERTIES SKIP_RETURN_CODE 77)

# Whole jobs on files that other programs write, driven from Python.
set(CHUNKRUN_TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with NumPy, SciPy, h5py, netCDF4 and xarray")
target_compile_definitions(chunkrun-tests PRIVATE CHUNKRUN_TEST_PYTHON="${CHUNKRUN_TEST_PYTHON}")
file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*_test.py)
foreach(scenario IN LISTS scenarios)
  cmake_path(GET scenario STEM name)
  string(REGEX REPLACE "_test$" "" name ${name})
  add_test(NAME scenario-${name} COMMAND ${CHUNKRUN_TEST_PYTHON} -B ${scenario})
  set_tests_properties(scenario-${name} PROPERTIES
    ENVIRONMENT CHUNKRUN_BINARY=$<TARGET_FILE:chunkrun_tool> SKIP_RETURN_CODE 77)
endforeach()

# Programs that were written against the first release.
foreach(program store kernels jobs)
  add_executable(released_${program} released/programs/${program}.cpp)
  target_compile_options(released_${program} PRIVATE -O0)
  target_link_libraries(released_${program} PRIVATE chunkrun::chunkrun)
  add_test(NAME released-${program} COMMAND released_${program})
endforeach()

# Makes flock() fail, as it does on some cluster file systems.
add_library(no_flock MODULE preload/no_flock.c)
add_dependencies(chunkrun-tests no_flock)

# Stands in for a GPU driver's library.
file(CONFIGURE OUTPUT empty_library.c CONTENT "int empty_library;\n")
add_library(empty_library SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty_library.c)
add_dependencies(chunkrun-tests empty_library)

if(TARGET chunkrun::mpi)
  add_dependencies(chunkrun-tests example_mpi_heat)
  set_property(SOURCE tools/mpi_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS
    CHUNKRUN_MPIEXEC="${MPIEXEC_EXECUTABLE}")
  add_test(NAME mpi COMMAND chunkrun-tests [mpi] --warn ${no_tests})
endif()

add_test(NAME example-heat COMMAND example_heat)
add_test(NAME example-own-kernel COMMAND example_own_kernel)
add_test(NAME example-poisson COMMAND example_poisson)
# Heat is conserved. A diamond of radius 20 has 841 cells. The exact solution's centre is 0.0736713.
set_tests_properties(example-heat PROPERTIES PASS_REGULAR_EXPRESSION "total heat 10000, hottest cell 0.99")
set_tests_properties(example-own-kernel PROPERTIES
  PASS_REGULAR_EXPRESSION "grew to 84100 cells" FAIL_REGULAR_EXPRESSION "computed 0 cells")
set_tests_properties(example-poisson PROPERTIES
  PASS_REGULAR_EXPRESSION "centre 0.07367[0-9]* after [0-9]+ iterations and [1-9][0-9]* evictions")
