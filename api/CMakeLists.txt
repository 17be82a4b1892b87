chunkrun_add_module(api
  src/algebra.cpp
  src/dataset_spec.cpp
  src/files.cpp
  src/job.cpp
  src/job_fields.cpp
  src/job_outputs.cpp
  src/simulate.cpp)
add_library(chunkrun::chunkrun ALIAS chunkrun_api)
set_target_properties(chunkrun_api PROPERTIES EXPORT_NAME chunkrun)
target_link_libraries(chunkrun_api PUBLIC chunkrun::core chunkrun::paging chunkrun::io chunkrun::kernels)
