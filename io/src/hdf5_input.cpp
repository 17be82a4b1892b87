#include <fmt/core.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/hdf5_input.hpp>

#include "cf_decoding.hpp"
#include "hdf5_open.hpp"
#include "hdf5_sources.hpp"

namespace chunkrun {
namespace {

using hdf5::check;
using hdf5::Id;

Shape shape_of(hid_t dataset) {
  const std::vector<hsize_t> sides = hdf5::sides_of(dataset);
  return {static_cast<std::int64_t>(sides[0]), static_cast<std::int64_t>(sides[1])};
}

// What a dataset's chunks mean for reading it.
struct Storage {
  Shape chunk;  // The whole grid, if it has no chunks.
  bool is_chunked = false;
  bool has_unwritten_cells = false;
  std::int64_t cached_chunks = 0;
  std::int64_t chunk_bytes = 0;
};

Storage storage_of(hid_t file, const std::string& name, std::int64_t most_cache_bytes) {
  const Id dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  const Id creation(H5Dget_create_plist(dataset.get()));
  const Shape grid = shape_of(dataset.get());
  const H5D_layout_t layout = H5Pget_layout(creation.get());
  if (layout != H5D_CHUNKED) {
    const bool is_plain = layout == H5D_CONTIGUOUS && H5Pget_external_count(creation.get()) == 0;
    return {.chunk = grid,
            .has_unwritten_cells = is_plain && H5Dget_storage_size(dataset.get()) == 0};
  }
  std::array<hsize_t, 2> sides{};
  check(H5Pget_chunk(creation.get(), 2, sides.data()));
  Storage storage{
      .chunk = {static_cast<std::int64_t>(sides[0]), static_cast<std::int64_t>(sides[1])},
      .is_chunked = true};
  const Shape counts{ceil_div(grid.rows, storage.chunk.rows),
                     ceil_div(grid.cols, storage.chunk.cols)};
  hsize_t written = 0;
  check(H5Dget_num_chunks(dataset.get(), Id(H5Dget_space(dataset.get())).get(), &written));
  storage.has_unwritten_cells = static_cast<std::int64_t>(written) / counts.cols < counts.rows;
  storage.chunk_bytes =
      storage.chunk.cells() *
      static_cast<std::int64_t>(H5Tget_size(Id(H5Dget_type(dataset.get())).get()));
  // Small chunks need keeping only until the tiles beside and below have been read. Large ones
  // serve many windows. Chunks with no filter can be read in part, and need a cache only if they
  // are tiny.
  constexpr std::int64_t largest_default_tile = 1024;
  const bool is_small = std::max(storage.chunk.rows, storage.chunk.cols) <= largest_default_tile;
  const std::int64_t rows_kept =
      is_small ? std::min(counts.rows, ceil_div(largest_default_tile, storage.chunk.rows) + 1)
               : counts.rows;
  const std::int64_t bytes = H5Pget_nfilters(creation.get()) > 0
                                 ? most_cache_bytes
                                 : std::min(most_cache_bytes, 4 * mebibyte);
  const std::int64_t fitting = bytes / std::max(storage.chunk_bytes, kibibyte);
  storage.cached_chunks = fitting / counts.cols < rows_kept ? fitting : rows_kept * counts.cols;
  return storage;
}

Id open_with_cache(hid_t file, const std::string& name, const Storage& storage) {
  const Id access(H5Pcreate(H5P_DATASET_ACCESS));
  // Chunks that share a slot of the hash table evict each other, so there are slots to spare.
  const auto slots =
      static_cast<std::size_t>(std::min<std::int64_t>(8 * storage.cached_chunks, 1 << 20) + 1);
  check(H5Pset_chunk_cache(access.get(), slots,
                           static_cast<std::size_t>(storage.cached_chunks * storage.chunk_bytes),
                           0));
  return Id(H5Dopen2(file, name.c_str(), access.get()));
}

void select(hid_t space, const Box& box) {
  const std::array start{static_cast<hsize_t>(box.top), static_cast<hsize_t>(box.left)};
  const std::array count{static_cast<hsize_t>(box.rows()), static_cast<hsize_t>(box.cols())};
  check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
}

bool is_written(hid_t dataset, const Box& chunk) {
  const std::array start{static_cast<hsize_t>(chunk.top), static_cast<hsize_t>(chunk.left)};
  try {
    hsize_t bytes = 0;
    check(H5Dget_chunk_storage_size(dataset, start.data(), &bytes));
    return bytes > 0;
  } catch (const hdf5::Failure& failure) {
    // libhdf5 1.10 reports an unwritten chunk as an error. A read will report any other.
    return std::string_view(failure.what()).find("not allocated") == std::string_view::npos;
  }
}

// The bits that unwritten cells have.
std::uint64_t fill_value(hid_t dataset, hid_t memory_type) {
  const Id creation(H5Dget_create_plist(dataset));
  H5D_fill_value_t status{};
  check(H5Pfill_value_defined(creation.get(), &status));
  std::uint64_t bits = 0;
  if (status == H5D_FILL_VALUE_USER_DEFINED)
    check(H5Pget_fill_value(creation.get(), memory_type, &bits));
  return bits;
}

}  // namespace

struct Hdf5Input::Dataset {
  Dataset(const std::filesystem::path& path, const std::string& wanted,
          std::int64_t most_cache_bytes)
      : file(hdf5::open_file(path)),
        name(hdf5::find_grid(file.get(), path, wanted)),
        label(quote(path.string() + ":" + name)),
        storage(storage_of(file.get(), name, most_cache_bytes)),
        id(open_with_cache(file.get(), name, storage)),
        files(hdf5::files_behind(id.get(), path, label)),
        shape(shape_of(id.get())),
        type(*hdf5::element_type_of(Id(H5Dget_type(id.get())).get())),
        decoding(id.get(), type) {}

