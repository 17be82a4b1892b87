#pragma once

#include <chunkrun/core/tile_operator.hpp>
#include <chunkrun/kernels/boundary.hpp>
#include <chunkrun/kernels/taps.hpp>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace chunkrun {

/// Which of the generator's kernels runs a stencil. All give the same bits.
enum class KernelChoice {
  automatic,  ///< The device's fused kernel if it serves the stencil, else the general one.
  general,
  fused_cpu,
  fused_gpu,           ///< With warp shuffles on NVIDIA, and otherwise portable.
  fused_gpu_portable,  ///< Through local memory, on any device.
};

struct StencilOptions {
  /// Fields for which this has nothing take the stencil's own `boundary`.
  Boundaries boundary;
  /// The compute type: float32 or float64.
  ElementType type = ElementType::float32;
  KernelChoice kernel = KernelChoice::automatic;
  /// The most steps that a launch may fuse, or 0 for the generator's own limit.
  std::int64_t most_fused_steps = 0;
  /// Allows contraction and flushes denormals, so that results may vary with the schedule.
  bool fast_math = false;
  /// Sources are added in this order. Both must name fields that the stencil assigns.
  std::vector<Source> sources;
  std::vector<Receivers> receivers;
  /// Unless 0, each grid is a stack of slices with this many rows, and the stencil runs on each as
  /// on a grid of its own. Tiles must hold whole slices, and there can be no total, source,
  /// receiver, record, `repeat` or large window.
  std::int64_t slice_rows = 0;
  /// Only these are computed, after each multiple of `record_every` steps.
  std::vector<Record> records;
  std::int64_t record_every = 1;
  /// random() and normal() depend on these two. In a stack, `slice` is the first one's index.
  std::uint64_t seed = 0;
  std::int64_t slice = 0;
  /// Fields whose cells the caller will not look at. A step leaves them as they are, unless it
  /// needs them for the others, or has no others.
  std::set<std::string> unwanted_fields;
  /// For a volume stencil, the columns of its fields. simulate() and add_missing_fields() set it.
  std::int64_t depth = 1;
};

/// An operator, with the names of its fields in the order of its footprint.
struct BoundOperator {
  std::shared_ptr<const TileOperator> rule;
  std::vector<std::string> fields;
};

struct Program;

/// A parsed program in the stencil language, with values for its params. Cheap to copy.
class Stencil {
 public:
  struct Field {
    std::string name;
    bool read = false;      ///< By a step or by an `init`.
    bool assigned = false;  ///< By each step.
    bool has_init = false;
    /// Values are rounded to this type whenever they are stored. Tiles then take its size, unless
    /// they may hold a NaN that it cannot.
    std::optional<ElementType> stored;
    std::optional<std::string> units;
    /// A field that measures the same thing.
    std::optional<std::string> units_like;
  };

  struct Param {
    std::string name;
    double value = 0;
    std::string help;  ///< The comment on its line.
  };

  /// A constant array, row by row. It has no sides until it has values.
  struct Table {
    std::string name;
    std::vector<std::int64_t> sides;
    std::vector<double> values;
  };
  static constexpr std::int64_t most_table_values = 65'536;

  /// Parses `text`. `origin` names it in messages. Throws UsageError, which shows the line.
  explicit Stencil(std::string text, std::string origin = "the stencil");

  /// The built-in of that name, or else the file at that path. Throws UsageError.
  static Stencil load(const std::string& name_or_path);
  static std::vector<std::string> built_in_names();

  const std::string& origin() const;
  const std::string& text() const;
  /// The comment on its first line, if there is one.
  std::string help() const;
  /// The file that it was loaded from, if any.
  const std::string& file() const { return file_; }
  /// About text that is legal, but unlikely to be what was meant. A run gives them to `on_warning`.
  const std::vector<std::string>& warnings() const;

  /// Whether it runs on three axes, as it does if it has an offset or a `box` of three numbers.
  bool is_volume() const;
  /// Makes it do so anyway. Throws UsageError if it has offsets of two numbers.
  void make_volume();

  /// In the order of their first mention.
  std::vector<Field> fields() const;
  /// `cell_dx`, `cell_dy`, `axes_swapped()` and `metres_in(FIELD)` are among them if it uses those.
  std::vector<Param> params() const;

  /// Throws UsageError if there is no such param.
  void set(std::string_view param, double value);
  /// Whether it uses `cell_dx`, `cell_dy` or `cell_dz`, and set() has not given that a value.
  bool needs_cell_size(std::string_view name) const;
  /// Makes one of those, `coord_x()` or `coord_y()` a field, for which the caller gives a
  /// grid.
  void vary_cell_size(const std::string& name);

  std::vector<Table> tables() const;
  /// Gives values to the `table` of that name, in place of any that it has. Throws UsageError.
  void set_table(Table table);

  /// Adds a `record` that is written as `NAME = EXPR`. Throws UsageError.
  void add_record(const std::string& definition);
  /// What add_record() was given.
  const std::vector<std::string>& added_records() const { return added_records_; }
  /// Those of its text, and then those that were added.
  std::vector<std::string> record_names() const;

  /// Makes runs stop when `condition` holds, such as `max_change(u) < 1e-6`, in place of the
  /// stencil's own `until`. Throws UsageError.
  void stop_when(const std::string& condition, std::int64_t check_every = 256);
  /// The condition is tested at multiples of `steps`, and after a run's last step.
  void check_every(std::int64_t steps);
  bool has_stop_test() const;
  /// What stop_when() was given.
  const std::optional<std::string>& condition() const { return condition_; }

  /// An expression of `step` and the params' present values, in float64. Throws UsageError.
  Series series(const std::string& expression) const;

  /// Throws UsageError if a `require` on params fails, if `inputs` names something that is not a
  /// field, if a field that is only read is neither among `inputs` nor has an `init`, or if a table
  /// has no values.
  void check(const std::vector<std::string>& inputs) const;

  /// One step, for ChunkManager::run(). simulate() is the shorter way.
  BoundOperator step_operator(const StencilOptions& options) const;

 private:
  friend struct Syntax;
  struct LastOperator;

  std::vector<double> param_values() const;
  void check_fields(const std::vector<std::string>& inputs) const;
  void parse_again(bool as_volume = false);
  /// All that step_operator() depends on.
  std::string key_with(const StencilOptions& options) const;

  std::shared_ptr<const Program> program_;
  std::string file_;
  std::map<std::string, double, std::less<>> settings_;
  std::optional<std::string> condition_;
  std::int64_t check_every_ = 256;
  std::vector<std::string> varying_cell_sizes_;
  std::vector<std::string> added_records_;
  std::vector<std::shared_ptr<const Table>> given_tables_;
  /// Copies share it, so that a loop of short calls works out its operator once.
  std::shared_ptr<LastOperator> last_operator_;
};

}  // namespace chunkrun
