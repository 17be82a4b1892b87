#include <fmt/core.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/hdf5_input.hpp>
#include <cstring>

#include "cf_decoding.hpp"
#include "hdf5_open.hpp"

namespace chunkrun {
namespace {

using hdf5::check;
using hdf5::Id;

Shape shape_of(hid_t dataset) {
  const std::vector<hsize_t> sides = hdf5::sides_of(dataset);
  return {static_cast<std::int64_t>(sides[0]), static_cast<std::int64_t>(sides[1])};
}

// Tiles are read a row of them at a time. A cache of the chunks that such a row touches has each
// chunk decoded once, whatever its shape. The cache's size is set when a dataset is opened.
Id open_with_chunk_cache(hid_t file, const std::string& name) {
  Id dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  const Id creation(H5Dget_create_plist(dataset.get()));
  if (H5Pget_layout(creation.get()) != H5D_CHUNKED) return dataset;
  std::array<hsize_t, 2> sides{};
  check(H5Pget_chunk(creation.get(), 2, sides.data()));
  const Shape chunk{static_cast<std::int64_t>(sides[0]), static_cast<std::int64_t>(sides[1])};
  const auto chunk_bytes =
      chunk.cells() * static_cast<std::int64_t>(H5Tget_size(Id(H5Dget_type(dataset.get())).get()));
  constexpr std::int64_t tallest_default_tile = 1024;
  const std::int64_t chunks =
      std::clamp<std::int64_t>(2 * gibibyte / chunk_bytes, 1,
                               (ceil_div(tallest_default_tile, chunk.rows) + 1) *
                                   ceil_div(shape_of(dataset.get()).cols, chunk.cols));
  const Id access(H5Pcreate(H5P_DATASET_ACCESS));
  // Chunks that share a slot of the hash table evict each other, so there are slots to spare.
  const auto slots = static_cast<std::size_t>(std::min<std::int64_t>(8 * chunks, 1 << 20) + 1);
  check(H5Pset_chunk_cache(access.get(), slots, static_cast<std::size_t>(chunks * chunk_bytes), 0));
  dataset.close();
  return Id(H5Dopen2(file, name.c_str(), access.get()));
}

}  // namespace

struct Hdf5Input::Dataset {
  Dataset(const std::filesystem::path& path, const std::string& wanted)
      : file(hdf5::open_file(path)),
        name(hdf5::find_grid(file.get(), path, wanted)),
        label(quote(path.string() + ":" + name)),
        id(open_with_chunk_cache(file.get(), name)),
        files(hdf5::files_behind(id.get(), path, label)),
        shape(shape_of(id.get())),
        type(*hdf5::element_type_of(Id(H5Dget_type(id.get())).get())),
        decoding(id.get(), type) {}

  void read(const Box& region, void* cells) const {
    const hdf5::Lock lock;
    try {
      const Id in_file(H5Dget_space(id.get()));
      const std::array start{static_cast<hsize_t>(region.top), static_cast<hsize_t>(region.left)};
      const std::array count{static_cast<hsize_t>(region.rows()),
                             static_cast<hsize_t>(region.cols())};
      check(H5Sselect_hyperslab(in_file.get(), H5S_SELECT_SET, start.data(), nullptr, count.data(),
                                nullptr));
      check(H5Dread(id.get(), hdf5::memory_type(type).get(), hdf5::make_space(region.shape()).get(),
                    in_file.get(), H5P_DEFAULT, cells));
    } catch (const hdf5::Failure& failure) {
      throw IoError(fmt::format(
          "cannot read rows {} to {}, columns {} to {} of {}: {}. The file may be damaged.",
          region.top, region.bottom - 1, region.left, region.right - 1, label, failure.what()));
    }
  }

  Id file;
  std::string name;
  std::string label;
  Id id;
  std::vector<std::filesystem::path> files;
  Shape shape;
  ElementType type;
  CfDecoding decoding;
};

class Hdf5Input::Source final : public TileSource {
 public:
  Source(std::shared_ptr<const Dataset> dataset, ElementType type)
      : dataset_(std::move(dataset)), type_(type) {}

  Shape shape() const override { return dataset_->shape; }
  ElementType type() const override { return type_; }

  void read(const Box& region, void* cells) override {
    // libhdf5 leaves unwritten chunks alone if their fill time is "never".
    const auto clear = [&](void* bytes, ElementType of) {
      std::memset(bytes, 0, static_cast<std::size_t>(region.cells() * size_of(of)));
    };
    if (type_ == dataset_->type && !dataset_->decoding.changes_values()) {
      clear(cells, type_);
      return dataset_->read(region, cells);
    }
    stored_.resize(static_cast<std::size_t>(region.cells() * size_of(dataset_->type)));
    clear(stored_.data(), dataset_->type);
    dataset_->read(region, stored_.data());
    if (type_ == ElementType::float32) {
      dataset_->decoding.decode(stored_.data(), region.cells(), static_cast<float*>(cells));
    } else {
      dataset_->decoding.decode(stored_.data(), region.cells(), static_cast<double*>(cells));
    }
  }

 private:
  std::shared_ptr<const Dataset> dataset_;
  ElementType type_;
  std::vector<std::byte> stored_;
};

Hdf5Input::Hdf5Input(const std::filesystem::path& file, const std::string& dataset) {
  const hdf5::Lock lock;
  try {
    dataset_ = std::make_shared<const Dataset>(file, dataset);
  } catch (const hdf5::Failure& failure) {
    throw UsageError(fmt::format("cannot read {}: {}. The file may be damaged.",
                                 quote(file.string()), failure.what()));
  }
}

const std::string& Hdf5Input::dataset() const {
  return dataset_->name;
}

const std::vector<std::filesystem::path>& Hdf5Input::files() const {
  return dataset_->files;
}

Shape Hdf5Input::shape() const {
  return dataset_->shape;
}

ElementType Hdf5Input::stored_type() const {
  return dataset_->type;
}

bool Hdf5Input::is_encoded() const {
  return dataset_->decoding.changes_values();
}

std::shared_ptr<TileSource> Hdf5Input::source(ElementType type) const {
  if (type != ElementType::float32 && type != ElementType::float64 &&
      (type != stored_type() || is_encoded())) {
    throw UsageError(fmt::format("{} cannot be read as {}. Use float32 or float64.",
                                 dataset_->label, name_of(type)));
  }
  return std::make_shared<Source>(dataset_, type);
}

}  // namespace chunkrun
