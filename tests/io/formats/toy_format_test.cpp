#include <chunkrun/io/input_dataset.hpp>
#include <chunkrun/io/output_file.hpp>
#include <cmath>
#include <cstring>
#include <mutex>

#include "chunks/chunk_readers.hpp"
#include "dataset/output_target.hpp"
#include "support/catch.hpp"
#include "support/reference.hpp"

// A format whose "file" is a map of compressed chunks. It implements the seams and nothing else.
namespace chunkrun::test::io_toy_format {
namespace {

struct ToyArray {
  ArrayLayout layout;
  std::map<Sides, std::vector<std::byte>> chunks;
  Attributes attributes;
};

using Toy = std::map<std::string, std::shared_ptr<ToyArray>>;

class ToyArrayTarget final : public ArrayTarget {
 public:
  ToyArrayTarget(Toy& draft, const ArrayLayout& layout)
      : draft_(draft), array_(draft[layout.path] = std::make_shared<ToyArray>(ToyArray{layout})) {}

  void resize(const Sides& sides) override { array_->layout.sides = sides; }
  void put_chunk(const Sides& origin, std::span<const std::byte> bytes) override {
    const std::lock_guard lock(mutex_);
    array_->chunks[origin].assign(bytes.begin(), bytes.end());
  }
  void get_chunk(const Sides& origin, std::vector<std::byte>& bytes) override {
    const std::lock_guard lock(mutex_);
    bytes = array_->chunks.at(origin);
  }
  std::unique_ptr<ArrayTarget> replace(const ArrayLayout& layout) override {
    return std::make_unique<ToyArrayTarget>(draft_, layout);
  }
  void close() override {}

 private:
  Toy& draft_;
  std::shared_ptr<ToyArray> array_;
  std::mutex mutex_;
};

class ToyTarget final : public OutputTarget {
 public:
  explicit ToyTarget(Toy& committed) : committed_(committed) {}

  const std::filesystem::path& path() const override { return path_; }
  const std::filesystem::path& draft_path() const override { return path_; }
  void check(const std::string& /*path*/, const OutputOptions& /*options*/) override {}
  std::unique_ptr<ArrayTarget> create(const ArrayLayout& layout) override {
    return std::make_unique<ToyArrayTarget>(draft_, layout);
  }
  void finish(const OutputNames& names, const Attributes& /*file_attributes*/) override {
    for (const OutputNames::OfDataset& dataset : names.datasets)
      draft_.at(dataset.path)->attributes = dataset.attributes;
  }
  void commit() override { committed_ = draft_; }

 private:
  Toy& committed_;
  Toy draft_;
  std::filesystem::path path_ = "toy";
};

class ToyChunks final : public ChunkStore {
 public:
  explicit ToyChunks(const ToyArray& array) : array_(array) {
    type = array.layout.type;
    sides = array.layout.sides;
    chunk = array.layout.chunk;
    fill = array.layout.background;
  }

  bool is_written(const Sides& origin) const override { return array_.chunks.contains(origin); }
  void load(const Sides& origin, ByteBuffer& spare, DecodedChunk& result) const override {
    const std::vector<std::byte>& stored = array_.chunks.at(origin);
    spare.resize(stored.size());
    std::memcpy(spare.data(), stored.data(), stored.size());
    const auto width = static_cast<unsigned>(size_of(type));
    decode_chunk({{FilterKind::shuffle, "shuffle", {width}}, {FilterKind::zstd, "zstd"}}, 0, width,
                 product_of(chunk) * width, spare, result);
  }

 private:
  const ToyArray& array_;
};

class ToyVariable final : public Variable {
 public:
  explicit ToyVariable(const ToyArray& array) : array_(array) {
    label = path = array.layout.path;
    sides = array.layout.sides;
    chunk = array.layout.chunk;
    type = array.layout.type;
  }

  Attributes attributes() const override { return array_.attributes; }
  std::vector<std::string> dimension_paths() const override {
    return std::vector<std::string>(sides.size());
  }
  std::vector<std::filesystem::path> files() const override { return {}; }
  std::unique_ptr<CellReader> open_reader(const Selection& wanted,
                                          std::int64_t most_cache_bytes) const override {
    return cached_chunk_reader(std::make_unique<ToyChunks>(array_), wanted, most_cache_bytes);
  }

 private:
  const ToyArray& array_;
};

class ToyFile final : public InputFile {
 public:
  explicit ToyFile(Toy toy) : InputFile("toy"), toy_(std::move(toy)) {}

  std::string format() const override { return "toy"; }
  Attributes attributes() const override { return {}; }
  std::vector<std::string> variable_paths() const override {
    std::vector<std::string> paths;
    for (const auto& entry : toy_) paths.push_back(entry.first);
    return paths;
  }
  std::shared_ptr<const Variable> open(const std::string& name) const override {
    return toy_.contains(name) ? std::make_shared<ToyVariable>(*toy_.at(name)) : nullptr;
  }

 private:
  Toy toy_;
};

}  // namespace

TEST_CASE("a new format gets conversion, missing cells, sparse chunks and slices from the seams",
          "[io]") {
  Array start = Array::filled({600, 300}, 0);
  for (std::int64_t col = 0; col < 300; ++col) start.at(col % 200, col) = static_cast<double>(col);
  start.at(7, 9) = NAN;
  // This is the first choice for a fill value, so a chunk has to be read back and changed.
  start.at(599, 299) = -32768;
  const Compression zstd = Compression::parse("zstd");
  ChunkManager manager(on_test_device({.tile = Shape{256, 256}}));

  Toy first;
  OutputFile output(std::make_unique<ToyTarget>(first));
  const auto dataset =
      output.add("z", {ElementType::int16, zstd, {.attributes = {{"units", "m"}}}});
  manager.attach(source_of(start)).write_to(dataset->slice()).get();
  CHECK(first.empty());
  output.commit();
  CHECK(first.at("/z")->chunks.size() == 3);

  const auto file = std::make_shared<ToyFile>(first);
  const InputDataset input(file, "");
  CHECK(text_in(input.metadata().attributes, "units") == "m");
  CHECK(difference(read_all(*input.source(ElementType::float32)), start) == "");
  const InputDataset flipped(file, "/z", {.slice = Slice::parse("[::-1,1::2]")});
  CHECK(read_all(*flipped.source(ElementType::float32)).at(0, 149) == -32768);

  Toy second;
  OutputFile stepped(std::make_unique<ToyTarget>(second));
  const Grid u = manager.attach(input.source(ElementType::float32));
  const Stencil heat = Stencil::load("heat");
  simulate(manager, heat, {{"u", u}},
           {.steps = 2, .outputs = {{u, stepped.add("u", {.compression = zstd})->slice()}}})
      .get();
  stepped.commit();
  CHECK(difference(read_all(*InputDataset(std::make_shared<ToyFile>(second), "/u")
                                 .source(ElementType::float32)),
                   interpret(heat, {{"u", start}}, 2).at("u")) == "");
}

}  // namespace chunkrun::test::io_toy_format
