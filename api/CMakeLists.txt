chunkrun_add_module(api
  src/dataset_spec.cpp
  src/job.cpp
  src/job_fields.cpp
  src/job_outputs.cpp
  src/simulate.cpp)
add_library(chunkrun::chunkrun ALIAS chunkrun_api)
target_link_libraries(chunkrun_api PUBLIC chunkrun::core chunkrun::paging chunkrun::io chunkrun::kernels)
