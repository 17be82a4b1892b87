chunkrun_add_module(paging
  src/block_pool.cpp
  src/block_stream.cpp
  src/chunk_manager.cpp
  src/copy_batch.cpp
  src/device_probe.cpp
  src/device_tier.cpp
  src/engine.cpp
  src/grid.cpp
  src/host_mapping.cpp
  src/host_tier.cpp
  src/lane.cpp
  src/lending.cpp
  src/link.cpp
  src/piece_copier.cpp
  src/regions.cpp
  src/run_operator.cpp
  src/scratch_file.cpp
  src/store.cpp
  src/sweep.cpp
  src/tile_cache.cpp
  src/tile_passes.cpp
  src/visitor.cpp)
chunkrun_embed(chunkrun_paging paging_kernels ${CMAKE_CURRENT_SOURCE_DIR}/opencl/copy_pieces.cl)
target_link_libraries(chunkrun_paging PUBLIC chunkrun::core PRIVATE $<BUILD_INTERFACE:Boost::headers>)
