#include "datasets/watched_cells.hpp"

#include <chunkrun/core/vector_widths.hpp>
#include <cmath>
#include <limits>
#include <span>

#include "datasets/forwarding_source.hpp"

namespace chunkrun {
namespace {

// The loop has no branch, so that it is vectorised.
template <class Real>
CHUNKRUN_FOR_EACH_WIDTH void look_at_reals(Oddities& oddities, const void* cells,
                                           std::int64_t count) {
  int infinities = 0;
  int nans = 0;
  for (const Real cell :
       std::span(static_cast<const Real*>(cells), static_cast<std::size_t>(count))) {
    infinities |= std::abs(cell) == std::numeric_limits<Real>::infinity() ? 1 : 0;
    nans |= std::isnan(cell) ? 1 : 0;
  }
  if (infinities != 0) oddities.has_infinity = true;
  if (nans != 0) oddities.has_nan = true;
}

void look_at_halves(Oddities& oddities, const void* cells, std::int64_t count) {
  constexpr int infinity = 0x7c00;
  int infinities = 0;
  int nans = 0;
  for (const std::uint16_t bits :
       std::span(static_cast<const std::uint16_t*>(cells), static_cast<std::size_t>(count))) {
    infinities |= (bits & 0x7fff) == infinity ? 1 : 0;
    nans |= (bits & 0x7fff) > infinity ? 1 : 0;
  }
  if (infinities != 0) oddities.has_infinity = true;
  if (nans != 0) oddities.has_nan = true;
}

class WatchedSource final : public ForwardingSource {
 public:
  WatchedSource(std::shared_ptr<TileSource> source, std::shared_ptr<Oddities> oddities,
                std::optional<ElementType> stored)
      : ForwardingSource(std::move(source)), oddities_(std::move(oddities)), stored_(stored) {}

  void read(const Box& region, void* cells) override {
    ForwardingSource::read(region, cells);
    const std::int64_t count = region.cells() * size().depth();
    oddities_->look_at(cells, type(), count);
    if (!stored_) return;
    if (type() == ElementType::float32) round_cells(static_cast<float*>(cells), count, *stored_);
    if (type() == ElementType::float64) round_cells(static_cast<double*>(cells), count, *stored_);
  }

 private:
  std::shared_ptr<Oddities> oddities_;
  std::optional<ElementType> stored_;
};

class WatchedSink final : public TileSink {
 public:
  WatchedSink(std::shared_ptr<TileSink> sink, std::shared_ptr<Oddities> oddities)
      : sink_(std::move(sink)), oddities_(std::move(oddities)) {}

  Shape begin(Shape grid, ElementType type, Shape tile) override {
    type_ = type;
    return sink_->begin(grid, type, tile);
  }

  Shape begin_volume(Shape grid, std::int64_t depth, ElementType type, Shape tile) override {
    type_ = type;
    depth_ = depth;
    return sink_->begin_volume(grid, depth, type, tile);
  }
  void write(const Box& block, const void* cells) override {
    oddities_->look_at(cells, type_, block.cells() * depth_);
    sink_->write(block, cells);
  }
  bool writes_in_parallel() const override { return sink_->writes_in_parallel(); }
  bool is_on_every_rank() const override { return sink_->is_on_every_rank(); }
  std::int64_t rows_for_one_rank() const override { return sink_->rows_for_one_rank(); }

 private:
  std::shared_ptr<TileSink> sink_;
  std::shared_ptr<Oddities> oddities_;
  ElementType type_ = ElementType::float32;
  std::int64_t depth_ = 1;
};

}  // namespace

void Oddities::look_at(const void* cells, ElementType type, std::int64_t count) {
  if (type == ElementType::float16) look_at_halves(*this, cells, count);
  if (type == ElementType::float32) look_at_reals<float>(*this, cells, count);
  if (type == ElementType::float64) look_at_reals<double>(*this, cells, count);
}

std::shared_ptr<TileSource> watched(std::shared_ptr<TileSource> source,
                                    std::shared_ptr<Oddities> oddities,
                                    std::optional<ElementType> stored) {
  return std::make_shared<WatchedSource>(std::move(source), std::move(oddities), stored);
}

std::shared_ptr<TileSink> watched(std::shared_ptr<TileSink> sink,
                                  std::shared_ptr<Oddities> oddities) {
  return std::make_shared<WatchedSink>(std::move(sink), std::move(oddities));
}

}  // namespace chunkrun
