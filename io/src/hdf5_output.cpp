#include <fmt/core.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/tiling.hpp>
#include <chunkrun/io/hdf5_output.hpp>
#include <cstring>
#include <list>
#include <optional>

#include "hdf5_api.hpp"

namespace chunkrun {
namespace {

using hdf5::check;
using hdf5::Id;

// Default tiles are powers of two as well, so a chunk is whole as soon as its tile is.
Shape chunk_for(Shape grid, Shape tile) {
  return tile_of_area(grid, std::clamp<std::int64_t>(tile.cells(), 1 << 14, 1 << 16));
}

// Whether `size` bytes repeat their first `period`.
bool repeats(const void* bytes, std::int64_t size, std::int64_t period) {
  return std::memcmp(bytes, static_cast<const std::byte*>(bytes) + period,
                     static_cast<std::size_t>(size - period)) == 0;
}

// With one slash before each part and none at the end, so that equal paths are equal strings.
std::string normal_path(std::string_view dataset) {
  std::string path;
  for (std::size_t start = 0; start < dataset.size();) {
    const std::size_t end = std::min(dataset.find('/', start), dataset.size());
    const std::string_view part = dataset.substr(start, end - start);
    if (!part.empty() && part != ".") path += fmt::format("/{}", part);
    start = end + 1;
  }
  return path;
}

// NetCDF's library can append only to files that track the order in which things were made.
Id ordered_creation_list(hid_t list_class) {
  Id list(H5Pcreate(list_class));
  constexpr unsigned order = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
  check(H5Pset_attr_creation_order(list.get(), order));
  if (list_class != H5P_DATASET_CREATE) check(H5Pset_link_creation_order(list.get(), order));
  return list;
}

}  // namespace

// The draft and its datasets. Every member function holds the HDF5 lock, which guards it too.
class Hdf5Output::File {
 public:
  struct Dataset {
    std::string path;
    Id id;
    Shape grid;
    Shape chunk;
    ElementType type = ElementType::float32;
    std::uint64_t fill = 0;
    std::int64_t cells_missing = 1;
  };

  File(const std::filesystem::path& path, IfExists if_exists) : atomic_(path, if_exists) {}

  const std::filesystem::path& target() const { return atomic_.target(); }

  Dataset& declare(const std::string& wanted) {
    const hdf5::Lock lock;
    const std::string path = normal_path(wanted);
    if (path.empty())
      throw UsageError(
          fmt::format("{} is not a name for a dataset. Write it like /result.", quote(wanted)));
    for (const Dataset& other : datasets_) {
      if (!(path + "/").starts_with(other.path + "/") && !other.path.starts_with(path + "/"))
        continue;
      throw UsageError(
          fmt::format("{} cannot hold both {} and {}. Give the outputs different datasets.",
                      quote(atomic_.target().string()), quote(other.path), quote(path)));
    }
    return datasets_.emplace_back(Dataset{path});
  }

  /// `chunk` is whole even where `block` is ragged. `uniform` has its cells' bits if they are
  /// equal.
  void write(Dataset& dataset, const Box& block, const void* chunk,
             std::optional<std::uint64_t> uniform) {
    guarded([&] {
      if (!dataset.id) {
        // Chunks of the fill value are left out, so a sparse grid's output is sparse too.
        dataset.fill = uniform.value_or(0);
        create(dataset);
      }
      dataset.cells_missing -= block.cells();
      if (uniform == dataset.fill) return;
      const std::array start{static_cast<hsize_t>(block.top), static_cast<hsize_t>(block.left)};
      check(H5Dwrite_chunk(dataset.id.get(), H5P_DEFAULT, 0, start.data(),
                           static_cast<std::size_t>(dataset.chunk.cells() * size_of(dataset.type)),
                           chunk));
    });
  }

  void finish() {
    guarded([&] {
      if (is_finished_) return;
      for (Dataset& dataset : datasets_) {
        if (dataset.cells_missing != 0)
          throw hdf5::Failure(fmt::format("{} is incomplete", quote(dataset.path)));
        dataset.id.close();
      }
      if (!id_) create_file();
      id_.close();
      is_finished_ = true;
    });
  }

  void commit() {
    finish();
    atomic_.commit();
  }

