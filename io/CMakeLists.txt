file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX /src/picture/[^/]*$)
chunkrun_add_module(io ${sources})
target_link_libraries(chunkrun_io PUBLIC chunkrun::core
  PRIVATE codec::blosc codec::deflate codec::lzf codec::zstd hdf5::hdf5 hdf5::hdf5_hl ${CMAKE_DL_LIBS}
  $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# libnetcdf is loaded at run time, so only its header and its name are needed here.
target_include_directories(chunkrun_io SYSTEM PRIVATE
  $<TARGET_PROPERTY:netCDF::netcdf,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(src/netcdf3/netcdf_library.cpp PROPERTIES
  COMPILE_DEFINITIONS CHUNKRUN_NETCDF_LIBRARY="$<TARGET_SONAME_FILE_NAME:netCDF::netcdf>")

file(GLOB sources CONFIGURE_DEPENDS src/picture/*.cpp)
chunkrun_add_module(picture ${sources})
target_link_libraries(chunkrun_picture PUBLIC chunkrun::io PRIVATE PNG::PNG)
