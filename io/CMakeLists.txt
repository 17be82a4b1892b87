chunkrun_add_module(io
  src/atomic_file.cpp
  src/attribute_values.cpp
  src/cell_copy.cpp
  src/cell_file.cpp
  src/cell_sizes.cpp
  src/cf_decoding.cpp
  src/chunk_cache.cpp
  src/chunk_decoder.cpp
  src/chunk_encoder.cpp
  src/chunk_walk.cpp
  src/compression.cpp
  src/coordinates.cpp
  src/encoder_pool.cpp
  src/file_signature.cpp
  src/find_dataset.cpp
  src/guarded_reader.cpp
  src/hdf5_api.cpp
  src/hdf5_attributes.cpp
  src/hdf5_file.cpp
  src/hdf5_filters.cpp
  src/hdf5_input.cpp
  src/hdf5_open.cpp
  src/hdf5_output.cpp
  src/hdf5_readers.cpp
  src/hdf5_sources.cpp
  src/hdf5_storage.cpp
  src/input_file.cpp
  src/input_metadata.cpp
  src/integer_fill.cpp
  src/netcdf3_file.cpp
  src/netcdf3_length.cpp
  src/netcdf_library.cpp
  src/output_cells.cpp
  src/output_draft.cpp
  src/output_files.cpp
  src/output_metadata.cpp
  src/output_names.cpp
  src/picture/canvas.cpp
  src/picture/colour_scale.cpp
  src/picture/figure.cpp
  src/picture/font.cpp
  src/picture/pixel_means.cpp
  src/picture/ticks.cpp
  src/preview.cpp
  src/preview_options.cpp
  src/selection.cpp
  src/source_file.cpp
  src/write_back.cpp)
target_link_libraries(chunkrun_io PUBLIC chunkrun::core
  PRIVATE codec::deflate codec::lzf codec::zstd hdf5::hdf5 hdf5::hdf5_hl PNG::PNG ${CMAKE_DL_LIBS})
# libnetcdf is loaded at run time, so only its header and its name are needed here.
target_include_directories(chunkrun_io SYSTEM PRIVATE
  $<TARGET_PROPERTY:netCDF::netcdf,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(src/netcdf_library.cpp PROPERTIES
  COMPILE_DEFINITIONS CHUNKRUN_NETCDF_LIBRARY="$<TARGET_SONAME_FILE_NAME:netCDF::netcdf>")
