chunkrun_add_module(core
  src/awake_tiles.cpp
  src/band_estimate.cpp
  src/cell_rounding.cpp
  src/computed_source.cpp
  src/context.cpp
  src/device.cpp
  src/disk_cache.cpp
  src/element_type.cpp
  src/epoch_plan.cpp
  src/host_limits.cpp
  src/kernel_turn.cpp
  src/opencl.cpp
  src/planner.cpp
  src/quantities.cpp
  src/shell_word.cpp
  src/slice.cpp
  src/text.cpp
  src/tiling.cpp)
target_compile_definitions(chunkrun_core PUBLIC CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(chunkrun_core PUBLIC OpenCL::OpenCL Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
# Its loops choose between values, which is vectorised only if a comparison cannot trap.
set_source_files_properties(src/cell_rounding.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
