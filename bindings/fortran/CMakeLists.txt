file(GLOB sources CONFIGURE_DEPENDS src/*.f90)
# Fortran 2008 has no argument of any kind and rank, so the copies are written out for each kind.
set(types int8 int16 int32 int64 float32 float64)
set(declarations "integer(c_int8_t)" "integer(c_int16_t)" "integer(c_int32_t)" "integer(c_int64_t)"
  "real(c_float)" "real(c_double)")
foreach(TYPE DECLARATION IN ZIP_LISTS types declarations)
  configure_file(src/cells.f90.in ${TYPE}.f90 @ONLY)
  list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${TYPE}.f90)
endforeach()

# It is static because, like its module files, it serves only the compiler that made it.
add_library(chunkrun_fortran STATIC ${sources})
add_library(chunkrun::fortran ALIAS chunkrun_fortran)
set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
set_target_properties(chunkrun_fortran PROPERTIES
  EXPORT_NAME fortran POSITION_INDEPENDENT_CODE ON Fortran_MODULE_DIRECTORY ${modules} Fortran_PREPROCESS OFF)
target_include_directories(chunkrun_fortran INTERFACE $<BUILD_INTERFACE:${modules}>)
target_link_libraries(chunkrun_fortran PUBLIC chunkrun::c)
if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  target_compile_options(chunkrun_fortran PRIVATE -std=f2008 -Wall -Wextra -Wconversion
    # Threads must not share local variables.
    -frecursive
    # It only passes arguments on, and would take much longer to optimise further.
    -O1
    $<$<BOOL:${CHUNKRUN_WARNINGS_AS_ERRORS}>:-Werror>)
endif()
