chunkrun_add_module(api
  src/algebra.cpp
  src/dataset_spec.cpp
  src/files.cpp
  src/job.cpp
  src/job_fields.cpp
  src/job_inputs.cpp
  src/job_metadata.cpp
  src/job_outputs.cpp
  src/job_run.cpp
  src/job_taps.cpp
  src/simulate.cpp
  src/tap_specs.cpp
  src/watched_cells.cpp)
add_library(chunkrun::chunkrun ALIAS chunkrun_api)
set_target_properties(chunkrun_api PROPERTIES EXPORT_NAME chunkrun)
target_link_libraries(chunkrun_api PUBLIC chunkrun::core chunkrun::paging chunkrun::io chunkrun::kernels)
