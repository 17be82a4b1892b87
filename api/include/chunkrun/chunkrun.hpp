#pragma once

/// All that a program needs to run stencils on grids larger than its device.

#include <chunkrun/api/algebra.hpp>
#include <chunkrun/api/compare.hpp>
#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/api/datasets.hpp>
#include <chunkrun/api/draw.hpp>
#include <chunkrun/api/files.hpp>
#include <chunkrun/api/in_memory.hpp>
#include <chunkrun/api/job.hpp>
#include <chunkrun/api/noise.hpp>
#include <chunkrun/api/save.hpp>
#include <chunkrun/api/shared_job.hpp>
#include <chunkrun/api/simulate.hpp>
#include <chunkrun/api/store.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/kernels/stencil.hpp>
#include <chunkrun/paging/chunk_manager.hpp>
