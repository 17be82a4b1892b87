#pragma once

#include <chrono>
#include <chunkrun/api/datasets.hpp>
#include <chunkrun/io/compression.hpp>
#include <chunkrun/io/format.hpp>

/// Arrays that last, and can be changed. See docs/store.md.
namespace chunkrun {

enum class Access { read, write };

struct StoreOptions {
  /// For the chunks that are being decoded and encoded. By default as in ManagerOptions.
  std::optional<std::int64_t> host_memory;
  /// How long a commit to Zarr waits for its readers to close it.
  std::chrono::duration<double> wait_for_readers{10};
  std::function<void(const std::string&)> on_warning;
  /// A request to stop fails a write, or a commit that is not yet made, with Cancelled.
  std::stop_token stop;
};

struct ArrayOptions {
  std::vector<std::int64_t> sides;
  ElementType type = ElementType::float32;
  /// A name for each axis, or none. A 1D array that is named as its axis is that one's coordinate.
  std::vector<std::string> dimensions;
  /// Marks missing cells, as its `_FillValue`. Cells start as this, or else as 0.
  std::optional<long double> nodata;
  Compression compression;
  /// By default about 256 x 256 cells of the last two axes.
  std::vector<std::int64_t> chunk;
};

/// How a grid stands for cells of an array.
struct GridOptions {
  /// It must leave one 2D slice, or the several planes of one volume.
  Slice slice;
  /// Whether the grid has the stored numbers, ignoring fill values and packing.
  bool raw = false;
  /// The type of an attached grid. By default the array's, unless that must be decoded. Stencils
  /// need float32 or float64.
  std::optional<ElementType> precision;
};

/// A Zarr store or HDF5 file. Reads see its own changes at once, and others see them all together
/// after commit(). What is not committed is discarded. A call that throws changes nothing, unless
/// its message says so. Thread-safe.
class ArrayStore {
 public:
  ArrayStore(ArrayStore&&) noexcept;
  ArrayStore& operator=(ArrayStore&&) noexcept;
  ~ArrayStore();

  /// The paths of its arrays of numbers, such as "/ocean/sst". Names may leave out the first slash.
  std::vector<std::string> arrays() const;
  GridInfo describe(const std::string& name) const;
  /// Groups are made as they are needed.
  void add(const std::string& name, const ArrayOptions& options);
  void remove(const std::string& name);

  /// Each is of an array or a group. The root is "/".
  Attributes attributes(const std::string& owner) const;
  void set_attribute(const std::string& owner, const Attribute& attribute);
  void remove_attribute(const std::string& owner, const std::string& name);

  /// These copy stored numbers exactly, in row-major order. Their type must be the array's, and
  /// their count that of the slice's cells.
  void read(const std::string& name, const Slice& slice, std::span<std::byte> cells,
            ElementType type) const;
  void write(const std::string& name, const Slice& slice, std::span<const std::byte> cells,
             ElementType type);

  /// The same for a vector, array or span. `region` is a Slice, or a Box of the last two axes.
  template <class Region, CellRange Cells>
  void read(const std::string& name, const Region& region, Cells&& cells) const {
    read(name, slice_for(region), std::as_writable_bytes(std::span(cells)),
         element_type_of<std::ranges::range_value_t<Cells>>());
  }
  template <class Region, CellRange Cells>
  void write(const std::string& name, const Region& region, Cells&& cells) {
    write(name, slice_for(region), std::as_bytes(std::span(cells)),
          element_type_of<std::ranges::range_value_t<Cells>>());
  }

  /// A grid that is read as it is needed, and knows its coordinates. It keeps the cells that the
  /// array has now, whatever is written or committed later, and may outlive the store.
  Grid attach(ChunkManager& manager, const std::string& name, const GridOptions& options = {});
  /// Gives the array the grid's cells. If it was attached or written here before, that costs only
  /// the tiles that have changed since. Its manager must have one rank.
  void write(const std::string& name, const Grid& grid, const GridOptions& options = {});

  /// Makes all the changes, to all its arrays, or none. If it fails they can be committed again.
  void commit();
  void discard();

 private:
  friend ArrayStore open_store(const std::filesystem::path&, Access, const StoreOptions&);
  struct State;

  explicit ArrayStore(std::unique_ptr<State> state);
  static const Slice& slice_for(const Slice& slice) { return slice; }
  static Slice slice_for(const Box& box);

  std::unique_ptr<State> state_;
};

/// Any format can be read. A second writer is refused with a UsageError that names the first.
ArrayStore open_store(const std::filesystem::path& path, Access access = Access::read,
                      const StoreOptions& options = {});
/// Makes an empty one, which must not exist, and opens it for writing. Its format is by default as
/// format_for() its name.
ArrayStore create_store(const std::filesystem::path& path,
                        std::optional<Format> format = std::nullopt,
                        const StoreOptions& options = {});

struct UpdateOptions {
  StoreOptions store;
  /// Copy stored numbers, ignoring the fill values and packing of both.
  bool raw = false;
  Align align = Align::automatic;
};

struct UpdateReport {
  /// The target's path in its file, and the sides that its slice leaves.
  std::string dataset;
  std::vector<std::int64_t> sides;
};

/// What `chunkrun update` does: replaces the target's cells with the source's, in one commit.
UpdateReport update(const DatasetSpec& target, const DatasetSpec& source,
                    const UpdateOptions& options = {});

}  // namespace chunkrun
