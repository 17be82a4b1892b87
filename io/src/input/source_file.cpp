#include "input/source_file.hpp"

#include <chunkrun/core/text.hpp>
#include <cstring>

namespace chunkrun {
namespace {

class SourceReader final : public CellReader {
 public:
  explicit SourceReader(std::shared_ptr<TileSource> source) : source_(std::move(source)) {}

  void read(const Selection& selection, std::byte* cells) override {
    const AxisRange& rows = selection[0];
    const AxisRange& cols = selection[1];
    if (rows.step == 1 && cols.step == 1) return source_->read(span_of(rows, cols), cells);
    // Each read may be a slow round trip, so it spans many cells and takes those between them too.
    constexpr std::int64_t most_cells = std::int64_t{1} << 20;
    const std::int64_t across = std::min(cols.count, ceil_div(most_cells, cols.step));
    const std::int64_t down =
        std::max<std::int64_t>(1, most_cells / across / cols.step / rows.step);
    for (std::int64_t row = 0; row < rows.count; row += down) {
      for (std::int64_t col = 0; col < cols.count; col += across) {
        read_spaced(part_of(rows, row, std::min(down, rows.count - row)),
                    part_of(cols, col, std::min(across, cols.count - col)),
                    cells + (row * cols.count + col) * size_of(source_->type()), cols.count);
      }
    }
  }

 private:
  static Box span_of(const AxisRange& rows, const AxisRange& cols) {
    return {rows.start, cols.start, rows.at(rows.count - 1) + 1, cols.at(cols.count - 1) + 1};
  }

  void read_spaced(const AxisRange& rows, const AxisRange& cols, std::byte* cells,
                   std::int64_t pitch) const {
    const std::int64_t width = size_of(source_->type());
    const Box span = span_of(rows, cols);
    std::vector<std::byte> all(static_cast<std::size_t>(span.cells() * width));
    source_->read(span, all.data());
    for (std::int64_t row = 0; row < rows.count; ++row) {
      for (std::int64_t col = 0; col < cols.count; ++col) {
        std::memcpy(cells + (row * pitch + col) * width,
                    all.data() + (row * rows.step * span.cols() + col * cols.step) * width,
                    static_cast<std::size_t>(width));
      }
    }
  }

  std::shared_ptr<TileSource> source_;
};

class SourceVariable final : public Variable {
 public:
  explicit SourceVariable(const NamedSource& named) : source_(named.source) {
    path = named.dataset;
    label = quote(named.origin + named.dataset);
    sides = {source_->shape().rows, source_->shape().cols};
    type = source_->type();
  }

  Attributes attributes() const override { return {}; }
  std::vector<std::string> dimension_paths() const override { return std::vector<std::string>(2); }
  std::vector<std::filesystem::path> files() const override { return {}; }
  std::unique_ptr<CellReader> open_reader(const Selection& /*wanted*/,
                                          std::int64_t /*most_cache_bytes*/) const override {
    return std::make_unique<SourceReader>(source_);
  }

 private:
  std::shared_ptr<TileSource> source_;
};

class SourceFile final : public InputFile {
 public:
  explicit SourceFile(NamedSource named) : InputFile(named.origin), named_(std::move(named)) {}

  std::string format() const override { return "memory"; }
  Attributes attributes() const override { return named_.file_attributes; }
  std::vector<std::string> variable_paths() const override { return {named_.dataset}; }
  std::shared_ptr<const Variable> open(const std::string& path) const override {
    return path == named_.dataset ? std::make_shared<SourceVariable>(named_) : nullptr;
  }

 private:
  NamedSource named_;
};

}  // namespace

std::shared_ptr<const InputFile> file_of(NamedSource source) {
  return std::make_shared<SourceFile>(std::move(source));
}

}  // namespace chunkrun
