find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER test_sources EXCLUDE REGEX "/fuzz/[^/]*$")
option(CHUNKRUN_STORE_TESTS_ONLY "Build just the tests that need no file formats and no command" OFF)
if(CHUNKRUN_STORE_TESTS_ONLY)
  list(FILTER test_sources INCLUDE REGEX "/(core|paging|support)/[^/]*$")
endif()
add_executable(chunkrun-tests ${test_sources})
set_target_properties(chunkrun-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Catch2's macros are slow to optimise.
target_compile_options(chunkrun-tests PRIVATE -O0 -ffp-contract=off)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The host interpreter walks the syntax tree, which is private to the kernels module.
target_include_directories(chunkrun-tests PRIVATE . ${PROJECT_SOURCE_DIR}/kernels/src)
# So are the checkpoints' schedule and the parsers of manifests and segments, to the api module.
target_include_directories(chunkrun-tests PRIVATE ${PROJECT_SOURCE_DIR}/api/src)
# And the tiers and the timing of the disk, to the paging module.
target_include_directories(chunkrun-tests PRIVATE ${PROJECT_SOURCE_DIR}/paging/src)
target_link_libraries(chunkrun-tests PRIVATE
  Catch2::Catch2 rapidcheck fmt::fmt hdf5::hdf5
  nlohmann_json::nlohmann_json PNG::PNG codec::zstd)
file(GLOB tutorials ${PROJECT_SOURCE_DIR}/docs/tutorial-*.md)
chunkrun_embed(chunkrun-tests test_texts ${CMAKE_CURRENT_SOURCE_DIR}/support/references.py ${tutorials})
if(CHUNKRUN_STORE_TESTS_ONLY)
  # Leaving out io and most of api halves a sanitizer's build.
  target_sources(chunkrun-tests PRIVATE ../api/src/algebra.cpp ../api/src/simulate.cpp)
  target_include_directories(chunkrun-tests PRIVATE ../api/include ../io/include)
  target_link_libraries(chunkrun-tests PRIVATE chunkrun::kernels chunkrun::paging)
  return()
endif()
target_link_libraries(chunkrun-tests PRIVATE chunkrun::chunkrun)
# The host interpreter needs to be fast.
set_source_files_properties(support/reference.cpp support/grids.cpp support/trial.cpp PROPERTIES COMPILE_OPTIONS -O2)
# The end-to-end tests run the binary that stands beside theirs.
add_dependencies(chunkrun-tests chunkrun_tool)

# The slowest come first, so that two cores finish together.
foreach(tag kernels random-kernels faults random-schedules cli jobs checkpoints ranks large tutorials schedules
            stopping random-store skipping algebra store paging sharing text limits api io core language)
  add_test(NAME ${tag} COMMAND chunkrun-tests [${tag}] --warn NoTests)
endforeach()
add_test(NAME real-data COMMAND chunkrun-tests [real-data] --warn NoTests)
set_tests_properties(real-data PROPERTIES SKIP_RETURN_CODE 77)

# Stands in for a GPU driver's library.
file(CONFIGURE OUTPUT empty_library.c CONTENT "int empty_library;\n")
add_library(empty_library SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty_library.c)
add_dependencies(chunkrun-tests empty_library)

if(TARGET chunkrun::mpi)
  add_dependencies(chunkrun-tests example_mpi_heat)
  set_property(SOURCE cli/mpi_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS
    CHUNKRUN_MPIEXEC="${MPIEXEC_EXECUTABLE}")
  add_test(NAME mpi COMMAND chunkrun-tests [mpi] --warn NoTests)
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
