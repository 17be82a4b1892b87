#include "output/series_array.hpp"

namespace chunkrun {
namespace {

Sides without_last(Sides sides) {
  sides.pop_back();
  return sides;
}

ArrayLayout without_last(ArrayLayout layout) {
  layout.sides.pop_back();
  layout.chunk.pop_back();
  return layout;
}

class SeriesArray final : public ArrayTarget {
 public:
  explicit SeriesArray(std::unique_ptr<ArrayTarget> stored) : stored_(std::move(stored)) {}

  void resize(const Sides& sides) override { stored_->resize(without_last(sides)); }
  void put_chunk(const Sides& origin, std::span<const std::byte> bytes) override {
    stored_->put_chunk(without_last(origin), bytes);
  }
  void get_chunk(const Sides& origin, std::vector<std::byte>& bytes) override {
    stored_->get_chunk(without_last(origin), bytes);
  }
  std::unique_ptr<ArrayTarget> replace(const ArrayLayout& layout) override {
    return std::make_unique<SeriesArray>(stored_->replace(without_last(layout)));
  }
  void close() override { stored_->close(); }

 private:
  std::unique_ptr<ArrayTarget> stored_;
};

}  // namespace

std::unique_ptr<ArrayTarget> create_series_array(OutputTarget& target, const ArrayLayout& layout) {
  return std::make_unique<SeriesArray>(target.create(without_last(layout)));
}

}  // namespace chunkrun
