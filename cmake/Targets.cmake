# Applies the language level and the warnings that all of the product's source is held to.
function(chunkrun_check_source target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wconversion
    # Option structs are filled with designated initialisers, which leave defaults out.
    -Wno-missing-field-initializers
    # A unity build makes GCC take each source file for a header.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
    # Host arithmetic must round as the kernels do.
    -ffp-contract=off
    $<$<BOOL:${CHUNKRUN_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

# Adds the library chunkrun::NAME, whose public headers are under include/. The others are not
# installed: a target finds those under front/ by linking chunkrun_front, and those under internal/
# too by linking chunkrun_internal.
add_library(chunkrun_front INTERFACE)
add_library(chunkrun_internal INTERFACE)
target_link_libraries(chunkrun_internal INTERFACE chunkrun_front)
function(chunkrun_add_module name)
  add_library(chunkrun_${name} STATIC ${ARGN})
  add_library(chunkrun::${name} ALIAS chunkrun_${name})
  set_target_properties(chunkrun_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME ${name})
  target_include_directories(chunkrun_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    PRIVATE src $<TARGET_PROPERTY:chunkrun_internal,INTERFACE_INCLUDE_DIRECTORIES>)
  target_include_directories(chunkrun_front INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/front)
  target_include_directories(chunkrun_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/internal)
  target_link_libraries(chunkrun_${name} PRIVATE fmt::fmt)
  chunkrun_check_source(chunkrun_${name})
endfunction()

# Writes a header that holds text files as `chunkrun::TABLE`, an array of EmbeddedFile named by
# each file's stem, so that the binary needs no files beside it.
function(chunkrun_embed target table)
  set(entries "")
  foreach(file IN LISTS ARGN)
    cmake_path(GET file STEM stem)
    file(READ ${file} text)
    string(APPEND entries "    EmbeddedFile{\"${stem}\", R\"embedded(${text})embedded\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.hpp.in generated/${table}.hpp @ONLY)
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()
