chunkrun_add_module(api
  src/algebra.cpp
  src/checkpoint/checksum.cpp
  src/checkpoint/fingerprint.cpp
  src/checkpoint/folder.cpp
  src/checkpoint/job_checkpoints.cpp
  src/checkpoint/manifest.cpp
  src/checkpoint/record_file.cpp
  src/checkpoint/saved_work.cpp
  src/checkpoint/schedule.cpp
  src/checkpoint/writer.cpp
  src/dataset_spec.cpp
  src/files.cpp
  src/input_opener.cpp
  src/job.cpp
  src/job_fields.cpp
  src/job_inputs.cpp
  src/job_metadata.cpp
  src/job_outputs.cpp
  src/job_ranks.cpp
  src/job_run.cpp
  src/job_taps.cpp
  src/share/host.cpp
  src/share/layout.cpp
  src/share/seated_reader.cpp
  src/share/segment.cpp
  src/share/shared_job.cpp
  src/simulate.cpp
  src/tap_specs.cpp
  src/watched_cells.cpp)
add_library(chunkrun::chunkrun ALIAS chunkrun_api)
set_target_properties(chunkrun_api PROPERTIES EXPORT_NAME chunkrun)
target_link_libraries(chunkrun_api PUBLIC chunkrun::core chunkrun::paging chunkrun::io chunkrun::kernels
  PRIVATE codec::deflate $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
