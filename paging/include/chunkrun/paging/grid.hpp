#pragma once

#include <chunkrun/core/tile_io.hpp>
#include <chunkrun/core/tile_pass.hpp>
#include <chunkrun/paging/pending.hpp>
#include <optional>
#include <span>
#include <stop_token>

namespace chunkrun {

class Engine;
class Tiling;
struct GridState;
struct LeaseState;

struct LeaseOptions {
  /// Cells round the region that are lent too, as far as the grid goes.
  Shape halo;
  /// Whether the region, though never the halo, replaces the grid's cells on release.
  bool writes = false;
  /// An index into the manager's devices.
  std::size_t device = 0;
};

/// A copy of part of a grid in one device buffer, for kernels of the caller's own. It counts
/// against the device's budget until it is released, which the destructor does too.
class Lease {
 public:
  Lease(Lease&&) noexcept = default;
  Lease& operator=(Lease&&) = delete;
  ~Lease();

  /// Holds extent(), row by row without gaps.
  cl_mem buffer() const;
  /// The region and its halo, in the grid's coordinates.
  Box extent() const;
  Context& context() const;
  /// An in-order queue for the caller's commands. Commands on any other must be finished first.
  cl_command_queue queue() const;

  /// Queues the end of the lease, behind the commands now in queue().
  Pending<> release();

 private:
  friend class Grid;
  Lease(std::shared_ptr<GridState> grid, std::shared_ptr<LeaseState> state);
  /// Throws UsageError if it has been released.
  const LeaseState& held() const;
  Pending<> queue_return();

  std::shared_ptr<GridState> grid_;
  std::shared_ptr<LeaseState> state_;
};

/// A handle to a grid in a ChunkManager, whose rules on order and failure its calls follow. Copies
/// of the handle name the same grid, and its tiles go with the last one.
class Grid {
 public:
  Shape shape() const;
  /// A volume's shape() is its GridSize::lines(), and the calls below take whole lines for cells.
  GridSize size() const;
  ElementType type() const;
  /// The shape of its tiles. Regions that follow them are the fastest to read and write.
  Shape tile() const;
  /// The whole rows that this rank holds and computes. They are all of them on a lone rank, and may
  /// be none.
  Box band() const;
  /// The step at which its latest run left it, however that ended. Empty if its cells are lost.
  Pending<std::optional<std::int64_t>> step() const;

  /// That of its source, by which simulate() and save() know its coordinates. It may be null.
  const std::shared_ptr<const Provenance>& provenance() const { return provenance_; }
  /// A handle to the same grid.
  Grid with_provenance(std::shared_ptr<const Provenance> provenance) const;

  /// Copies `region` to or from `cells`, which are of the grid's type, row by row without gaps.
  /// They must be left alone until the call has taken effect.
  Pending<> read(const Box& region, void* cells) const;
  Pending<> write(const Box& region, const void* cells) const;

  /// The same from a vector, array or span of numbers. Throws UsageError unless they are of the
  /// grid's type, and as many as the region's cells.
  template <CellRange Cells>
  Pending<> read(const Box& region, Cells&& cells) const {
    require_buffer(region, element_type_of<std::ranges::range_value_t<Cells>>(), std::ssize(cells));
    return read(region, static_cast<void*>(std::ranges::data(cells)));
  }
  template <CellRange Cells>
  Pending<> write(const Box& region, Cells&& cells) const {
    require_buffer(region, element_type_of<std::ranges::range_value_t<Cells>>(), std::ssize(cells));
    return write(region, static_cast<const void*>(std::ranges::data(cells)));
  }
  /// A pointer to floats or doubles has its type checked too. Any other stands for raw bytes.
  template <std::floating_point Real>
  Pending<> read(const Box& region, Real* cells) const {
    return read(region,
                std::span(cells, static_cast<std::size_t>(region.cells() * size().depth())));
  }
  template <std::floating_point Real>
  Pending<> write(const Box& region, const Real* cells) const {
    return write(region,
                 std::span(cells, static_cast<std::size_t>(region.cells() * size().depth())));
  }

  /// Like read() and write(), but each rank gives a region of its own, which may be empty. Every
  /// rank makes the call. Regions that are written must not overlap.
  Pending<> read_own(const Box& region, void* cells) const;
  Pending<> write_own(const Box& region, const void* cells) const;

  template <CellRange Cells>
  Pending<> read_own(const Box& region, Cells&& cells) const {
    check_own("read_own()", region, element_type_of<std::ranges::range_value_t<Cells>>(),
              std::ssize(cells));
    return read_own(region, static_cast<void*>(std::ranges::data(cells)));
  }
  template <CellRange Cells>
  Pending<> write_own(const Box& region, Cells&& cells) const {
    check_own("write_own()", region, element_type_of<std::ranges::range_value_t<Cells>>(),
              std::ssize(cells));
    return write_own(region, static_cast<const void*>(std::ranges::data(cells)));
  }
  template <std::floating_point Real>
  Pending<> read_own(const Box& region, Real* cells) const {
    return read_own(region,
                    std::span(cells, static_cast<std::size_t>(region.cells() * size().depth())));
  }
  template <std::floating_point Real>
  Pending<> write_own(const Box& region, const Real* cells) const {
    return write_own(region,
                     std::span(cells, static_cast<std::size_t>(region.cells() * size().depth())));
  }

  /// None of these three takes memory for cells, since tiles never change and can be shared.
  Pending<> fill(double value) const;
  Grid clone() const;
  /// From another type, cells are rounded half to even and saturate, and may take memory. A NaN
  /// fails a copy to integers.
  Pending<> copy_from(const Grid& other) const;

  /// Streams the grid into `sink`. A request to stop fails it with Cancelled.
  Pending<> write_to(std::shared_ptr<TileSink> sink, std::stop_token stop = {}) const;

  /// Brings as many tiles onto the devices as fit without evicting any.
  Pending<> prefetch() const;
  /// Takes every tile off the devices, and brings others into host memory while it has room.
  Pending<> move_to_host() const;

  /// Waits for earlier calls, and lends `region`. Throws BudgetError if it cannot fit beside the
  /// leases that are held. The grid must be float32 or float64, as for the next two.
  Lease lease(const Box& region, const LeaseOptions& options = {}) const;

  /// Each passes over the tiles of this grid and `others`, which have its shape and type.
  Pending<> reduce(std::shared_ptr<TileReduction> reduction, const std::vector<Grid>& others = {},
                   std::stop_token stop = {}) const;
  Pending<> update(TileUpdate update, const std::vector<Grid>& others = {}) const;

 private:
  friend class ChunkManager;
  friend struct GridFacts;
  friend struct RunWatch;
  Grid(Engine& engine, const Tiling& tiling, const GridSize& size, ElementType type,
       std::shared_ptr<TileSource> source);
  void require_buffer(const Box& region, ElementType given, std::int64_t count) const;
  void check_own(const char* call, const Box& region, ElementType given, std::int64_t count) const;
  static std::vector<GridState*> states_of(const Engine& engine, const std::vector<Grid>& grids);

  std::shared_ptr<GridState> state_;
  std::shared_ptr<const Provenance> provenance_;
};

}  // namespace chunkrun
