#pragma once

#include "tiers/device_tier.hpp"
#include "tiers/host_tier.hpp"

namespace chunkrun {

/// The host's tier and each device's, and every move of a tile between them. The tiers do not know
/// of one another.
class Tiers final : private HostClients {
 public:
  using Pin = TileCache::Pin;

  /// `options` must have its defaults filled in.
  Tiers(Failure& failure, const Timeline& timeline, const ManagerOptions& options)
      : failure_(failure), host_(failure, timeline, options, *this) {}
  void add_device(const Timeline& timeline, Context& context, std::int64_t budget,
                  Transfer transfer);

  Failure& failure() { return failure_; }
  HostTier& host() { return host_; }
  std::deque<DeviceTier>& devices() { return devices_; }

  /// A new version of a tile of `grid`, with no cells yet. Its type is by default the grid's.
  TileRef make_tile(const GridState& grid, std::size_t index, std::optional<ElementType> type = {});
  /// Gives a grid new tiles: those of `source`, or if that is null, cells with those bits.
  void populate(GridState& grid, const std::shared_ptr<TileSource>& source, std::uint64_t bits);

  /// Pins the tile, starting to bring it from a device, the scratch file or its source if need be.
  Pin on_host(Tile& tile);
  /// Its block in host memory, which may be one that a CPU device has borrowed.
  BlockRef host_block(Tile& tile);
  /// Pins the tile on a device, by way of the host. This and the next are empty if every slot is
  /// pinned.
  std::optional<Pin> on_device(DeviceTier& device, Tile& tile);
  /// Pins a slot for a tile that is about to be computed.
  std::optional<Pin> place(DeviceTier& device, Tile& tile);

  /// After a failure, while the lanes are idle, forgets the copies that it kept from being made.
  void drop_spoiled();
  /// Whether the tile's cells are still somewhere after that.
  bool has_cells(const Tile& tile) const;

  /// Adds a ticket for the end of each lane's work.
  void mark(Tickets& tickets);
  Statistics statistics() const;

 private:
  bool hold(const Tile& tile) const override;
  std::int64_t borrowed_bytes() const override;
  void give_back(const Memory& memory) override;
  std::int64_t largest_slab() const override;
  bool pin() const override;
  std::vector<cl::Buffer> views_of(const HostMapping& memory) const override;

  Failure& failure_;
  std::deque<DeviceTier> devices_;
  HostTier host_;
};

}  // namespace chunkrun
