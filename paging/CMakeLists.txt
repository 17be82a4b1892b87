chunkrun_add_module(paging
  src/block_pool.cpp
  src/chunk_manager.cpp
  src/device_probe.cpp
  src/device_tier.cpp
  src/host_mapping.cpp
  src/host_tier.cpp
  src/lane.cpp
  src/link.cpp
  src/piece_copier.cpp
  src/run_operator.cpp
  src/store.cpp
  src/sweep.cpp
  src/tile_cache.cpp)
chunkrun_embed(chunkrun_paging paging_kernels ${CMAKE_CURRENT_SOURCE_DIR}/opencl/copy_pieces.cl)
target_link_libraries(chunkrun_paging PUBLIC chunkrun::core PRIVATE Boost::headers)
