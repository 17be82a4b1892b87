#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/io/output_file.hpp>
#include <chunkrun/paging/grid_facts.hpp>
#include <chunkrun/paging/network.hpp>
#include <list>
#include <mutex>

#include "datasets/read_inputs.hpp"
#include "store/store_options.hpp"

namespace chunkrun {
namespace {

using Region = OpenStore::Region;

// The versions of a grid's tiles that a region of an array is known to hold.
struct HeldTiles {
  Region region;
  bool raw = false;
  std::vector<TileVersion> tiles;
};

bool may_overlap(const Region& a, const Region& b) {
  const auto ends = [](const AxisRange& range) {
    return std::minmax({range.start, range.at(range.count - 1)});
  };
  return a.path == b.path &&
         std::ranges::equal(a.ranges, b.ranges, [&](const AxisRange& one, const AxisRange& other) {
           return ends(one).first <= ends(other).second && ends(other).first <= ends(one).second;
         });
}

// The axes of the region along which a grid of that size lies.
std::vector<std::size_t> grid_axes_of(const Region& region, const GridSize& size) {
  std::vector<std::size_t> kept;
  std::int64_t cells = 1;
  for (std::size_t axis = 0; axis < region.ranges.size(); ++axis) {
    if (!region.ranges[axis].is_dropped) kept.push_back(axis);
    cells *= region.ranges[axis].count;
  }
  const std::vector<std::int64_t> sides = size.sides();
  if (kept.size() > sides.size()) kept.erase(kept.begin(), kept.end() - std::ssize(sides));
  if (cells == size.cells() && std::ranges::equal(kept, sides, {}, [&](std::size_t axis) {
        return region.ranges[axis].count;
      }))
    return kept;
  throw UsageError(fmt::format("the grid is {}, which is not the shape of {} as it is sliced.",
                               size.text(), quote(region.path)));
}

}  // namespace

struct ArrayStore::State {
  State(const std::filesystem::path& path, Access access, const StoreOptions& options)
      : warn(once_each(options.on_warning)), store(path, settled_options(options, access)) {}

  void forget(const std::string& path) {
    held.remove_if([&](const HeldTiles& tiles) { return tiles.region.path == path; });
  }
  void forget(const Region& region) {
    held.remove_if([&](const HeldTiles& tiles) { return may_overlap(tiles.region, region); });
  }
  void remember(HeldTiles tiles) {
    held.remove_if([](const HeldTiles& old) {
      return std::ranges::all_of(old.tiles,
                                 [](const TileVersion& tile) { return tile.identity.expired(); });
    });
    held.push_back(std::move(tiles));
  }

  Region region_for(const std::string& name, const Slice& slice, std::size_t bytes,
                    ElementType type) const {
    Region region = store.region(name, slice);
    const ElementType stored = store.describe(region.path).type;
    std::int64_t cells = 1;
    for (const AxisRange& range : region.ranges) cells *= range.count;
    if (type == stored && static_cast<std::int64_t>(bytes) == cells * size_of(type)) return region;
    throw UsageError(fmt::format("{} has {} cells of {}, but the buffer has {} of {}.",
                                 quote(region.path + slice.text()), cells, name_of(stored),
                                 static_cast<std::int64_t>(bytes) / size_of(type), name_of(type)));
  }

  void write_tiles(const Region& region, const Grid& grid, const std::vector<TileVersion>& tiles,
                   bool raw);

