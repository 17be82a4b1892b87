#pragma once

#include <chunkrun/core/context.hpp>
#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/geometry.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace chunkrun {

struct FieldAccess {
  bool read = false;
  bool written = false;
};

/// What an operator touches in one step. It says nothing of how the work is scheduled.
struct Footprint {
  ElementType type = ElementType::float32;
  std::vector<FieldAccess> fields;
  /// The farthest that a cell looks, up or down and left or right.
  Shape reach;
  /// Whether the first and last rows are neighbours, and likewise the columns.
  bool wraps_rows = false;
  bool wraps_cols = false;
};

/// The least that one cell's update moves through memory, when each step is a launch of its own.
inline std::int64_t bytes_per_update(const Footprint& footprint) {
  std::int64_t cells = 0;
  for (const FieldAccess& field : footprint.fields)
    cells += (field.read ? 1 : 0) + (field.written ? 1 : 0);
  return cells * size_of(footprint.type);
}

/// The distance between a window's rows is a multiple of this many cells.
inline constexpr std::int64_t pitch_multiple = 32;

/// Some steps on a window: a rectangle of the grid that is held in one buffer for each field.
///
/// A window ends at the grid's edge, except on an axis that wraps, where it runs on through the
/// grid's repeats. Elsewhere `target` lies at least reach x steps inside it. So a kernel may treat
/// the window as if it were the whole grid.
struct Launch {
  Box window;  ///< In the grid's coordinates.
  Box target;  ///< The cells to compute, relative to the window. Others may be overwritten.
  std::int64_t pitch = 0;
  std::int64_t first_step = 0;
  std::int64_t steps = 0;
  std::span<const cl_mem> before;  ///< One for each field.
  std::span<const cl_mem> after;   ///< Null for a field that is not written.
};

/// What the planner needs to know of a kernel.
struct KernelProfile {
  std::string name;
  /// The most steps that one launch may take.
  std::int64_t fused_steps = 1;
  /// An estimate, which steers the plan and cannot change the result.
  double updates_per_second = 1e9;
};

/// An operator compiled for one device. It is used by one thread at a time.
class WindowKernel {
 public:
  virtual ~WindowKernel() = default;

  virtual KernelProfile profile() const = 0;
  virtual void enqueue(cl_command_queue queue, const Launch& launch) = 0;
};

/// A rule that advances some grids by one step.
class TileOperator {
 public:
  virtual ~TileOperator() = default;

  virtual Footprint footprint() const = 0;

  /// Compiles for a run in which no window is advanced by more than `longest_visit` steps at once.
  virtual std::unique_ptr<WindowKernel> compile(Context& context, Shape grid,
                                                std::int64_t longest_visit) const = 0;
};

}  // namespace chunkrun
