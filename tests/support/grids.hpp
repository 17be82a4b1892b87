#pragma once

#include <chunkrun/chunkrun.hpp>
#include <string>
#include <vector>

namespace chunkrun::test {

/// A grid on the host. Every float is a double too, so one type serves both precisions exactly.
struct Array {
  Shape shape;
  std::vector<double> cells;
  /// Set for a volume, whose `shape` is then its lines.
  std::optional<std::int64_t> depth;

  /// Zeros.
  static Array of(const GridSize& size);
  GridSize size() const {
    return depth ? GridSize{{shape.cols, *depth}, shape.rows} : GridSize{shape};
  }
  /// This grid's rows as a volume with that many planes.
  Array in_planes(std::int64_t planes) const {
    return {{planes, shape.rows / planes}, cells, shape.cols};
  }

  static Array filled(Shape shape, double value);
  /// Values from -1 to 1 that `type` holds exactly.
  static Array random(Shape shape, unsigned seed, ElementType type = ElementType::float32);
  /// Whole numbers from `low` to `high`.
  static Array whole(Shape shape, unsigned seed, int low, int high);

  double& at(std::int64_t row, std::int64_t col, std::int64_t along = 0) {
    return cells[static_cast<std::size_t>((row * shape.cols + col) * depth.value_or(1) + along)];
  }
  double at(std::int64_t row, std::int64_t col, std::int64_t along = 0) const {
    return cells[static_cast<std::size_t>((row * shape.cols + col) * depth.value_or(1) + along)];
  }
};

using Arrays = std::map<std::string, Array>;

/// Empty if the bits are equal, with all NaNs as one value. Otherwise it tells where they differ.
std::string difference(const Array& actual, const Array& expected);
std::string difference(const Arrays& actual, const Arrays& expected);

/// A sparse source knows which of its regions are uniform.
std::shared_ptr<TileSource> source_of(Array array, ElementType type = ElementType::float32,
                                      bool is_sparse = false);
std::shared_ptr<TileSink> sink_into(Array& array);
Array read_all(TileSource& source);
Array read_all(const Grid& grid);

/// The device that the tests run on: the first GPU, else the CPU.
DeviceInfo test_device();

/// `options` with the context that the tests share, since making one takes a GPU half a second.
ManagerOptions on_test_device(ManagerOptions options = {}, std::size_t device_count = 1);

/// The ways to move tiles that the test device has.
std::vector<Transfer> available_transfers();

struct Outcome {
  Arrays fields;
  RunSummary summary;
  Statistics statistics;
  DeviceStatistics device;  ///< The first.
};

/// Runs a stencil on the test device, and reads every field back.
Outcome run_on_device(ChunkManager& manager, const Stencil& stencil, const Arrays& inputs,
                      const RunOptions& run, const StencilOptions& options = {});
Outcome run_on_device(const ManagerOptions& manager, const Stencil& stencil, const Arrays& inputs,
                      const RunOptions& run, const StencilOptions& options = {});

}  // namespace chunkrun::test
