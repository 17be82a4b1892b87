chunkrun_add_module(io
  src/atomic_file.cpp
  src/cf_decoding.cpp
  src/hdf5_api.cpp
  src/hdf5_input.cpp
  src/hdf5_open.cpp
  src/hdf5_output.cpp
  src/hdf5_sources.cpp
  src/picture/canvas.cpp
  src/picture/colour_scale.cpp
  src/picture/figure.cpp
  src/picture/font.cpp
  src/picture/pixel_means.cpp
  src/picture/ticks.cpp
  src/preview.cpp
  src/preview_options.cpp)
target_link_libraries(chunkrun_io PUBLIC chunkrun::core PRIVATE hdf5::hdf5 PNG::PNG)
