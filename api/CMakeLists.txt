file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
chunkrun_add_module(api ${sources})
add_library(chunkrun::chunkrun ALIAS chunkrun_api)
set_target_properties(chunkrun_api PROPERTIES EXPORT_NAME chunkrun)
target_link_libraries(chunkrun_api PUBLIC chunkrun::core chunkrun::paging chunkrun::io chunkrun::kernels
  PRIVATE chunkrun::picture codec::deflate $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
