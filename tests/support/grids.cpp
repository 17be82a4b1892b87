#include "support/grids.hpp"

#include <fmt/format.h>

#include <bit>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/quantities.hpp>
#include <cmath>
#include <random>

namespace chunkrun::test {
namespace {

class ArraySource final : public TileSource {
 public:
  ArraySource(Array array, ElementType type, bool is_sparse)
      : array_(std::move(array)), type_(type), is_sparse_(is_sparse) {}

  Shape shape() const override { return array_.shape; }
  GridSize size() const override { return array_.size(); }
  ElementType type() const override { return type_; }

  void read(const Box& region, void* cells) override {
    const std::int64_t length = region.cols() * size().depth();
    for (std::int64_t row = 0; row < region.rows(); ++row) {
      store_cells(&array_.at(region.top + row, region.left), ElementType::float64, length,
                  static_cast<std::byte*>(cells) + row * length * size_of(type_), type_);
    }
  }

  bool is_uniform(const Box& region) const override {
    const std::int64_t length = region.cols() * size().depth();
    const auto bits_at = [&](std::int64_t i) {
      return std::bit_cast<std::uint64_t>(
          array_.at(region.top + i / length, region.left, i % length));
    };
    std::int64_t equal = 0;
    while (is_sparse_ && equal < region.rows() * length && bits_at(equal) == bits_at(0)) ++equal;
    return equal == region.rows() * length;
  }

 private:
  Array array_;
  ElementType type_;
  bool is_sparse_;
};

class ArraySink final : public TileSink {
 public:
  explicit ArraySink(Array& array) : array_(array) {}

  Shape begin(Shape grid, ElementType type, Shape /*tile*/) override {
    array_ = Array::filled(grid, -999);
    type_ = type;
    // Prime sides, so that blocks and tiles never line up.
    return {53, 101};
  }

  Shape begin_volume(Shape grid, std::int64_t depth, ElementType type, Shape /*tile*/) override {
    array_ = Array::of(GridSize::of_lines(grid, depth));
    type_ = type;
    return {5, 11};
  }
  void write(const Box& block, const void* cells) override {
    const std::int64_t length = block.cols() * array_.size().depth();
    for (std::int64_t row = 0; row < block.rows(); ++row) {
      convert_cells(static_cast<const std::byte*>(cells) + row * length * size_of(type_), type_,
                    length, &array_.at(block.top + row, block.left));
    }
  }

 private:
  Array& array_;
  ElementType type_ = ElementType::float32;
};

}  // namespace

Array Array::of(const GridSize& size) {
  const Array stack = filled({size.planes.value_or(1) * size.shape.rows, size.shape.cols}, 0);
  return size.planes ? stack.in_planes(*size.planes) : stack;
}

Array Array::filled(Shape shape, double value) {
  return {shape, std::vector<double>(static_cast<std::size_t>(shape.cells()), value)};
}

Array Array::random(Shape shape, unsigned seed, ElementType type) {
  std::mt19937_64 engine(seed);
  std::uniform_real_distribution<double> uniform(-1, 1);
  Array array = filled(shape, 0);
  for (double& cell : array.cells)
    cell = type == ElementType::float32 ? static_cast<float>(uniform(engine)) : uniform(engine);
  return array;
}

Array Array::whole(Shape shape, unsigned seed, int low, int high) {
  std::mt19937_64 engine(seed);
  std::uniform_int_distribution<int> uniform(low, high);
  Array array = filled(shape, 0);
  for (double& cell : array.cells) cell = uniform(engine);
  return array;
}

std::string difference(const Array& actual, const Array& expected) {
  const std::int64_t depth = expected.size().depth();
  if (actual.shape != expected.shape || actual.size().depth() != depth)
    return fmt::format("the shape is {}, not {}", actual.size().text(), expected.size().text());
  for (std::int64_t row = 0; row < actual.shape.rows; ++row) {
    for (std::int64_t col = 0; col < actual.shape.cols * depth; ++col) {
      const double a = actual.at(row, 0, col);
      const double b = expected.at(row, 0, col);
      if (std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b) ||
          (std::isnan(a) && std::isnan(b)))
        continue;
      return fmt::format("[{},{}{}] is {}, not {}", row, col / depth,
                         expected.depth ? fmt::format(",{}", col % depth) : "", a, b);
    }
  }
  return {};
}

std::string difference(const Arrays& actual, const Arrays& expected) {
  if (actual.size() != expected.size())
    return fmt::format("there are {} fields, not {}", actual.size(), expected.size());
  for (const auto& [name, array] : expected) {
    if (const std::string found = difference(actual.at(name), array); !found.empty())
      return name + found;
  }
  return {};
}

std::shared_ptr<TileSource> source_of(Array array, ElementType type, bool is_sparse) {
  return std::make_shared<ArraySource>(std::move(array), type, is_sparse);
}

std::shared_ptr<TileSink> sink_into(Array& array) {
  return std::make_shared<ArraySink>(array);
}

Array read_all(TileSource& source) {
  Array array = Array::of(source.size());
  std::vector<std::uint64_t> stored(array.cells.size());
  source.read(Box::of(source.shape()), stored.data());
  convert_cells(stored.data(), source.type(), source.size().cells(), array.cells.data());
  return array;
}

Array read_all(const Grid& grid) {
  Array array;
  grid.write_to(sink_into(array)).get();
  return array;
}

DeviceInfo test_device() {
  return select_devices(find_devices(), "auto").front();
}

ManagerOptions on_test_device(ManagerOptions options, std::size_t device_count) {
  // It is never released, since the driver may have shut down by the time statics are.
  static const auto* const shared = new std::shared_ptr(std::make_shared<Context>(test_device()));
  if (options.devices.empty() && options.contexts.empty())
    options.contexts.assign(device_count, *shared);
  // A measurement would let the clock steer the plan, and so the counts that tests check.
  if (options.seconds_worth_measuring == ManagerOptions{}.seconds_worth_measuring)
    options.seconds_worth_measuring = std::numeric_limits<double>::infinity();
  return options;
}

std::vector<Transfer> available_transfers() {
  std::vector<Transfer> transfers{Transfer::pinned, Transfer::staged};
  if (test_device().kind == DeviceKind::cpu) transfers.push_back(Transfer::shared);
  return transfers;
}

Outcome run_on_device(ChunkManager& manager, const Stencil& stencil, const Arrays& inputs,
                      const RunOptions& run, const StencilOptions& options) {
  Fields fields;
  for (const auto& [name, array] : inputs)
    fields.emplace(name, manager.attach(source_of(array, options.type)));
  add_missing_fields(manager, stencil, fields, options);
  Outcome outcome{.summary = simulate(manager, stencil, fields, run, options).get()};
  for (const auto& [name, grid] : fields) outcome.fields.emplace(name, read_all(grid));
  outcome.statistics = manager.statistics().get();
  outcome.device = outcome.statistics.devices.front();
  return outcome;
}

Outcome run_on_device(const ManagerOptions& manager, const Stencil& stencil, const Arrays& inputs,
                      const RunOptions& run, const StencilOptions& options) {
  ChunkManager fresh(on_test_device(manager));
  return run_on_device(fresh, stencil, inputs, run, options);
}

}  // namespace chunkrun::test
