#include "mapping/tile_map.hpp"

#include <chunkrun/core/device_words.hpp>

#include "mapping/map_plan.hpp"
#include "passes/block_stream.hpp"
#include "tiers/copy_batch.hpp"

namespace chunkrun {
namespace {

// How far each device's tasks are submitted ahead of it, which bounds the time that a stop takes.
constexpr std::size_t tiles_ahead = 12;

// Each tile's inputs are gathered into the device's window, and the kernel writes the new tiles
// where they will lie.
class MapPass {
 public:
  MapPass(Store& store, const MapRequest& request)
      : store_(store),
        request_(request),
        plan_(store, request),
        words_(store.devices().size(),
               std::vector<std::uint64_t>(static_cast<std::size_t>(options_.word_count))),
        streams_(request.writes.size()) {}

  std::vector<std::uint64_t> run() {
    for (DeviceTier& device : store_.devices())
      kernels_.push_back(options_.compile(device.context()));
    store_.host().expect_many_sizes();
    plan_.reserve();
    for (std::size_t i = 0; i < request_.writes.size(); ++i) {
      for (const std::shared_ptr<TileSink>& sink : request_.writes[i].sinks)
        streams_[i].emplace_back(
            tiers_, store_.peers(), *request_.writes[i].grid, [&] { return sink; }, options_.stop);
    }
    uses_ = plan_.count_uses();
    try {
      store_.perform([&] { submit_all(); });
    } catch (...) {
      clear_consumed();
      throw;
    }
    clear_consumed();
    for (auto& [grid, index, tile] : made_) {
      grid->tiles[index] = std::move(tile);
      grid->loss.reset();
    }
    std::vector<std::uint64_t> totals = words_.front();
    for (const std::vector<std::uint64_t>& words : std::span(words_).subspan(1))
      std::ranges::transform(totals, words, totals.begin(), std::plus());
    return totals;
  }

 private:
  using Turn = MapPlan::Turn;

  void clear_consumed() {
    for (const auto& [grid, counts] : uses_) tiers_.populate(*grid, nullptr, 0);
  }

  void submit_all() {
    const std::vector<Turn>& turns = plan_.turns();
    const std::size_t devices = store_.devices().size();
    std::deque<Ticket> launches;
    for (std::size_t i = 0; i < turns.size(); ++i) {
      for (; launches.size() >= tiles_ahead * devices; launches.pop_front())
        launches.front().wait();
      store_.check(options_.stop);
      launches.push_back(submit(turns[i]));
      if (options_.on_progress)
        options_.on_progress(static_cast<double>(i + 1) / static_cast<double>(turns.size()));
    }
  }

  Ticket submit(const Turn& turn) {
    DeviceTier& device = store_.devices()[turn.device];
    std::vector<Supply> supplies;
    supplies.reserve(request_.reads.size());
    for (std::size_t i = 0; i < request_.reads.size(); ++i)
      supplies.push_back(supply_of(request_.reads[i], turn.boxes[i]));
    gather(device, supplies);
    std::vector<TileRef> tiles;
    tiles.reserve(request_.writes.size());
    for (const VisitRequest::Output& output : request_.writes)
      tiles.push_back(tiers_.make_tile(*output.grid, turn.tile));
    const Ticket ticket = launch(device, turn, supplies, tiles);
    for (std::size_t i = 0; i < request_.reads.size(); ++i) {
      const auto uses = uses_.find(request_.reads[i].grid);
      if (uses == uses_.end()) continue;
      for (const Piece& piece : supplies[i].pieces) {
        if (--uses->second[piece.tile] == 0) uses->first->tiles[piece.tile].reset();
      }
    }
    for (std::size_t i = 0; i < tiles.size(); ++i) {
      for (BlockStream& stream : streams_[i]) stream.add(turn.tile, tiles[i]);
      if (request_.writes[i].is_kept)
        made_.push_back({request_.writes[i].grid, turn.tile, tiles[i]});
    }
    return ticket;
  }

