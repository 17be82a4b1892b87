#pragma once

#include <chunkrun/core/context.hpp>
#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/geometry.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace chunkrun {

struct FieldAccess {
  bool read = false;
  bool written = false;
  /// Whether a launch needs a third buffer, for values that the field takes within a step.
  bool has_spare = false;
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
  /// Whether its results' last bits may differ from one model of device to another.
  bool depends_on_device = false;
  /// Whether every step is the same function, and cells that have settled add nothing to a stop
  /// test. Tiles that no change can reach are then skipped.
  bool lets_tiles_sleep = false;
  /// Whether a window's rows lie without gaps, whatever `pitch_multiple` says.
  bool packs_rows = false;
  /// Buffers in which a launch may keep what it likes.
  std::int64_t scratch_buffers = 0;
  /// Unless 0, each has room for any part of the window that a step may still need, with this
  /// margin, two more rows and, in 2D, `3 * pitch_multiple` more columns. It is no more than the
  /// reach.
  Shape scratch_margin;
  /// If so, every count of cells, pitch and rate here is in lines of `depth` numbers, as GridSize
  /// describes.
  bool is_for_volumes = false;
  std::int64_t depth = 1;

  std::int64_t read_count() const {
    return std::count_if(fields.begin(), fields.end(),
                         [](FieldAccess field) { return field.read; });
  }
  std::int64_t written_count() const {
    return std::count_if(fields.begin(), fields.end(),
                         [](FieldAccess field) { return field.written; });
  }
  /// A window has one for each field, a second for each written field, the spares and the scratch.
  std::int64_t buffer_count() const {
    return std::ssize(fields) + written_count() + scratch_buffers +
           std::count_if(fields.begin(), fields.end(),
                         [](FieldAccess field) { return field.has_spare; });
  }
};

/// The least that one cell's update moves through memory, when each step is a launch of its own.
inline std::int64_t bytes_per_update(const Footprint& footprint) {
  return (footprint.read_count() + footprint.written_count()) * size_of(footprint.type) *
         footprint.depth;
}

/// The distance between a window's rows is a multiple of this many cells.
inline constexpr std::int64_t pitch_multiple = 32;

/// Asks a launch to add the cells that it owns, as they are after its last step, to the totals of
/// a stop test or a recorder.
struct Tally {
  cl_mem totals = nullptr;
  std::int64_t first_word = 0;
};

/// Some steps on a window: a rectangle of the grid that is held in one buffer for each field.
///
/// A window ends at the grid's edge, except on an axis that wraps, where it runs on through the
/// grid's repeats. Elsewhere `target` lies at least reach x steps inside it. So a kernel may treat
/// the window as if it were the whole grid.
struct Launch {
  Box window;  ///< In the grid's coordinates.
  Box target;  ///< The cells to compute, relative to the window. Others may be overwritten.
  /// The part of the target that this launch tallies and samples. At each step, every cell of the
  /// grid is owned once.
  Box owned;
  std::int64_t pitch = 0;
  std::int64_t first_step = 0;
  std::int64_t steps = 0;
  std::span<const cl_mem> before;  ///< One for each field.
  std::span<const cl_mem> after;   ///< Null for a field that is not written.
  std::span<const cl_mem> spare;   ///< Null for a field that has none.
  std::optional<Tally> tally;
  /// The operator's StepTable, and the step at which it and the epoch start. A launch that is only
  /// timed has none.
  cl_mem table = nullptr;
  std::int64_t table_first_step = 0;
  /// How many such windows lie one below another in the buffers. The manager asks for one.
  std::int64_t count = 1;
  std::span<const cl_mem> scratch;
  /// The operator's constants, and after them the words of each of its Meetings.
  cl_mem workspace = nullptr;
  /// For an operator with Meetings, empty if the launch owns the whole grid and so can hold them by
  /// itself. Otherwise the words of those before this one are complete. The launch adds the cells
  /// that it owns to this one's and stops there, or takes the whole step if none is left.
  std::optional<std::int64_t> meeting;
  /// For a kernel to pass on to those that it is made of. The manager leaves them 0.
  std::array<std::int64_t, 8> counters{};
};

/// What the planner needs to know of a kernel.
struct KernelProfile {
  std::string name;
  /// The most steps that one launch may take.
  std::int64_t fused_steps = 1;
  /// An estimate, which steers the plan and cannot change the result.
  double updates_per_second = 1e9;
  /// The most steps in a launch that has a tally.
  std::int64_t tallied_steps = 1;
  /// Whether a launch writes no row outside its target, which lets windows be skewed.
  bool keeps_to_target_rows = false;
  /// Unless 0, a launch writes nothing beyond a side of its target that is at a multiple of this
  /// many columns. Two launches may then run side by side in one window, on two queues.
  std::int64_t column_grain = 0;
  /// Whether a launch is brief and needs no workspace, so that a long run may time some first.
  bool can_be_timed = true;
};

/// An operator compiled for one device. It is used by one thread at a time.
class WindowKernel {
 public:
  virtual ~WindowKernel() = default;

  virtual KernelProfile profile() const = 0;
  virtual void enqueue(cl_command_queue queue, const Launch& launch) = 0;
  /// Its source and options, under which measurements of it are kept. With none, they are not.
  virtual std::string identity() const { return {}; }
};

/// A condition on totals over the whole grid, which start as words of 0. It is tested after every
/// `interval()` steps and after the last.
class StopTest {
 public:
  virtual ~StopTest() = default;

