#include "input/source_file.hpp"

#include <chunkrun/core/text.hpp>
#include <cstring>
#include <mutex>
#include <utility>

#include "arrays/array_reader.hpp"
#include "chunks/chunk_walk.hpp"
#include "dataset/output_names.hpp"

namespace chunkrun {
namespace {

class SourceReader final : public CellReader {
 public:
  explicit SourceReader(std::shared_ptr<TileSource> source) : source_(std::move(source)) {}

  void read(const Selection& selection, std::byte* cells) override {
    std::unique_lock lock(mutex_, std::defer_lock);
    if (!source_->reads_in_parallel()) lock.lock();
    if (selection.size() == 3) return read_volume(selection, cells);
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

  bool is_unwritten(const Selection& selection) const override {
    return source_->is_uniform(span_of(selection[0], selection[1]));
  }

 private:
  static Box span_of(const AxisRange& rows, const AxisRange& cols) {
    return {rows.start, cols.start, rows.at(rows.count - 1) + 1, cols.at(cols.count - 1) + 1};
  }

  // A volume is read in whole lines, some of one plane's at a time.
  void read_volume(const Selection& selection, std::byte* cells) const {
    const AxisRange& rows = selection[1];
    const AxisRange& cols = selection[2];
    const std::int64_t width = size_of(source_->type());
    const std::int64_t depth = source_->size().depth();
    const std::int64_t down =
        std::max<std::int64_t>(1, (std::int64_t{1} << 20) / depth / rows.step);
    std::vector<std::byte> all;
    for (std::int64_t plane = 0; plane < selection[0].count; ++plane) {
      for (std::int64_t row = 0; row < rows.count; row += down) {
        const AxisRange part = part_of(rows, row, std::min(down, rows.count - row));
        const Box lines = span_of(part_of(selection[0], plane, 1), part);
        all.resize(static_cast<std::size_t>(lines.cells() * depth * width));
        source_->read(lines, all.data());
        const std::array<CopyAxis, 2> axes{
            {{part.count, part.step * depth, cols.count}, {cols.count, cols.step}}};
        copy_cells(axes, width, all.data() + cols.start * width, cells);
        cells += part.count * cols.count * width;
      }
    }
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
  std::mutex mutex_;
};

class CompanionReader final : public CellReader {
 public:
  CompanionReader(Companion companion, Sides sides)
      : companion_(std::move(companion)), sides_(std::move(sides)) {}

  void read(const Selection& selection, std::byte* cells) override {
    if (selection.empty()) return companion_.read(0, 1, cells);
    Selection within = selection;
    within[0].start = 0;
    Sides sides = sides_;
    sides[0] = within[0].at(within[0].count - 1) + 1;
    const std::int64_t width = size_of(companion_.type);
    std::vector<std::byte> all(static_cast<std::size_t>(product_of(sides) * width));
    companion_.read(selection[0].start, sides[0], all.data());
    ChunkWalk as_one_chunk(within, sides);
    const ChunkPart& part = *as_one_chunk.next();
    copy_cells(part.axes, width, all.data() + part.from * width, cells);
  }

 private:
  Companion companion_;
  Sides sides_;
};

// The source itself, or one of its companions.
class MemoryVariable final : public Variable {
 public:
  MemoryVariable(const std::string& origin, const std::string& name, Companion described,
                 std::weak_ptr<TileSource> source = {}, std::weak_ptr<const CallerArray> array = {})
      : described_(std::move(described)), source_(std::move(source)), array_(std::move(array)) {
    path = name;
    label = quote(origin + name);
    for (const Dimension& dimension : described_.dimensions) sides.push_back(dimension.size);
    is_text = described_.texts.has_value();
    if (!is_text) type = described_.type;
    if (const auto held = array_.lock()) {
      chunk = held->chunk;
      files_ = held->files;
    }
  }

  Attributes attributes() const override { return described_.attributes; }
  std::vector<std::string> texts() const override { return described_.texts.value(); }
  std::vector<std::filesystem::path> files() const override { return files_; }

  std::vector<std::string> dimension_paths() const override {
    std::vector<std::string> paths;
    for (const Dimension& dimension : described_.dimensions)
      paths.push_back(dimension.name.empty() ? "" : "/" + dimension.name);
    return paths;
  }

  std::unique_ptr<CellReader> open_reader(const Selection& wanted,
                                          std::int64_t most_cache_bytes) const override {
    if (auto array = array_.lock()) return reader_of(std::move(array), wanted, most_cache_bytes);
    if (auto source = source_.lock()) return std::make_unique<SourceReader>(std::move(source));
    return std::make_unique<CompanionReader>(described_, sides);
  }

 private:
  Companion described_;
  std::weak_ptr<TileSource> source_;
  std::weak_ptr<const CallerArray> array_;
  std::vector<std::filesystem::path> files_;
};

class SourceFile final : public InputFile {
 public:
  explicit SourceFile(NamedSource named)
      : InputFile(named.origin),
        named_(std::move(named)),
        type_(named_.array ? named_.array->type : named_.source->type()) {
    const Sides sides = named_.array ? named_.array->sides : named_.source->size().sides();
    if (named_.array) check_chunk(*named_.array, quote(named_.origin + named_.dataset));
    source_ = std::exchange(named_.source, nullptr);
    array_ = std::exchange(named_.array, nullptr);
    check_metadata(named_.metadata, sides, std::nullopt, named_.dataset);
    std::vector<Dimension>& dimensions = named_.metadata.dimensions;
    dimensions.resize(sides.size());
    for (std::size_t axis = 0; axis < sides.size(); ++axis) dimensions[axis].size = sides[axis];
  }

  std::string format() const override { return "memory"; }
  Attributes attributes() const override { return named_.metadata.file_attributes; }

  std::vector<std::string> variable_paths() const override {
    std::vector<std::string> paths{named_.dataset};
    for (const Companion& companion : named_.metadata.companions)
      paths.push_back("/" + companion.name);
    return paths;
  }

  std::shared_ptr<const Variable> open(const std::string& path) const override {
    const Metadata& metadata = named_.metadata;
    if (path == named_.dataset) {
      return std::make_shared<MemoryVariable>(
          named_.origin, path, Companion{"", metadata.dimensions, type_, metadata.attributes},
          source_, array_);
    }
    for (const Companion& companion : metadata.companions) {
      if (path == "/" + companion.name)
        return std::make_shared<MemoryVariable>(named_.origin, path, companion);
    }
    return nullptr;
  }

 private:
  NamedSource named_;
  ElementType type_;
  std::weak_ptr<TileSource> source_;
  std::weak_ptr<const CallerArray> array_;
};

}  // namespace

std::shared_ptr<const InputFile> file_of(NamedSource source) {
  return std::make_shared<SourceFile>(std::move(source));
}

}  // namespace chunkrun
