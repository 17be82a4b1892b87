#include <chunkrun/core/error.hpp>
#include <chunkrun/io/preview.hpp>

#include "picture/figure.hpp"

namespace chunkrun {

Preview::Preview(const std::filesystem::path& file, IfExists if_exists, PreviewOptions options)
    : file_(file, if_exists), options_(std::move(options)) {
  check_picture(options_);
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
  draw_figure(layout, *means_, scale, options_).save_png(file_);
  return facts_.emplace(PictureFacts{layout.size, layout.area, scale.low(), scale.high()});
}

PictureFacts Preview::commit() {
  const PictureFacts facts = finish();
  file_.commit();
  return facts;
}

}  // namespace chunkrun
