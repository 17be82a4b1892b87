#include <fmt/format.h>

#include <chunkrun/api/datasets.hpp>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/tiling.hpp>

#include "datasets/caller_cells.hpp"

namespace chunkrun {
namespace {

class ReadBy final : public TileSource {
 public:
  using Read = std::function<void(const Box&, std::byte*)>;
  ReadBy(const GridSize& size, ElementType type, Read read)
      : size_(size), type_(type), read_(std::move(read)) {}

  Shape shape() const override { return size_.lines(); }
  GridSize size() const override { return size_; }
  ElementType type() const override { return type_; }
  bool reads_in_parallel() const override { return true; }
  void read(const Box& region, void* cells) override {
    read_(region, static_cast<std::byte*>(cells));
  }

 private:
  GridSize size_;
  ElementType type_;
  Read read_;
};

class WrittenBy final : public TileSink {
 public:
  using Write = std::function<void(Shape grid, const Box& block, const std::byte*, ElementType)>;
  explicit WrittenBy(Write write, bool needs_whole_rows = false)
      : write_(std::move(write)), needs_whole_rows_(needs_whole_rows) {}

  Shape begin(Shape grid, ElementType type, Shape tile) override {
    grid_ = grid;
    type_ = type;
    return {tile.rows, needs_whole_rows_ ? grid.cols : tile.cols};
  }
  void write(const Box& block, const void* cells) override {
    write_(grid_, block, static_cast<const std::byte*>(cells), type_);
  }

 private:
  Write write_;
  bool needs_whole_rows_;
  Shape grid_;
  ElementType type_ = ElementType::float32;
};

DatasetSpec spec_in_memory(std::string field, CallerCells cells) {
  return {.field = std::move(field),
          .file = "memory",
          .cells = std::make_shared<CallerCells>(std::move(cells))};
}

template <class Real>
DatasetSpec output_to_span(std::string field, std::span<Real> array) {
  const auto sink_for = [array](std::int64_t slice) {
    return std::make_shared<WrittenBy>(
        [=](Shape grid, const Box& block, const std::byte* cells, ElementType type) {
          Real* first = array.data() + slice * grid.cells() + block.offset(grid.cols);
          for (std::int64_t row = 0; row < block.rows(); ++row)
            convert_cells(cells + row * block.cols() * size_of(type), type, block.cols(),
                          first + row * grid.cols);
        });
  };
  return spec_in_memory(
      std::move(field),
      {.sink_for = sink_for, .room = std::ssize(array), .array = std::as_bytes(array)});
}

}  // namespace

DatasetSpec input_from(std::string field, std::shared_ptr<TileSource> source, Metadata metadata) {
  if (!source) throw UsageError("an input's source cannot be null.");

  return spec_in_memory(std::move(field), {std::move(source), std::move(metadata)});
}

DatasetSpec input_from(std::string field, const Grid& grid) {
  const auto read = [copy = grid.clone()](const Box& region, std::byte* cells) {
    copy.read(region, cells).get();
  };
  return input_from(std::move(field), std::make_shared<ReadBy>(grid.size(), grid.type(), read),
                    metadata_of(grid));
}

DatasetSpec input_from(std::string field, std::span<const std::byte> cells, ElementType type,
                       Shape shape, Metadata metadata) {
  const std::int64_t width = size_of(type);
  // The tiling refuses a shape whose bytes could not be counted.
  if (Tiling(shape, shape).grid().cells() * width != std::ssize(cells)) {
    throw UsageError(fmt::format("an array of {} cells cannot be a grid of {}.",
                                 std::ssize(cells) / width, format_shape(shape)));
  }
  const auto read = [=](const Box& region, std::byte* to) {
    for (std::int64_t row = 0; row < region.rows(); ++row)
      to = std::copy_n(cells.data() + (region.offset(shape.cols) + row * shape.cols) * width,
                       region.cols() * width, to);
  };
  return spec_in_memory(std::move(field),
                        {.source = std::make_shared<ReadBy>(GridSize{shape}, type, read),
                         .metadata = std::move(metadata),
                         .array = cells});
}

DatasetSpec input_from_array(std::string field, CallerArray array, Metadata metadata) {
  if (!array.read) throw UsageError("an input's array must have a way to read it.");
  return spec_in_memory(std::move(field),
                        {.metadata = std::move(metadata),
                         .caller_array = std::make_shared<CallerArray>(std::move(array))});
}

DatasetSpec output_to_array(std::string field, ArrayFor array_for) {
  if (!array_for) throw UsageError("an output must have a way to get its array.");
  return spec_in_memory(std::move(field), {.array_for = std::move(array_for)});
}

DatasetSpec output_to(std::string field,
                      std::function<std::shared_ptr<TileSink>(std::int64_t slice)> sink_for) {
  return spec_in_memory(std::move(field), {.sink_for = std::move(sink_for)});
}

DatasetSpec output_to(std::string field, const Grid& grid) {
  if (grid.type() != ElementType::float32 && grid.type() != ElementType::float64)
    throw UsageError(fmt::format("a grid of {} cannot be an output. Use float32 or float64.",
                                 name_of(grid.type())));
  const auto write = [grid](std::int64_t plane, Shape shape, const Box& block,
                            const std::byte* cells, ElementType type) {
    const GridSize size = grid.size();
    if (shape != size.shape) {
      throw UsageError(fmt::format("an output of {} cannot go into a grid of {}.",
                                   format_shape(shape), size.text()));
    }
    std::vector<std::byte> converted(
        static_cast<std::size_t>(block.cells() * size_of(grid.type())));
    store_cells(cells, type, block.cells(), converted.data(), grid.type());
    grid.write(size.planes ? Box{plane, block.top, plane + 1, block.bottom} : block,
               converted.data())
        .get();
  };
  return spec_in_memory(
      std::move(field),
      {.sink_for =
           [write, is_volume = grid.size().planes.has_value()](std::int64_t plane) {
             return std::make_shared<WrittenBy>(std::bind_front(write, plane), is_volume);
           },
       .room = grid.size().cells()});
}

DatasetSpec output_to(std::string field, std::span<float> cells) {
  return output_to_span(std::move(field), cells);
}

DatasetSpec output_to(std::string field, std::span<double> cells) {
  return output_to_span(std::move(field), cells);
}

}  // namespace chunkrun
