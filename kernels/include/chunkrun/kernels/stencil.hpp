#pragma once

#include <chunkrun/core/tile_operator.hpp>
#include <chunkrun/kernels/boundary.hpp>
#include <map>
#include <memory>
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
  Boundary boundary;
  /// The compute type: float32 or float64.
  ElementType type = ElementType::float32;
  KernelChoice kernel = KernelChoice::automatic;
  /// The most steps that a launch may fuse, or 0 for the generator's own limit.
  std::int64_t most_fused_steps = 0;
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
  };

  /// Parses `text`. `origin` names it in messages. Throws UsageError, which shows the line.
  explicit Stencil(std::string text, std::string origin = "the stencil");

  /// The built-in of that name, or else the file at that path. Throws UsageError.
  static Stencil load(const std::string& name_or_path);
  static std::vector<std::string> built_in_names();

  const std::string& origin() const;
  /// The file that it was loaded from, if any.
  const std::string& file() const { return file_; }

  /// In the order of their first mention.
  std::vector<Field> fields() const;

  /// Throws UsageError if there is no such param.
  void set(std::string_view param, double value);

  /// Makes runs stop at the first multiple of `check_every` steps at which `condition` holds, such
  /// as `max_change(u) < 1e-6`. A run's last step is tested too. Throws UsageError.
  void stop_when(const std::string& condition, std::int64_t check_every = 256);

  /// Throws UsageError if a `require` fails, if `inputs` names something that is not a field, or if
  /// a field that is only read is neither among `inputs` nor has an `init`.
  void check(const std::vector<std::string>& inputs) const;

  /// The one-step operators that set up the fields that are not among `inputs`, in order.
  std::vector<BoundOperator> init_operators(const std::vector<std::string>& inputs,
                                            const StencilOptions& options) const;

  BoundOperator step_operator(const StencilOptions& options) const;

  /// The syntax tree, for the tools and tests that can see its definition.
  const Program& program() const { return *program_; }
  /// The value of each of the program's params.
  std::vector<double> param_values() const;

 private:
  void check_fields(const std::vector<std::string>& inputs) const;
  void check_requirements() const;

  std::shared_ptr<const Program> program_;
  std::string file_;
  std::map<std::size_t, double> settings_;
};

}  // namespace chunkrun
