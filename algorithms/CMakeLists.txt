file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
chunkrun_add_module(algorithms ${sources})
# Without the other modules' internal headers, it does nothing that a user's program could not.
set_property(TARGET chunkrun_algorithms PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/include
  ${CMAKE_CURRENT_SOURCE_DIR}/src $<TARGET_PROPERTY:chunkrun_front,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(chunkrun_algorithms PUBLIC chunkrun::chunkrun)
# Loops that compare reals can then be vectorised. No result changes.
target_compile_options(chunkrun_algorithms PRIVATE -fno-trapping-math)

# Each file of kernels becomes the string NAME_source.
file(GLOB kernel_files CONFIGURE_DEPENDS opencl/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(strings "")
foreach(file IN LISTS kernel_files)
  cmake_path(GET file STEM stem)
  file(READ ${file} text)
  string(APPEND strings "inline constexpr const char* ${stem}_source = R\"embedded(${text})embedded\";\n")
endforeach()
file(CONFIGURE OUTPUT generated/opencl_sources.hpp @ONLY
  CONTENT "#pragma once\nnamespace chunkrun::algorithms {\n@strings@}\n")
target_include_directories(chunkrun_algorithms SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
