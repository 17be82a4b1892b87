file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(chunkrun_c SHARED ${sources})
add_library(chunkrun::c ALIAS chunkrun_c)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(chunkrun_c PROPERTIES
  OUTPUT_NAME chunkrun EXPORT_NAME c VERSION ${PROJECT_VERSION} SOVERSION 0
  # Beside chunkrun-mpi.so, where it finds that.
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH $ORIGIN
  LINK_DEPENDS ${exports}
  # The files are small, and the C++ headers would take most of the time of each.
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
chunkrun_check_source(chunkrun_c)
# Its users need no C++ compiler.
set_property(TARGET chunkrun_c PROPERTY INTERFACE_COMPILE_FEATURES "")
target_include_directories(chunkrun_c PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(chunkrun_c PRIVATE CHUNKRUN_VERSION="${PROJECT_VERSION}")
target_link_libraries(chunkrun_c PRIVATE chunkrun::chunkrun chunkrun_front fmt::fmt ${CMAKE_DL_LIBS})
# Unloading it would take the code from under the threads of any manager that is left.
target_link_options(chunkrun_c PRIVATE LINKER:--version-script=${exports},--as-needed,-z,nodelete)
if(TARGET chunkrun_mpi_plugin)
  add_dependencies(chunkrun_c chunkrun_mpi_plugin)
endif()
