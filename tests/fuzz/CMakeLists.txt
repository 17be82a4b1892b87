set(root ${PROJECT_SOURCE_DIR})

# Other builds know how to compile these too, so that the linter can read them.
add_library(fuzz_entry OBJECT EXCLUDE_FROM_ALL entry.cpp)
add_library(fuzz_options INTERFACE)
target_include_directories(fuzz_options INTERFACE
  ${root}/api/include ${root}/api/src ${root}/io/include
  ${root}/io/src ${root}/kernels/include ${root}/kernels/src ${root}/paging/include ${root}/tools)
target_link_libraries(fuzz_options INTERFACE chunkrun::core chunkrun_internal fmt::fmt)
target_link_libraries(fuzz_entry PUBLIC fuzz_options)
add_custom_target(fuzzers)

# Adds fuzz-NAME, from NAME.cpp and only as much of the product as it needs.
function(chunkrun_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "SOURCES;LIBRARIES")
  list(TRANSFORM _SOURCES PREPEND ${root}/)
  if(CHUNKRUN_BUILD_FUZZERS)
    add_executable(fuzz-${name} ${name}.cpp ${_SOURCES})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer LINKER:--as-needed)
    add_dependencies(fuzzers fuzz-${name})
  else()
    add_library(fuzz-${name} OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  endif()
  target_link_libraries(fuzz-${name} PRIVATE fuzz_entry ${_LIBRARIES})
endfunction()

chunkrun_add_fuzzer(boundaries LIBRARIES chunkrun::kernels)
chunkrun_add_fuzzer(chunks SOURCES io/src/chunks/chunk_decoder.cpp
  LIBRARIES Boost::headers codec::blosc codec::deflate codec::lzf codec::zstd)
chunkrun_add_fuzzer(language LIBRARIES chunkrun::kernels)
chunkrun_add_fuzzer(manifest SOURCES api/src/checkpoint/checksum.cpp api/src/checkpoint/manifest.cpp
  LIBRARIES codec::deflate nlohmann_json::nlohmann_json)
chunkrun_add_fuzzer(netcdf3 SOURCES io/src/netcdf3/netcdf3_length.cpp)
target_include_directories(fuzz-netcdf3 SYSTEM PRIVATE
  $<TARGET_PROPERTY:netCDF::netcdf,INTERFACE_INCLUDE_DIRECTORIES>)
chunkrun_add_fuzzer(quantities SOURCES io/src/dataset/compression.cpp api/src/front/duration.cpp)
chunkrun_add_fuzzer(segment SOURCES api/src/share/layout.cpp)
chunkrun_add_fuzzer(shard_index LIBRARIES chunkrun::io nlohmann_json::nlohmann_json)
chunkrun_add_fuzzer(zarr_metadata LIBRARIES chunkrun::io nlohmann_json::nlohmann_json)
chunkrun_add_fuzzer(specs SOURCES api/src/datasets/dataset_spec.cpp api/src/datasets/tap_specs.cpp
  io/src/joined/file_pattern.cpp io/src/joined/time_units.cpp)
