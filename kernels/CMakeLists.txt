chunkrun_add_module(kernels
  src/blas_guards.cpp
  src/boundary.cpp
  src/built_ins.cpp
  src/cpu_kernel.cpp
  src/evaluate.cpp
  src/expression_parser.cpp
  src/functions.cpp
  src/general_kernel.cpp
  src/gpu_kernel.cpp
  src/gpu_source.cpp
  src/kernel_base.cpp
  src/lexer.cpp
  src/median_source.cpp
  src/parser.cpp
  src/prelude_source.cpp
  src/reductions.cpp
  src/requirements.cpp
  src/rule.cpp
  src/specialise.cpp
  src/stencil.cpp
  src/stencil_operator.cpp
  src/stencil_setup.cpp
  src/stop_test.cpp
  src/tally_kernel.cpp
  src/tap_table.cpp
  src/totals.cpp
  src/tree.cpp
  src/uniform_regions.cpp
  src/update_source.cpp)
file(GLOB kernel_files CONFIGURE_DEPENDS opencl/*.cl)
file(GLOB stencil_files CONFIGURE_DEPENDS stencils/*.stencil)
chunkrun_embed(chunkrun_kernels kernel_templates ${kernel_files})
chunkrun_embed(chunkrun_kernels built_in_stencils ${stencil_files})
target_link_libraries(chunkrun_kernels PUBLIC chunkrun::core PRIVATE clblast)
