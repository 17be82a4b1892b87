file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
chunkrun_add_module(algorithms ${sources})
# Without the other modules' internal headers, it does nothing that a user's program could not.
set_target_properties(chunkrun_algorithms PROPERTIES
  INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}/include;${CMAKE_CURRENT_SOURCE_DIR}/src")
target_link_libraries(chunkrun_algorithms PUBLIC chunkrun::chunkrun)
# Loops that compare reals can then be vectorised. No result changes.
target_compile_options(chunkrun_algorithms PRIVATE -fno-trapping-math)