  void gather(DeviceTier& device, const std::vector<Supply>& supplies) {
    CopyBatch batch(tiers_, device);
    for (std::size_t i = 0; i < supplies.size(); ++i) {
      if (!plan_.offset_of(i)) continue;
      const MapRequest::Input& input = request_.reads[i];
      const Surface to{
          {&device.windows().front(), *plan_.offset_of(i)}, supplies[i].shape.cols, input.type};
      for (const Box& box : supplies[i].outside) batch.fill(to, box, input.outside);
      for (const Piece& piece : supplies[i].pieces) {
        Tile& tile = *input.grid->tiles[piece.tile];
        // A CPU's pins hold the host's slabs, which may have to make way for one of another size.
        if (device.is_shared() && !tile.uniform && !device.holds(tile) &&
            !store_.host().holds(tile) && batch.has_pins())
          batch.submit();
        device.use_slots_of(slot_on(store_, device, tile));
        batch.gather(tile, {&piece, 1}, to);
      }
    }
    if (!batch.is_empty()) batch.submit();
  }

  Ticket launch(DeviceTier& device, const Turn& turn, const std::vector<Supply>& supplies,
                const std::vector<TileRef>& tiles) {
    const Memory& window = device.windows().front();
    Tickets after;
    std::vector<TileCache::Pin> read;
    std::vector<Placed> reads;
    for (std::size_t i = 0; i < supplies.size(); ++i) {
      const MapRequest::Input& input = request_.reads[i];
      Place place{&window, plan_.offset_of(i).value_or(0)};
      if (!plan_.offset_of(i)) {
        Tile& tile = *input.grid->tiles[supplies[i].pieces.front().tile];
        device.use_slots_of(slot_on(store_, device, tile));
        const Block& block = read.emplace_back(tiers_.on_device(device, tile).value()).block();
        after.add(block.writer);
        place = block.place;
      }
      reads.push_back({place, input.type, turn.boxes[i]});
    }
    std::vector<TileCache::Pin> written;
    std::vector<Placed> writes;
    for (const TileRef& tile : tiles) {
      device.use_slots_of(tile->slot_bytes);
      const Block& block = written.emplace_back(tiers_.place(device, *tile).value()).block();
      after.add(block.users);
      writes.push_back({block.place, tile->type, tile->box});
    }
    device.count_launch(tiles.front()->box.cells());
    const auto enqueue = [this, &device, reads, writes, &turn] {
      cl_command_queue queue = device.compute().queue();
      const std::size_t index = device.index();
      const MapLaunch launch{.device = index,
                             .reads = mapped(reads, index),
                             .writes = mapped(writes, index),
                             .work = device.windows().front().buffer.get(),
                             .work_offset = plan_.work_offset()};
      const bool has_totals = options_.word_count > 0;
      if (has_totals && turn.is_first) cl::clear_words(queue, launch.work, options_.word_count);
      kernels_[index](queue, launch);
      return has_totals && turn.is_last ? cl::read_words(queue, launch.work, words_[index])
                                        : cl::marker(queue);
    };
    const Ticket ticket = device.compute().submit(std::move(after), enqueue, "map");
    for (const TileCache::Pin& pin : read) pin.block().note_read(ticket);
    for (const TileCache::Pin& pin : written) pin.block().note_write(ticket);
    return ticket;
  }

  // A host's block has no buffer until the task that prepares its slab has run.
  struct Placed {
    Place place;
    ElementType type;
    Box box;
  };

  static std::vector<MappedCells> mapped(const std::vector<Placed>& all, std::size_t device) {
    std::vector<MappedCells> cells;
    cells.reserve(all.size());
    for (const auto& [place, type, box] : all)
      cells.push_back({place.buffer_on(device), place.offset / size_of(type), box});
    return cells;
  }

  struct Made {
    GridState* grid;
    std::size_t index;
    TileRef tile;
  };

  Store& store_;
  Tiers& tiers_ = store_.tiers();
  const MapRequest& request_;
  const TileMap& options_ = request_.options;
  MapPlan plan_;
  // For each device.
  std::vector<MapKernel> kernels_;
  std::vector<std::vector<std::uint64_t>> words_;
  std::vector<std::list<BlockStream>> streams_;
  std::map<GridState*, std::vector<std::int64_t>> uses_;
  // The new tiles wait here, so that later boxes and a failure still find the old ones.
  std::vector<Made> made_;
};

}  // namespace

std::vector<std::uint64_t> perform_map(Store& store, const MapRequest& request) {
  for (const MapRequest::Input& input : request.reads) require_cells(*input.grid);
  return MapPass(store, request).run();
}

}  // namespace chunkrun
