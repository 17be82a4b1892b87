chunkrun_add_module(paging
  src/block_pool.cpp
  src/block_stream.cpp
  src/change_finder.cpp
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
  src/observation.cpp
  src/piece_copier.cpp
  src/regions.cpp
  src/run_loop.cpp
  src/run_operator.cpp
  src/run_planning.cpp
  src/scratch_file.cpp
  src/sleep.cpp
  src/still_start.cpp
  src/stop_check.cpp
  src/store.cpp
  src/sweep.cpp
  src/table_exchange.cpp
  src/tile_cache.cpp
  src/tile_passes.cpp
  src/tuning.cpp
  src/visitor.cpp)
file(GLOB kernel_files CONFIGURE_DEPENDS opencl/*.cl)
chunkrun_embed(chunkrun_paging paging_kernels ${kernel_files})
target_link_libraries(chunkrun_paging PUBLIC chunkrun::core PRIVATE $<BUILD_INTERFACE:Boost::headers>)
