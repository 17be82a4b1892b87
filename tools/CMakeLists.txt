add_executable(chunkrun_tool
  batch_arguments.cpp
  bench.cpp
  bench_measure.cpp
  bench_report.cpp
  block_scan.cpp
  command_line.cpp
  comparison.cpp
  completion.cpp
  completion_scripts.cpp
  coordinates.cpp
  demo.cpp
  devices.cpp
  diff.cpp
  driver_cache.cpp
  duration.cpp
  formula.cpp
  generate.cpp
  generated_files.cpp
  info.cpp
  input_arguments.cpp
  job_arguments.cpp
  launched_ranks.cpp
  main.cpp
  narrator.cpp
  noise_source.cpp
  options.cpp
  plan.cpp
  plot.cpp
  progress.cpp
  report.cpp
  run.cpp
  stacked_source.cpp
  standard_streams.cpp
  stats.cpp
  status.cpp
  stencil_arguments.cpp
  stencils.cpp
  stop_signals.cpp
  trace_file.cpp
  usage.cpp)
set_target_properties(chunkrun_tool PROPERTIES
  OUTPUT_NAME chunkrun
  # Where it finds chunkrun-mpi.so.
  BUILD_RPATH $ORIGIN
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
chunkrun_check_source(chunkrun_tool)
target_compile_definitions(chunkrun_tool PRIVATE CHUNKRUN_VERSION="${PROJECT_VERSION}")
target_link_libraries(chunkrun_tool PRIVATE
  chunkrun::chunkrun CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
if(TARGET chunkrun_mpi_plugin)
  add_dependencies(chunkrun_tool chunkrun_mpi_plugin)
endif()
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(NOT CMAKE_CROSSCOMPILING)
  foreach(shell bash zsh fish)
    add_custom_command(TARGET chunkrun_tool POST_BUILD
      COMMAND chunkrun_tool completion ${shell} > completion.${shell}
      BYPRODUCTS completion.${shell})
  endforeach()
endif()

if(CHUNKRUN_BUILD_TESTS)
  add_executable(scaling_estimate benchmarks/scaling.cpp)
  chunkrun_check_source(scaling_estimate)
  target_link_libraries(scaling_estimate PRIVATE chunkrun::core fmt::fmt)
endif()
