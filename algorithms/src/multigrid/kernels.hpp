#pragma once

#include <chunkrun/paging/chunk_manager.hpp>
#include <chunkrun/paging/map.hpp>

/// The multigrid's kernels, whose source in algorithms/opencl explains quads and planes.
namespace chunkrun::algorithms {

/// Sums are rounded within blocks of this many quads down a column, so tiles hold whole blocks.
inline constexpr std::int64_t block_rows = 8;
/// A map that adds up has two totals, of this many words each.
inline constexpr std::int64_t sum_words = 64;

/// The two totals in a map's words. One that overflowed is NaN.
std::array<double, 2> totals_of(std::span<const std::uint64_t> words);

/// An array as a kernel takes it.
struct Planes {
  cl_mem buffer = nullptr;
  /// In numbers: where the tile's first quad is, and the distance between rows.
  std::int64_t first = 0;
  std::int64_t pitch = 0;
};

/// The kernels on one device, for one thread at a time.
class Kernels {
 public:
  explicit Kernels(Context& context);

  /// Runs a kernel on a box of quads.
  template <class... Values>
  void run(cl_command_queue queue, const std::string& name, const Box& span,
           const Values&... values) {
    cl::Arguments arguments(kernels_.at(name).get());
    add(arguments, span);
    (add(arguments, values), ...);
    launch(queue, name, span.shape());
  }

  /// Adds the two planes of `sums` to a map's totals.
  void add_up(cl_command_queue queue, const Planes& sums, Shape tile, const MapLaunch& launch);

 private:
  static void add(cl::Arguments& arguments, const Planes& planes);
  static void add(cl::Arguments& arguments, const Box& box);
  static void add(cl::Arguments& arguments, Shape shape);
  template <class Value>
  static void add(cl::Arguments& arguments, const Value& value) {
    arguments.add(value);
  }
  void launch(cl_command_queue queue, const std::string& name, Shape quads);

  Context& context_;
  bool is_cpu_;
  std::map<std::string, cl::Kernel> kernels_;
};

}  // namespace chunkrun::algorithms
