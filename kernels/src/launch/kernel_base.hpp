#pragma once

#include <chunkrun/core/pacing.hpp>

#include "rule/rule.hpp"

namespace chunkrun {

/// What the stencil kernels do alike on the host: building, and passing the common arguments.
class KernelBase : public WindowKernel {
 public:
  KernelProfile profile() const final { return profile_; }
  std::string identity() const override { return identity_; }

 protected:
  /// Builds the kernel of the template `name`.cl, for `width` cells side by side, after
  /// `definitions`. A second template may follow it in the same program.
  KernelBase(Context& context, std::shared_ptr<const Rule> rule, Shape grid, KernelProfile profile,
             const char* name, std::int64_t width, bool tallies, const std::string& definitions,
             const char* second_name = nullptr);

  const Rule& rule() const { return *rule_; }
  cl_kernel kernel() const { return kernel_.get(); }
  const Context& context() const { return context_; }
  cl_kernel second_kernel() const { return second_kernel_.get(); }

  /// Sets KERNEL_PARAMETERS of opencl/prelude.cl, and TOTALS_PARAMETERS if the kernel tallies.
  /// The kernel's own follow them.
  cl::Arguments common_arguments(const Launch& launch) const;

  /// Enqueues the kernel as cl::launch() does, so that a compile at its first launch is noticed.
  void start(cl_command_queue queue, cl::Range groups, cl::Range group_size,
             std::int64_t layers = 1) const {
    context_.launch(queue, kernel(), groups, group_size, layers);
  }

 private:
  const Context& context_;
  std::shared_ptr<const Rule> rule_;
  Shape grid_;
  KernelProfile profile_;
  bool tallies_;
  bool takes_extras_;
  cl_ulong4 tap_map_;
  std::string identity_;
  cl::Kernel kernel_;
  cl::Kernel second_kernel_;
};

std::string build_options(const Rule& rule, const DeviceInfo& device);
cl_int4 packed(const Box& box);
void add_real(cl::Arguments& arguments, double value, ElementType type);

inline std::int64_t& at(decltype(Launch::counters)& counters, Counter counter,
                        std::int64_t depth = 0) {
  return counters.at(static_cast<std::size_t>(static_cast<std::int64_t>(counter) + depth));
}

/// As round_down(), for a power of two and a value that may be negative.
constexpr std::int64_t aligned_down(std::int64_t value, std::int64_t multiple) {
  return value & -multiple;
}

/// Updates a second, for a kernel that is bound by its arithmetic or by moving `fused_steps` steps'
/// worth of cells through memory at once. It is a guess from the device's size.
double estimated_rate(const DeviceInfo& device, const Rule& rule, std::int64_t fused_steps);
double estimated_rate(const DeviceInfo& device, ElementType type, double cost, double bytes_moved);

/// Whether kernels take their form for GPUs: by default on one, and anywhere if that is asked for.
bool takes_gpu_form(const DeviceInfo& device, const Rule& rule);
/// Whether a GPU's kernel may use NVIDIA's own instructions, such as shuffles.
bool takes_inline_ptx(const DeviceInfo& device, const Rule& rule);
std::string gpu_lanes_source(const DeviceInfo& device, const Rule& rule);
/// What a kernel for one stage of a volume's step knows of it, and then opencl/stand_in.cl.
std::string volume_stage_definitions(const Rule& rule, std::size_t index);

/// The cells in a 64-byte vector.
std::int64_t cpu_vector_width(const Rule& rule);

/// Each gives the steps that a launch could fuse, with the likeliest to be fastest first. It is
/// empty if that kernel does not serve the rule.
std::vector<std::int64_t> cpu_depths(const Rule& rule);
std::vector<std::int64_t> gpu_depths(const Rule& rule);
std::vector<std::int64_t> cpu_volume_depths(const Rule& rule, std::int64_t longest_visit);
std::vector<std::int64_t> gpu_volume_depths(const Rule& rule, const DeviceInfo& device);

std::unique_ptr<WindowKernel> make_cpu_kernel(Context& context,
                                              const std::shared_ptr<const Rule>& rule, Shape grid,
                                              std::int64_t depth);
std::unique_ptr<WindowKernel> make_gpu_kernel(Context& context,
                                              const std::shared_ptr<const Rule>& rule, Shape grid,
                                              std::int64_t depth);

std::unique_ptr<WindowKernel> make_cpu_volume_kernel(Context& context,
                                                     const std::shared_ptr<const Rule>& rule,
                                                     Shape grid, std::int64_t depth);
std::unique_ptr<WindowKernel> make_gpu_volume_kernel(Context& context,
                                                     const std::shared_ptr<const Rule>& rule,
                                                     Shape grid, std::int64_t depth);
/// One stage of a volume's step on a GPU, or null if that would not fit in the registers.
std::unique_ptr<WindowKernel> make_streaming_volume_kernel(Context& context,
                                                           const std::shared_ptr<const Rule>& rule,
                                                           Shape grid, std::size_t index);
/// `step` takes one step of the rule, and skips any output that is null. If the rule copies fields
/// to their histories, the result takes two steps a launch and makes no such copy.
std::unique_ptr<WindowKernel> with_leapfrog(const Rule& rule, std::unique_ptr<WindowKernel> step);
/// `stepper`, followed by a pass that tallies if the rule has totals of its own.
std::unique_ptr<WindowKernel> with_tally_pass(Context& context,
                                              const std::shared_ptr<const Rule>& rule, Shape grid,
                                              std::unique_ptr<WindowKernel> stepper);

std::unique_ptr<WindowKernel> make_general_kernel(Context& context,
                                                  const std::shared_ptr<const Rule>& rule,
                                                  Shape grid);

/// For a rule that has stages, its `index`th kernel in the order of promise, or null past the last.
std::unique_ptr<WindowKernel> make_stage_kernel(Context& context,
                                                const std::shared_ptr<const Rule>& rule, Shape grid,
                                                std::int64_t longest_visit, std::size_t index);

}  // namespace chunkrun