  std::mutex mutex;
  Warn warn;
  OpenStore store;
  std::list<HeldTiles> held;
};

void ArrayStore::State::write_tiles(const Region& region, const Grid& grid,
                                    const std::vector<TileVersion>& tiles, bool raw) {
  const GridSize size = grid.size();
  const std::vector<std::size_t> axes = grid_axes_of(region, size);
  // A volume's tile has all of the third axis.
  const std::size_t rows = axes[0];
  const std::size_t cols = axes[1];
  std::vector<const HeldTiles*> known;
  for (const HeldTiles& old : held) {
    if (old.region.path == region.path && old.region.ranges == region.ranges && old.raw == raw &&
        old.tiles.size() == tiles.size())
      known.push_back(&old);
  }
  std::vector<std::byte> cells;
  for (std::size_t index = 0; index < tiles.size(); ++index) {
    const TileVersion& tile = tiles[index];
    if (std::ranges::any_of(
            known, [&](const HeldTiles* old) { return old->tiles[index].is_same_as(tile); }))
      continue;
    Region part = region;
    part.ranges[rows] = {region.ranges[rows].at(tile.box.top), tile.box.rows(),
                         region.ranges[rows].step};
    part.ranges[cols] = {region.ranges[cols].at(tile.box.left), tile.box.cols(),
                         region.ranges[cols].step};
    if (tile.uniform) {
      store.fill(
          part,
          numbers_in_memory(reinterpret_cast<const std::byte*>(&*tile.uniform), grid.type(), {}),
          raw);
      continue;
    }
    cells.resize(static_cast<std::size_t>(tile.box.cells() * size.depth() * size_of(grid.type())));
    grid.read(tile.box, cells.data()).get();
    store.write(part,
                numbers_in_memory(cells.data(), grid.type(),
                                  {tile.box.rows(), tile.box.cols(), size.depth()}),
                raw);
  }
}

ArrayStore::ArrayStore(std::unique_ptr<State> state) : state_(std::move(state)) {}
ArrayStore::ArrayStore(ArrayStore&&) noexcept = default;
ArrayStore& ArrayStore::operator=(ArrayStore&&) noexcept = default;
ArrayStore::~ArrayStore() = default;

Slice ArrayStore::slice_for(const Box& box) {
  if (box.empty() || box.top < 0 || box.left < 0)
    throw UsageError("the region is empty, or starts outside the array.");
  return Slice::parse(fmt::format("[...,{}:{},{}:{}]", box.top, box.bottom, box.left, box.right));
}

std::vector<std::string> ArrayStore::arrays() const {
  const std::lock_guard lock(state_->mutex);
  return state_->store.arrays();
}

GridInfo ArrayStore::describe(const std::string& name) const {
  const std::lock_guard lock(state_->mutex);
  return state_->store.describe(name);
}

void ArrayStore::add(const std::string& name, const ArrayOptions& options) {
  const std::lock_guard lock(state_->mutex);
  state_->store.add({name, options.sides, options.chunk, options.dimensions, options.type},
                    options.compression, options.nodata);
}

void ArrayStore::remove(const std::string& name) {
  const std::lock_guard lock(state_->mutex);
  state_->store.remove(name);
  state_->held.clear();
}

Attributes ArrayStore::attributes(const std::string& owner) const {
  const std::lock_guard lock(state_->mutex);
  return state_->store.attributes(owner);
}

void ArrayStore::set_attribute(const std::string& owner, const Attribute& attribute) {
  const std::lock_guard lock(state_->mutex);
  state_->forget(state_->store.edit_attribute(owner, attribute.name, attribute));
}

void ArrayStore::remove_attribute(const std::string& owner, const std::string& name) {
  const std::lock_guard lock(state_->mutex);
  state_->forget(state_->store.edit_attribute(owner, name, std::nullopt));
}

void ArrayStore::read(const std::string& name, const Slice& slice, std::span<std::byte> cells,
                      ElementType type) const {
  const std::lock_guard lock(state_->mutex);
  state_->store.read(state_->region_for(name, slice, cells.size(), type), cells.data());
}

void ArrayStore::write(const std::string& name, const Slice& slice,
                       std::span<const std::byte> cells, ElementType type) {
  const std::lock_guard lock(state_->mutex);
  const Region region = state_->region_for(name, slice, cells.size(), type);
  std::vector<std::int64_t> sides;
  for (const AxisRange& range : region.ranges) sides.push_back(range.count);
  state_->store.write(region, numbers_in_memory(cells.data(), type, sides), true);
  state_->forget(region);
}

Grid ArrayStore::attach(ChunkManager& manager, const std::string& name,
                        const GridOptions& options) {
  const std::lock_guard lock(state_->mutex);
  const Region region = state_->store.region(name, options.slice);
  const InputDataset input = state_->store.input(
      region.path, {options.slice, options.raw, input_cache_budget(manager.options(), 2),
                    scratch_folder_of(manager.options()), state_->warn});
  const ElementType stored = input.stored_type();
  const ElementType type =
      options.precision.value_or(input.is_encoded() ? compute_type_for(stored) : stored);
  Grid grid = manager.attach(grid_source(input, type, input.slice_count() > 1));
  state_->remember({region, options.raw, GridFacts::versions(grid).get()});
  return grid;
}

void ArrayStore::write(const std::string& name, const Grid& grid, const GridOptions& options) {
  if (place_of(*GridFacts::manager_options(grid).ranks).count > 1)
    throw UsageError(
        "a store has one writer, and the grid is on several ranks. Save it with a GridWriter.");
  const std::lock_guard lock(state_->mutex);
  const Region region = state_->store.region(name, options.slice);
  std::vector<TileVersion> tiles = GridFacts::versions(grid).get();
  state_->store.write_as_one(region.path,
                             [&] { state_->write_tiles(region, grid, tiles, options.raw); });
  state_->forget(region);
  state_->remember({region, options.raw, std::move(tiles)});
}

void ArrayStore::commit() {
  const std::lock_guard lock(state_->mutex);
  state_->store.commit();
}

void ArrayStore::discard() {
  const std::lock_guard lock(state_->mutex);
  state_->store.discard();
  state_->held.clear();
}

ArrayStore open_store(const std::filesystem::path& path, Access access,
                      const StoreOptions& options) {
  return ArrayStore(std::make_unique<ArrayStore::State>(path, access, options));
}

ArrayStore create_store(const std::filesystem::path& path, std::optional<Format> format,
                        const StoreOptions& options) {
  const Format chosen = format_for(path, format);
  if (chosen == Format::geotiff || chosen == Format::cog)
    throw UsageError("a store is Zarr or HDF5, and not GeoTIFF.");
  if (std::error_code error; std::filesystem::exists(path, error))
    throw UsageError(
        fmt::format("{} already exists. Open it, or choose another name.", quote(path.string())));
  OutputFile(path, TargetOptions{.format = chosen}).commit();
  return open_store(path, Access::write, options);
}

}  // namespace chunkrun