  virtual std::int64_t interval() const = 0;
  virtual std::int64_t word_count() const = 0;
  /// Adds one device's totals to the others'.
  virtual void merge(std::span<const std::uint64_t> part, std::span<std::uint64_t> words) const = 0;
  virtual bool holds(std::span<const std::uint64_t> words, Shape grid,
                     std::int64_t steps_done) const = 0;

  /// While it does not hold, how near it is, in words for a display of progress.
  virtual std::string distance(std::span<const std::uint64_t> /*words*/, Shape /*grid*/,
                               std::int64_t /*steps_done*/) const {
    return {};
  }
  /// Once it holds, a warning if the result may still fall short.
  virtual std::string caveat(std::span<const std::uint64_t> /*words*/, Shape /*grid*/,
                             std::int64_t /*steps_done*/) const {
    return {};
  }
};

/// Takes totals over the whole grid after every `interval()` steps. If the operator has a stop test
/// too, the two have the same words.
class Recorder {
 public:
  virtual ~Recorder() = default;

  virtual std::int64_t interval() const = 0;
  virtual std::int64_t word_count() const = 0;
  /// Adds one device's totals to the others'.
  virtual void merge(std::span<const std::uint64_t> part, std::span<std::uint64_t> words) const = 0;
  /// Called in order, on rank 0.
  virtual void take(std::span<const std::uint64_t> words, Shape grid,
                    std::int64_t steps_done) const = 0;
};

/// The points in each step at which it needs totals over the whole grid before it can go on. Each
/// has `word_count()` words, which start as 0. The kernels take one step a launch.
class Meetings {
 public:
  virtual ~Meetings() = default;

  virtual std::int64_t count() const = 0;
  /// Whether a launch that takes a whole step also tallies the next step's first meeting, in words
  /// that follow the last one's.
  virtual bool looks_ahead() const = 0;
  virtual std::int64_t word_count() const = 0;
  /// Adds one device's totals to the others'.
  virtual void merge(std::int64_t meeting, std::span<const std::uint64_t> part,
                     std::span<std::uint64_t> words) const = 0;
};

/// Words that pass between the host and an operator's kernels, for a stretch of steps at a time.
class StepTable {
 public:
  virtual ~StepTable() = default;

  /// It grows in proportion to `steps`, after a fixed part.
  virtual std::int64_t word_count(std::int64_t steps) const = 0;
  /// Sets words that start as 0.
  virtual void fill(std::int64_t first_step, std::int64_t steps,
                    std::span<std::uint64_t> words) const = 0;
  /// Whether kernels write to the table. They may only set bits that fill() left clear.
  virtual bool has_results() const = 0;
  /// Takes the bits that any device set, once for each step and in the order of the steps.
  virtual void take(std::int64_t first_step, std::int64_t steps,
                    std::span<const std::uint64_t> words) const = 0;
  /// Boxes that hold every cell which the table changes or samples.
  virtual std::vector<Box> cells() const = 0;
};

/// A rule that advances some grids by one step.
class TileOperator {
 public:
  virtual ~TileOperator() = default;

  virtual Footprint footprint() const = 0;

  /// Null if runs take all their steps. Otherwise the kernels must honour Launch::tally.
  virtual const StopTest* stop_test() const { return nullptr; }
  virtual const StepTable* step_table() const { return nullptr; }
  /// Unless this is null, the kernels must honour Launch::tally too.
  virtual const Recorder* recorder() const { return nullptr; }
  /// Unless this is null, the kernels must honour Launch::meeting.
  virtual const Meetings* meetings() const { return nullptr; }
  /// The words with which Launch::workspace starts a run.
  virtual std::span<const std::uint64_t> constants() const { return {}; }

  /// What its author may not have meant. A run passes these to the manager's `on_warning`.
  virtual std::vector<std::string> warnings() const { return {}; }

  /// Whether a step is sure to change nothing where each field has one value, with these bits, all
  /// round. `at_edge` asks the same of a place beside the grid's edges.
  virtual bool keeps_uniform(std::span<const std::uint64_t> /*bits*/, bool /*at_edge*/) const {
    return false;
  }

  /// Given for each field a type that holds its present cells, a type that holds every value which
  /// any step can give it. Its tiles are stored in that. Empty if only the footprint's type will
  /// do.
  virtual std::vector<ElementType> result_types(std::span<const ElementType> /*held*/) const {
    return {};
  }

  /// Whether the other is sure to compute the same, and neither will ever change. A manager then
  /// keeps the kernels and the plan from one run to the next, and may merge runs that are queued.
  virtual bool is_same_as(const TileOperator& /*other*/) const { return false; }

  /// An operator with the same results that is faster on that grid, or null.
  virtual std::shared_ptr<const TileOperator> fitted_to(Shape /*grid*/, Shape /*tile*/) const {
    return nullptr;
  }

  /// Compiles for a run in which no window is advanced by more than `longest_visit` steps at once.
  virtual std::unique_ptr<WindowKernel> compile(Context& context, Shape grid,
                                                std::int64_t longest_visit) const = 0;

  /// The same in other shapes, from 0, which give the same bits and may be faster. A long run tries
  /// them. Null past the last.
  virtual std::unique_ptr<WindowKernel> compile_rival(Context& /*context*/, Shape /*grid*/,
                                                      std::int64_t /*longest_visit*/,
                                                      std::size_t /*index*/) const {
    return nullptr;
  }
};

}  // namespace chunkrun
