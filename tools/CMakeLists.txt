file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/benchmarks/[^/]*$")
add_executable(chunkrun_tool ${sources})
set_target_properties(chunkrun_tool PROPERTIES
  OUTPUT_NAME chunkrun
  # Where it finds chunkrun-mpi.so.
  BUILD_RPATH $ORIGIN
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
chunkrun_check_source(chunkrun_tool)
target_include_directories(chunkrun_tool PRIVATE .)
target_compile_definitions(chunkrun_tool PRIVATE CHUNKRUN_VERSION="${PROJECT_VERSION}")
# It does not link chunkrun_internal, so it does nothing that a user's program could not.
target_link_libraries(chunkrun_tool PRIVATE
  chunkrun::algorithms chunkrun_front CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
if(TARGET chunkrun_mpi_plugin)
  add_dependencies(chunkrun_tool chunkrun_mpi_plugin)
endif()
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(arguments/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(NOT CMAKE_CROSSCOMPILING)
  foreach(shell bash zsh fish)
    add_custom_command(TARGET chunkrun_tool POST_BUILD
      COMMAND chunkrun_tool completion ${shell} > completion.${shell}
      BYPRODUCTS completion.${shell})
  endforeach()
endif()

if(CHUNKRUN_BUILD_TESTS)
  add_executable(library_calls benchmarks/library_calls.cpp)
  chunkrun_check_source(library_calls)
  target_include_directories(library_calls PRIVATE .)
  target_link_libraries(library_calls PRIVATE chunkrun::chunkrun chunkrun_front fmt::fmt)
  add_executable(copy_file benchmarks/copy_file.c)
  target_link_libraries(copy_file PRIVATE Threads::Threads)
  set_target_properties(library_calls copy_file PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
