#pragma once

#include <chunkrun/core/context.hpp>
#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/geometry.hpp>
#include <map>
#include <vector>

#include "memory/block_pool.hpp"

namespace chunkrun {

/// One rectangle to copy or fill on a device. Places and pitches are in bytes.
struct PieceCopy {
  /// With no memory, the piece is filled with `pattern`.
  Place from;
  std::int64_t from_pitch = 0;
  Place to;
  std::int64_t to_pitch = 0;
  std::int64_t rows = 0;
  std::int64_t row_bytes = 0;
  std::uint64_t pattern = 0;
  /// If they are equal, that is a real type. `row_bytes` is in the target's.
  ElementType from_type = ElementType::float32;
  ElementType to_type = ElementType::float32;
};

/// Copies rectangles between tiles and windows, many in each launch. For one thread at a time.
class PieceCopier {
 public:
  PieceCopier(Context& context, std::size_t device);

  /// Compiles the kernel for such copies, if that is not done yet.
  cl_kernel kernel_for(ElementType from, ElementType to);
  void enqueue(cl_command_queue queue, const std::vector<PieceCopy>& given);

 private:
  Context& context_;
  std::size_t device_;
  bool is_cpu_;
  cl::Kernel plain_;
  std::map<std::pair<ElementType, ElementType>, cl::Kernel> converting_;
};

}  // namespace chunkrun