  // Calls `visit` with each part of `region` that lies in a written chunk, until it returns false.
  // libhdf5 calls an unwritten chunk written once it has cached it, so those are never read.
  template <class Visit>
  bool visit_written_parts(const Box& region, Visit visit) const {
    if (!storage.has_unwritten_cells) return visit(region);
    if (!storage.is_chunked) return true;
    const Shape chunk = storage.chunk;
    for (std::int64_t row = round_down(region.top, chunk.rows); row < region.bottom;
         row += chunk.rows) {
      for (std::int64_t col = round_down(region.left, chunk.cols); col < region.right;
           col += chunk.cols) {
        const Box whole{row, col, row + chunk.rows, col + chunk.cols};
        if (is_written(id.get(), whole) && !visit(whole.clipped(region))) return false;
      }
    }
    return true;
  }

  bool is_unwritten(const Box& region) const {
    if (!storage.has_unwritten_cells) return false;
    const hdf5::Lock lock;
    return visit_written_parts(region, [](const Box& /*part*/) { return false; });
  }

  void read(const Box& region, void* cells) const {
    const hdf5::Lock lock;
    try {
      const Id memory_type = hdf5::memory_type(type);
      const Id in_memory = hdf5::make_space(region.shape());
      const Id in_file(H5Dget_space(id.get()));
      if (storage.has_unwritten_cells) {
        const std::uint64_t fill = fill_value(id.get(), memory_type.get());
        check(H5Dfill(&fill, memory_type.get(), cells, memory_type.get(), in_memory.get()));
      }
      visit_written_parts(region, [&](const Box& part) {
        select(in_memory.get(), part.relative_to(region));
        select(in_file.get(), part);
        return check(H5Dread(id.get(), memory_type.get(), in_memory.get(), in_file.get(),
                             H5P_DEFAULT, cells)) >= 0;
      });
    } catch (const hdf5::Failure& failure) {
      throw IoError(fmt::format(
          "cannot read rows {} to {}, columns {} to {} of {}: {}. The file may be damaged.",
          region.top, region.bottom - 1, region.left, region.right - 1, label, failure.what()));
    }
  }

  Id file;
  std::string name;
  std::string label;
  Storage storage;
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
  bool is_uniform(const Box& region) const override { return dataset_->is_unwritten(region); }

  void read(const Box& region, void* cells) override {
    if (type_ == dataset_->type && !dataset_->decoding.changes_values())
      return dataset_->read(region, cells);
    stored_.resize(static_cast<std::size_t>(region.cells() * size_of(dataset_->type)));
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

Hdf5Input::Hdf5Input(const std::filesystem::path& file, const std::string& dataset,
                     std::int64_t most_cache_bytes) {
  const hdf5::Lock lock;
  try {
    dataset_ = std::make_shared<const Dataset>(file, dataset, most_cache_bytes);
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

std::int64_t Hdf5Input::cache_bytes() const {
  return dataset_->storage.cached_chunks * dataset_->storage.chunk_bytes;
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
