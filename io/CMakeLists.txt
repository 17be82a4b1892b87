chunkrun_add_module(io
  src/atomic_file.cpp
  src/cf_decoding.cpp
  src/chunk_encoder.cpp
  src/compression.cpp
  src/encoder_pool.cpp
  src/hdf5_api.cpp
  src/hdf5_input.cpp
  src/hdf5_open.cpp
  src/hdf5_output.cpp
  src/hdf5_sources.cpp
  src/integer_fill.cpp
  src/output_cells.cpp
  src/output_draft.cpp
  src/output_metadata.cpp
  src/output_names.cpp
  src/preview.cpp
  src/write_back.cpp)
target_link_libraries(chunkrun_io PUBLIC chunkrun::core
  PRIVATE codec::deflate codec::zstd hdf5::hdf5 hdf5::hdf5_hl PNG::PNG)
