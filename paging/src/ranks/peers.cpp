#include "ranks/peers.hpp"

#include <fmt/format.h>

#include <chunkrun/core/host.hpp>
#include <chunkrun/core/text.hpp>
#include <map>
#include <set>

#include "plan/planner.hpp"
#include "ranks/packing.hpp"

namespace chunkrun {
namespace {

constexpr std::array host_counts{&Statistics::host_budget_bytes, &Statistics::host_peak_bytes,
                                 &Statistics::bytes_read,        &Statistics::bytes_written,
                                 &Statistics::bytes_spilled,     &Statistics::halo_bytes,
                                 &Statistics::gathered_bytes};
constexpr std::array device_counts{
    &DeviceStatistics::budget_bytes,  &DeviceStatistics::peak_bytes,
    &DeviceStatistics::bytes_up,      &DeviceStatistics::bytes_down,
    &DeviceStatistics::cache_hits,    &DeviceStatistics::cache_misses,
    &DeviceStatistics::evictions,     &DeviceStatistics::launches,
    &DeviceStatistics::cells_computed};

std::string joined(const std::vector<std::string>& parts) {
  std::string whole;
  for (const std::string& part : parts) whole += part;
  return whole;
}

// A launcher may show each rank only its own GPU, and every one of those is then the first. Under
// cgroups even the variables below are alike, so they serve only if the driver gives no identity.
std::string hardware_of(const DeviceInfo& device, int node) {
  if (device.shares_host_memory) return fmt::format("{} host", node);
  if (!device.hardware_id.empty()) return fmt::format("{} {}", node, device.hardware_id);
  std::string name = fmt::format("{} {} {}", node, device.index, device.name);
  for (const char* variable :
       {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}) {
    name += fmt::format(" {}", environment_variable(variable).value_or(""));
  }
  return name;
}

}  // namespace

Peers::Peers(Tiers& tiers, const Timeline& timeline, const ManagerOptions& options)
    : tiers_(tiers),
      options_(options),
      ranks_(*options.ranks),
      halo_post_(tiers, timeline, ranks_, Ranks::Channel::halo, "halo"),
      gather_post_(tiers, timeline, ranks_, Ranks::Channel::gather, "gather") {}

std::pair<std::size_t, std::size_t> Peers::band_of(const Tiling& tiling, int rank) const {
  const Box band = band_of_rank(tiling, rank, ranks_.count());
  return {band.top * band.cols(), band.bottom * band.cols()};
}

Box Peers::cells_of(const Tiling& tiling, int rank) const {
  return cells_of_rank(tiling, rank, ranks_.count());
}

int Peers::owner_of(const Tiling& tiling, std::size_t index) const {
  return rank_of_row(tiling, static_cast<std::int64_t>(index) / tiling.counts().cols,
                     ranks_.count());
}

TileRef Peers::if_elsewhere(const Tiling& tiling, std::size_t index) const {
  return owner_of(tiling, index) == ranks_.rank() ? nullptr : elsewhere_;
}

void Peers::keep_own_tiles(GridState& grid) const {
  for (std::size_t index = 0; index < grid.tiles.size(); ++index) {
    TileRef& tile = grid.tiles[index];
    if (if_elsewhere(grid.tiling, index) && !(tile && tile->is_common())) tile = elsewhere_;
  }
}

TileRef Peers::bring(const GridState& grid, std::size_t index, const TileRef& own, const Box& part,
                     int to) {
  const int owner = owner_of(grid.tiling, index);
  if (own->is_common() || owner == to) return ranks_.rank() == to ? own : nullptr;
  if (ranks_.rank() == owner) gather_post_.send(*own, part, to);
  return ranks_.rank() == to ? receive_part(grid, index, part, owner) : nullptr;
}

TileRef Peers::receive_part(const GridState& grid, std::size_t index, const Box& part, int from) {
  TileRef tile = tiers_.make_tile(grid, index);
  tile->box = part;
  gather_post_.receive(*tile, from);
  return tile;
}

void Peers::warn(const std::string& message) {
  if (is_first()) return options_.on_warning(message);
  const std::lock_guard lock(mutex_);
  if (!contains(warnings_, message)) warnings_.push_back(message);
}

void Peers::pass_warnings() {
  Packer own;
  std::unique_lock lock(mutex_);
  for (const std::string& message : std::exchange(warnings_, {})) own.add(message);
  lock.unlock();
  const std::vector<std::string> all = ranks_.gather(own.bytes());
  std::set<std::string> told;
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    for (Unpacker from(all[rank]); !from.is_done();) {
      const auto message = from.take<std::string>();
      if (told.insert(message).second)
        options_.on_warning(rank == 0 ? message : fmt::format("rank {}: {}", rank, message));
    }
  }
  ranks_.broadcast("");
}

Statistics Peers::total_statistics() {
  Statistics sent = tiers_.statistics();
  sent.halo_bytes = halo_post_.bytes_sent();
  sent.gathered_bytes = gather_post_.bytes_sent();
  Packer to;
  for (const auto count : host_counts) to.add(sent.*count);
  to.add(sent.devices.size());
  for (const DeviceStatistics& device : sent.devices) {
    to.add(device.name).add(device.transfer);
    for (const auto count : device_counts) to.add(device.*count);
  }
  const std::string all = ranks_.agree(to.bytes(), joined);
  Unpacker from(all);
  Statistics sum{.ranks = ranks_.count()};
  for (int rank = 0; rank < ranks_.count(); ++rank) {
    for (const auto count : host_counts) sum.*count += from.take<std::int64_t>();
    for (auto left = from.take<std::size_t>(); left > 0; --left) {
      DeviceStatistics device{
          .name = from.take<std::string>(), .transfer = from.take<Transfer>(), .rank = rank};
      for (const auto count : device_counts) device.*count = from.take<std::int64_t>();
      sum.devices.push_back(std::move(device));
    }
  }
  return sum;
}

std::set<std::int64_t> Peers::pool(const std::vector<std::int64_t>& own) {
  Packer to;
  for (const std::int64_t number : own) to.add(number);
  const std::string all = ranks_.agree(to.bytes(), joined);
  std::set<std::int64_t> numbers;
  for (Unpacker from(all); !from.is_done();) numbers.insert(from.take<std::int64_t>());
  return numbers;
}

std::vector<Box> Peers::boxes_of_all(const Box& own) {
  const std::string all = ranks_.agree(packed(own.empty() ? Box() : own), joined);
  std::vector<Box> boxes;
  for (Unpacker from(all); !from.is_done();) boxes.push_back(from.take<Box>());
  return boxes;
}

void Peers::wait_for_lanes() {
  Tickets markers;
  tiers_.mark(markers);
  halo_post_.mark(markers);
  gather_post_.mark(markers);
  markers.wait();
}

std::vector<std::int64_t> Peers::count_sharers() {
  const std::vector<DeviceInfo>& devices = options_.devices;
  const int node = ranks_.place().node;
  Packer own;
  for (const DeviceInfo& device : devices) own.add(hardware_of(device, node));
  const std::string all = ranks_.agree(own.bytes(), joined);
  std::map<std::string, std::int64_t> listed;
  for (Unpacker from(all); !from.is_done();) ++listed[from.take<std::string>()];
  std::vector<std::int64_t> counts;
  counts.reserve(devices.size());
  for (const DeviceInfo& device : devices) counts.push_back(listed[hardware_of(device, node)]);
  return counts;
}

}  // namespace chunkrun
