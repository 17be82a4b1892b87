find_package(rapidcheck REQUIRED)
list(APPEND CMAKE_MODULE_PATH ${Catch2_DIR})
include(Catch)

set(CHUNKRUN_TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with NumPy, SciPy, h5py, netCDF4 and xarray")
# The tests find the command, and the other things that they run, beside themselves.
function(chunkrun_add_test_program name)
  add_executable(${name} $<TARGET_OBJECTS:test_support>)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support OBJECT ${sources})
# Catch2's macros are slow to optimise, but the host interpreter needs to be fast.
target_compile_options(test_support PUBLIC -O0 -ffp-contract=off)
set_source_files_properties(support/reference.cpp support/reference_folds.cpp support/grids.cpp support/trial.cpp
  PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(test_support PUBLIC
  CHUNKRUN_CATCH_VERSION=${Catch2_VERSION_MAJOR} CHUNKRUN_TEST_PYTHON="${CHUNKRUN_TEST_PYTHON}")
target_include_directories(test_support PUBLIC .)
foreach(module paging io kernels api)
  target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/${module}/src)
endforeach()
target_link_libraries(test_support PUBLIC chunkrun::chunkrun chunkrun_internal
  Catch2::Catch2 rapidcheck fmt::fmt hdf5::hdf5 nlohmann_json::nlohmann_json PNG::PNG codec::zstd)
file(GLOB tutorials ${PROJECT_SOURCE_DIR}/docs/tutorial-*.md)
chunkrun_embed(test_support test_texts ${CMAKE_CURRENT_SOURCE_DIR}/support/references.py ${tutorials})
target_include_directories(test_support SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/generated)

set(no_tests NoTests)
if(Catch2_VERSION_MAJOR GREATER 2)
  set(no_tests UnmatchedTestSpec)
endif()

# Each folder is a program, FOLDER-tests. Its cases have the label quick-FOLDER, or slow-FOLDER if
# they are tagged [slow]. The slowest folders come first, so that two cores finish together.
foreach(folder properties faults kernels tools api algorithms paging io core)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${folder}_cases OBJECT ${sources})
  target_link_libraries(${folder}_cases PUBLIC test_support)
  list(APPEND all_cases ${folder}_cases)
  chunkrun_add_test_program(${folder}-tests ${folder}_cases)
  if(NOT folder MATCHES "core|paging|kernels|algorithms")
    add_dependencies(${folder}-tests chunkrun_tool)
  endif()
  foreach(tier "slow;[slow]" "quick;~[slow]")
    list(POP_FRONT tier name)
    catch_discover_tests(${folder}-tests TEST_SPEC ${tier} TEST_PREFIX ${folder}: EXTRA_ARGS --warn ${no_tests}
      PROPERTIES LABELS ${name}-${folder} SKIP_REGULAR_EXPRESSION "CHUNKRUN_TEST_DATA.is.not.set")
  endforeach()
endforeach()

target_include_directories(algorithms_cases PRIVATE ${PROJECT_SOURCE_DIR}/algorithms/src)
foreach(folder algorithms faults)
  target_link_libraries(${folder}_cases PUBLIC chunkrun::algorithms)
endforeach()

# All of them as one, for carrying to another machine.
chunkrun_add_test_program(chunkrun-tests ${all_cases})
add_dependencies(chunkrun-tests chunkrun_tool)

# The folders that CI runs under the sanitizers, which are slow to compile.
chunkrun_add_test_program(sanitized-tests core_cases paging_cases io_cases api_cases)
set_target_properties(sanitized-tests PROPERTIES EXCLUDE_FROM_ALL ON)
add_dependencies(sanitized-tests chunkrun_tool)

add_test(NAME layout COMMAND ${CHUNKRUN_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/layout_test.py)
set_tests_properties(layout PROPERTIES LABELS quick-layout)

# Makes one commit of every kind of change, or prints what a store holds.
add_executable(edit_store programs/edit_store.cpp)
target_compile_options(edit_store PRIVATE -O0)
target_link_libraries(edit_store PRIVATE chunkrun::chunkrun)
set_target_properties(edit_store PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Whole jobs on files that other programs write, driven from Python.
file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*_test.py interop/*_test.py)
foreach(scenario IN LISTS scenarios)
  cmake_path(GET scenario STEM name)
  string(REGEX REPLACE "_test$" "" name ${name})
  add_test(NAME scenario-${name} COMMAND ${CHUNKRUN_TEST_PYTHON} -B ${scenario})
  set_tests_properties(scenario-${name} PROPERTIES
    ENVIRONMENT CHUNKRUN_BINARY=$<TARGET_FILE:chunkrun_tool> SKIP_RETURN_CODE 77)
endforeach()

if(TARGET chunkrun_python)
  file(GLOB files CONFIGURE_DEPENDS python/*_test.py)
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    string(REGEX REPLACE "_test$" "" name ${name})
    add_test(NAME python-${name} COMMAND ${Python_EXECUTABLE} -B -m pytest -q ${file})
    set_tests_properties(python-${name} PROPERTIES
      ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/bindings/python LABELS python)
  endforeach()
endif()

# Programs that were written against the first release.
foreach(program store kernels jobs)
  add_executable(released_${program} released/programs/${program}.cpp)
  target_compile_options(released_${program} PRIVATE -O0)
  target_link_libraries(released_${program} PRIVATE chunkrun::chunkrun)
  add_test(NAME released-${program} COMMAND released_${program})
endforeach()

# Makes flock() fail, as it does on some cluster file systems.
add_library(no_flock MODULE preload/no_flock.c)

add_library(endless_build MODULE preload/endless_compile.c)
add_library(endless_launch MODULE preload/endless_compile.c)
target_compile_definitions(endless_launch PRIVATE AT_LAUNCH)

# Stands in for a GPU driver's library.
file(CONFIGURE OUTPUT empty_library.c CONTENT "int empty_library;\n")
add_library(empty_library SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty_library.c)
foreach(program chunkrun-tests sanitized-tests tools-tests faults-tests api-tests core-tests)
  add_dependencies(${program} no_flock empty_library)
endforeach()

if(TARGET chunkrun::mpi)
  add_dependencies(chunkrun-tests example_mpi_heat)
  add_dependencies(tools-tests example_mpi_heat)
  set_property(SOURCE tools/mpi_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS
    CHUNKRUN_MPIEXEC="${MPIEXEC_EXECUTABLE}")
endif()

add_test(NAME example-heat COMMAND example_heat)
add_test(NAME example-own-kernel COMMAND example_own_kernel)
add_test(NAME example-poisson COMMAND example_poisson)
add_test(NAME example-store COMMAND example_store)
set_tests_properties(example-store PROPERTIES PASS_REGULAR_EXPRESSION "after 30 steps the total heat is (100|99.99)")
# Heat is conserved. A diamond of radius 20 has 841 cells. The exact solution's centre is 0.0736713.
set_tests_properties(example-heat PROPERTIES PASS_REGULAR_EXPRESSION "total heat 10000, hottest cell 0.99")
set_tests_properties(example-own-kernel PROPERTIES
  PASS_REGULAR_EXPRESSION "grew to 84100 cells" FAIL_REGULAR_EXPRESSION "computed 0 cells")
set_tests_properties(example-poisson PROPERTIES
  PASS_REGULAR_EXPRESSION "centre 0.07367[0-9]* after [0-9]+ iterations and [1-9][0-9]* evictions")
