file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
chunkrun_add_module(core ${sources})
target_compile_definitions(chunkrun_core PUBLIC CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(chunkrun_core PUBLIC OpenCL::OpenCL Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
# Its loops choose between values, which is vectorised only if a comparison cannot trap.
set_source_files_properties(src/cells/cell_rounding.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
