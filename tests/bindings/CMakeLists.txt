# The references must round as the kernels do.
add_compile_options(-O0 -ffp-contract=off $<$<COMPILE_LANGUAGE:C>:-pedantic$<SEMICOLON>-Wall$<SEMICOLON>-Wextra>)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_Fortran_PREPROCESS OFF)

file(GLOB sources CONFIGURE_DEPENDS c/*.c)
add_executable(c_tests ${sources})
target_link_libraries(c_tests PRIVATE chunkrun::c Threads::Threads m)
target_compile_definitions(c_tests PRIVATE HAS_MPI=$<TARGET_EXISTS:chunkrun::mpi>)
set_target_properties(c_tests PROPERTIES ENABLE_EXPORTS ON)
set(environment CHUNKRUN_BUILD=${PROJECT_BINARY_DIR} CHUNKRUN_VERSION=${PROJECT_VERSION}
  CMAKE=${CMAKE_COMMAND} CC=${CMAKE_C_COMPILER} C_TESTS=$<TARGET_FILE:c_tests>)

if(TARGET chunkrun::fortran)
  add_library(fortran_checks STATIC fortran/checks.f90)
  target_link_libraries(fortran_checks PUBLIC chunkrun::fortran)
  add_executable(fortran_tests fortran/main.f90 fortran/grids_test.f90 fortran/runs_test.f90 fortran/files_test.f90)
  target_link_libraries(fortran_tests PRIVATE fortran_checks)
  if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
    target_compile_options(fortran_checks PUBLIC
      $<$<COMPILE_LANGUAGE:Fortran>:-std=f2008 -frecursive -fcheck=bounds -ffpe-trap=invalid,zero,overflow>)
  endif()
  list(APPEND environment FC=${CMAKE_Fortran_COMPILER} FORTRAN_TESTS=$<TARGET_FILE:fortran_tests>)
endif()

if(TARGET chunkrun::mpi)
  add_executable(ranks_tests ranks/ranks_test.c c/check.c)
  target_link_libraries(ranks_tests PRIVATE chunkrun::c MPI::MPI_C)
  target_compile_definitions(ranks_tests PRIVATE HAS_FORTRAN=$<TARGET_EXISTS:chunkrun::fortran>)
  if(TARGET chunkrun::fortran)
    target_sources(ranks_tests PRIVATE ranks/ranks_test.f90)
    target_link_libraries(ranks_tests PRIVATE fortran_checks)
    set_target_properties(ranks_tests PROPERTIES LINKER_LANGUAGE C)
  endif()
  list(APPEND environment MPIEXEC=${MPIEXEC_EXECUTABLE} RANKS_TESTS=$<TARGET_FILE:ranks_tests>)
endif()

# One test, so that each kernel is compiled once and then found in the driver's cache.
add_test(NAME c-and-fortran COMMAND ${CHUNKRUN_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/bindings_test.py)
set_tests_properties(c-and-fortran PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
