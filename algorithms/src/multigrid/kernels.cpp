#include "multigrid/kernels.hpp"

#include <fmt/format.h>

#include <cmath>
#include <opencl_sources.hpp>

namespace chunkrun::algorithms {
namespace {

constexpr Shape gpu_group{4, 64};

constexpr std::int64_t sum_lanes(bool is_cpu) {
  return is_cpu ? 1 : 32;
}

cl_int narrowed(std::int64_t value) {
  return static_cast<cl_int>(std::clamp<std::int64_t>(value, -INT32_MAX / 2, INT32_MAX / 2));
}

}  // namespace

std::array<double, 2> totals_of(std::span<const std::uint64_t> words) {
  std::array<double, 2> totals{};
  for (double& total : totals) {
    long double sum = 0;
    for (int k = 0; k < sum_words; ++k) {
      const auto word = static_cast<std::int64_t>(words[static_cast<std::size_t>(k)]);
      sum += std::ldexp(static_cast<long double>(word), 4 * k - 150);
    }
    // Infinities and NaNs go to the last word.
    total = words[sum_words - 1] == 0 ? static_cast<double>(sum) : NAN;
    words = words.subspan(sum_words);
  }
  return totals;
}

// They are one program, since PoCL takes a while over each even when it has it cached.
Kernels::Kernels(Context& context)
    : context_(context), is_cpu_(context.device().kind == DeviceKind::cpu) {
  const std::string source = fmt::format(
      "#define ON_CPU {:d}\n#define GROUP_ROWS {}\n#define GROUP_COLS {}\n#define BLOCK_ROWS {}\n"
      "#define SUM_WORDS {}\n#define SUM_LANES {}\n{}{}{}{}{}",
      is_cpu_, gpu_group.rows, gpu_group.cols, block_rows, sum_words, sum_lanes(is_cpu_),
      quads_source, ends_source, coarsening_source, finest_source, coarse_source);
  const std::string options =
      context.device().has_exact_float32 ? "-cl-fp32-correctly-rounded-divide-sqrt" : "";
  for (const char* name : {"split",
                           "start",
                           "finish",
                           "pack_finest",
                           "pack",
                           "tie",
                           "adopt",
                           "multiply",
                           "assemble",
                           "keep",
                           "mend_seam",
                           "advance",
                           "smooth_finest",
                           "restrict_finest",
                           "correct_finest",
                           "deliver_finest",
                           "add_up",
                           "smooth",
                           "restrict_coarse",
                           "correct",
                           "deliver"})
    kernels_[name] = context.make_kernel(source, options, name);
}

void Kernels::add(cl::Arguments& arguments, const Planes& planes) {
  arguments.add(planes.buffer).add(cl_long2{{planes.first, planes.pitch}});
}

void Kernels::add(cl::Arguments& arguments, const Box& box) {
  arguments.add(
      cl_int4{{narrowed(box.top), narrowed(box.left), narrowed(box.bottom), narrowed(box.right)}});
}

void Kernels::add(cl::Arguments& arguments, Shape shape) {
  arguments.add(cl_int2{{narrowed(shape.rows), narrowed(shape.cols)}});
}

void Kernels::launch(cl_command_queue queue, const std::string& name, Shape quads) {
  cl_kernel kernel = kernels_.at(name).get();
  if (is_cpu_) return context_.launch(queue, kernel, {quads.rows, 1}, {1, 1});
  context_.launch(queue, kernel,
                  {ceil_div(quads.rows, gpu_group.rows) * ceil_div(quads.cols, gpu_group.cols), 1},
                  {gpu_group.cols, gpu_group.rows});
}

void Kernels::add_up(cl_command_queue queue, const Planes& sums, Shape tile,
                     const MapLaunch& launch) {
  cl_kernel kernel = kernels_.at("add_up").get();
  cl::Arguments arguments(kernel);
  add(arguments, sums);
  add(arguments, tile);
  arguments.add(launch.work);
  // Each group ends with atomics on the same few words, so there are no more than fill a device.
  const std::int64_t lanes = sum_lanes(is_cpu_);
  const std::int64_t groups = context_.device().compute_units * (is_cpu_ ? 1 : 6);
  const std::int64_t across = is_cpu_ ? 1 : std::min(groups, ceil_div(tile.cols, lanes));
  const std::int64_t down = std::min(groups / across, ceil_div(tile.rows, block_rows));
  context_.launch(queue, kernel, {across, 2 * down}, {lanes, 1});
}

}  // namespace chunkrun::algorithms
