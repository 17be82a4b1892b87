#include <chunkrun/core/computed_source.hpp>
#include <vector>

namespace chunkrun {
namespace {

class ComputedSource final : public TileSource {
 public:
  ComputedSource(Shape shape, ElementType type, RowFormula formula)
      : shape_(shape), type_(type), formula_(std::move(formula)) {}

  Shape shape() const override { return shape_; }
  ElementType type() const override { return type_; }
  bool reads_in_parallel() const override { return true; }

  void read(const Box& region, void* cells) override {
    if (type_ == ElementType::float32) return fill(region, static_cast<float*>(cells));
    fill(region, static_cast<double*>(cells));
  }

 private:
  template <class Real>
  void fill(const Box& region, Real* cells) const {
    std::vector<double> values(static_cast<std::size_t>(region.cols()));
    for (std::int64_t row = region.top; row < region.bottom; ++row) {
      formula_(row, region.left, values);
      for (const double value : values) *cells++ = static_cast<Real>(value);
    }
  }

  Shape shape_;
  ElementType type_;
  RowFormula formula_;
};

}  // namespace

std::shared_ptr<TileSource> computed_source(Shape shape, ElementType type, RowFormula formula) {
  return std::make_shared<ComputedSource>(shape, type, std::move(formula));
}

}  // namespace chunkrun
