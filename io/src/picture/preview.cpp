#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/preview.hpp>
#include <cmath>

#include "picture/figure.hpp"

namespace chunkrun {
namespace {

void check_side(std::int64_t side) {
  if (side >= least_picture_side && side <= most_picture_side) return;
  throw UsageError(fmt::format("a picture's sides must be from {} to {} pixels, not {}.",
                               least_picture_side, most_picture_side, side));
}

void check_range(ColourLimit low, ColourLimit high) {
  for (const ColourLimit& limit : {low, high}) {
    if (!std::isfinite(limit.value)) throw UsageError("a picture's range must be finite.");
    if (limit.is_percentile && (limit.value < 0 || limit.value > 100))
      throw UsageError("a percentile in a picture's range must be from 0% to 100%.");
  }
  if (low.is_percentile == high.is_percentile && low.value >= high.value)
    throw UsageError("a picture's range must go from a lower value to a higher one.");
}

}  // namespace

Preview::Preview(const std::filesystem::path& file, IfExists if_exists, PreviewOptions options)
    : file_(file, if_exists), options_(std::move(options)) {
  check_side(options_.size ? options_.size->rows : options_.longest_side);
  check_side(options_.size ? options_.size->cols : options_.longest_side);
  if (options_.range) check_range(options_.range->first, options_.range->second);
}

Preview::~Preview() = default;

std::int64_t Preview::bytes_for(Shape grid) const {
  const Layout layout = lay_out(grid, options_);
  // Percentiles need a copy of the means.
  return PixelMeans::size_for(grid, layout.area.shape()).cells() *
             (PixelMeans::bytes_per_pixel() + size_of(ElementType::float64)) +
         layout.size.cells() * std::ssize(Colour{});
}

Shape Preview::begin(Shape grid, ElementType type, Shape tile) {
  type_ = type;
  means_ = std::make_unique<PixelMeans>(grid, lay_out(grid, options_).area.shape(),
                                        options_.colormap == Colormap::cyclic);
  return tile;
}

void Preview::write(const Box& block, const void* cells) {
  means_->add(block, cells, type_);
}

void Preview::write_uniform(const Box& block, double value) {
  means_->add_uniform(block, value);
}

PictureFacts Preview::finish() {
  if (facts_) return *facts_;
  if (!means_) throw IoError("a preview cannot be committed before it has been given a grid.");
  const Layout layout = lay_out(means_->grid(), options_);
  const ColourScale scale(*means_, options_);
  const std::optional<std::string> failure =
      draw_figure(layout, *means_, scale, options_).save_png(file_.draft());
  if (failure)
    throw IoError(fmt::format("cannot write {}: {}.", quote(file_.target().string()), *failure));
  return facts_.emplace(PictureFacts{layout.size, layout.area, scale.low(), scale.high()});
}

PictureFacts Preview::commit() {
  const PictureFacts facts = finish();
  file_.commit();
  return facts;
}

}  // namespace chunkrun
