chunkrun_add_module(mpi src/mpi_network.cpp src/mpi_ranks.cpp)
target_link_libraries(chunkrun_mpi PUBLIC chunkrun::paging MPI::MPI_C)
# MPI's C++ bindings, which left the standard in 2012, would need a library of their own.
target_compile_definitions(chunkrun_mpi PUBLIC OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

if(CHUNKRUN_BUILD_TOOL OR CHUNKRUN_WITH_C)
  add_library(chunkrun_mpi_plugin MODULE src/plugin.cpp)
  set_target_properties(chunkrun_mpi_plugin PROPERTIES
    PREFIX "" OUTPUT_NAME chunkrun-mpi LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  chunkrun_check_source(chunkrun_mpi_plugin)
  target_link_libraries(chunkrun_mpi_plugin PRIVATE chunkrun::mpi)
  target_link_options(chunkrun_mpi_plugin PRIVATE LINKER:--as-needed)
endif()