 private:
  // After one failure the draft cannot be trusted, so every later call fails too.
  template <class Work>
  void guarded(Work work) {
    const hdf5::Lock lock;
    try {
      if (failure_.empty()) return work();
    } catch (const hdf5::Failure& failure) {
      failure_ = failure.what();
    }
    throw IoError(fmt::format("cannot write {}: {}.", quote(atomic_.target().string()), failure_));
  }

  void create(Dataset& dataset) {
    if (!id_) create_file();
    const Id links(H5Pcreate(H5P_LINK_CREATE));
    check(H5Pset_create_intermediate_group(links.get(), 1));
    check(H5Pset_char_encoding(links.get(), H5T_CSET_UTF8));
    const Id type = hdf5::memory_type(dataset.type);
    const Id creation = ordered_creation_list(H5P_DATASET_CREATE);
    const std::array chunk{static_cast<hsize_t>(dataset.chunk.rows),
                           static_cast<hsize_t>(dataset.chunk.cols)};
    check(H5Pset_chunk(creation.get(), 2, chunk.data()));
    check(H5Pset_fill_value(creation.get(), type.get(), &dataset.fill));
    dataset.id = Id(H5Dcreate2(id_.get(), dataset.path.c_str(), type.get(),
                               hdf5::make_space(dataset.grid).get(), links.get(), creation.get(),
                               H5P_DEFAULT));
  }

  void create_file() {
    const Id access(H5Pcreate(H5P_FILE_ACCESS));
    // No one else knows the draft's name, and some cluster file systems have no locks.
    check(H5Pset_file_locking(access.get(), false, true));
    id_ = Id(H5Fcreate(atomic_.draft().c_str(), H5F_ACC_TRUNC,
                       ordered_creation_list(H5P_FILE_CREATE).get(), access.get()));
    const Id format(H5Acreate2(id_.get(), "chunkrun_format", H5T_STD_I32LE,
                               Id(H5Screate(H5S_SCALAR)).get(), H5P_DEFAULT, H5P_DEFAULT));
    check(H5Awrite(format.get(), H5T_NATIVE_INT, &hdf5_output_format));
  }

  AtomicFile atomic_;
  Id id_;
  std::list<Dataset> datasets_;
  std::string failure_;
  bool is_finished_ = false;
};

class Hdf5Output::Sink final : public TileSink {
 public:
  Sink(std::shared_ptr<File> file, const std::string& dataset)
      : file_(std::move(file)), dataset_(file_->declare(dataset)) {}

  Shape begin(Shape grid, ElementType type, Shape tile) override {
    dataset_.grid = grid;
    dataset_.chunk = chunk_for(grid, tile);
    dataset_.type = type;
    dataset_.cells_missing = grid.cells();
    return dataset_.chunk;
  }

  void write(const Box& block, const void* cells) override {
    const std::int64_t cell_bytes = size_of(dataset_.type);
    std::optional<std::uint64_t> uniform;
    if (repeats(cells, block.cells() * cell_bytes, cell_bytes))
      std::memcpy(&uniform.emplace(0), cells, static_cast<std::size_t>(cell_bytes));
    if (block.shape() == dataset_.chunk) return file_->write(dataset_, block, cells, uniform);
    const std::int64_t row_bytes = block.cols() * cell_bytes;
    padded_.assign(static_cast<std::size_t>(dataset_.chunk.cells() * cell_bytes), std::byte{0});
    for (std::int64_t row = 0; row < block.rows(); ++row) {
      std::memcpy(padded_.data() + row * dataset_.chunk.cols * cell_bytes,
                  static_cast<const std::byte*>(cells) + row * row_bytes,
                  static_cast<std::size_t>(row_bytes));
    }
    file_->write(dataset_, block, padded_.data(), uniform);
  }

 private:
  std::shared_ptr<File> file_;
  File::Dataset& dataset_;
  std::vector<std::byte> padded_;
};

Hdf5Output::Hdf5Output(const std::filesystem::path& file, IfExists if_exists)
    : file_(std::make_shared<File>(file, if_exists)) {}

std::shared_ptr<TileSink> Hdf5Output::add(const std::string& dataset) {
  return std::make_shared<Sink>(file_, dataset);
}

const std::filesystem::path& Hdf5Output::target() const {
  return file_->target();
}

void Hdf5Output::finish() {
  file_->finish();
}

void Hdf5Output::commit() {
  file_->commit();
}

}  // namespace chunkrun
