#include "store/store.hpp"

#include <fmt/format.h>

#include <chunkrun/core/drivers.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/host.hpp>
#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/warnings.hpp>
#include <chunkrun/paging/host_budget.hpp>

#include "ranks/packing.hpp"
#include "ranks/rank_outcome.hpp"

namespace chunkrun {
namespace {

ManagerOptions with_defaults(ManagerOptions options) {
  if (std::error_code error;
      options.scratch && !std::filesystem::is_directory(*options.scratch, error)) {
    throw UsageError(
        fmt::format("the scratch folder {} does not exist.", quote(options.scratch->string())));
  }
  options.ranks = ranks_or_lone(std::move(options.ranks));
  if (options.contexts.empty()) {
    if (options.devices.empty())
      options.devices = own_devices(*options.ranks, select_devices(find_devices(), "auto"));
    for (const DeviceInfo& device : options.devices) {
      // PoCL has the same kind of cache, and would compile each program twice to fill ours.
      options.contexts.push_back(std::make_shared<Context>(
          device, is_pocl(device) ? DiskCache() : options.cache, options.on_compiling));
    }
  }
  options.devices.clear();
  for (const auto& context : options.contexts) options.devices.push_back(context->device());
  options.on_warning = once_each(std::move(options.on_warning));
  options.host_memory = host_budget_of(options);
  options.scratch = scratch_folder_of(options);
  return options;
}

}  // namespace

std::int64_t host_budget_of(const ManagerOptions& options) {
  if (options.host_memory) return *options.host_memory;
  return default_host_budget() / (options.ranks ? options.ranks->place().local_count : 1);
}

// /tmp is often in memory, where spilling would gain nothing.
std::filesystem::path scratch_folder_of(const ManagerOptions& options) {
  const std::string_view folder = environment_variable("TMPDIR").value_or("");
  return options.scratch.value_or(folder.empty() ? "/var/tmp" : folder);
}

Store::Store(ManagerOptions options)
    : options_(with_defaults(std::move(options))),
      timeline_(options_.on_span),
      failure_([this] { ranks().interrupt(); }),
      tiers_(failure_, timeline_, options_),
      peers_(tiers_, timeline_, options_) {
  const std::vector<std::int64_t> sharers = peers_.count_sharers();
  const std::optional<std::int64_t> asked = options_.device_memory;
  for (const auto& context : options_.contexts) {
    const DeviceInfo& device = context->device();
    const std::int64_t share = default_device_budget(device) / sharers[devices().size()];
    std::int64_t budget = asked.value_or(share);
    if (budget > device.memory_bytes) {
      budget = share;
      peers_.warn(fmt::format("{} has only {}, so its budget is now {}.", device.name,
                              format_size(device.memory_bytes), format_size(budget)));
    }
    tiers_.add_device(timeline_, *context, budget, options_.transfer);
    options_.device_memory = std::min(budget, options_.device_memory.value_or(budget));
  }
  means_ = {ranks().least(*options_.host_memory), ranks().least(*options_.device_memory),
            ranks().least(std::ssize(devices())) * ranks().count()};
  if (!ranks().are_alike(cache_key_of(options_.devices.front()))) {
    warn_once_for_all(
        "the ranks' devices are of different models. The slowest sets the pace, and the last bits "
        "of exp, sin and their kin depend on which one computes a cell.");
  }
  peers_.pass_warnings();
}

// Lanes wait on one another, so none may go while another has work.
Store::~Store() {
  peers_.wait_for_lanes();
  last_run.reset();
}

void Store::warn_once_for_all(const std::string& message) {
  if (peers_.is_first()) peers_.warn(message);
}

void Store::warn_if_scratch_is_memory() {
  if (!host().scratch().is_open_in_memory()) return;
  peers_.warn(
      fmt::format("the scratch folder {} is in memory (tmpfs), so the tiles that spill there are "
                  "on top of the host's budget. Choose a scratch folder on a disk.",
                  quote(options_.scratch->string())));
}

GridState* Store::grid_for(std::int64_t serial) const {
  const auto found = grids_.find(serial);
  if (found == grids_.end()) throw UsageError("the run saves a grid that this rank has dropped.");
  return found->second;
}

DeviceTier& Store::device_for(const GridState& grid, std::size_t index) {
  const auto [first, end] = peers_.own_tiles(grid.tiling);
  const std::size_t own = (index - first) * devices().size() / (end - first);
  for (std::size_t i = 0; i < devices().size(); ++i) {
    DeviceTier& device = devices()[(own + i) % devices().size()];
    if (device.holds(*grid.tiles[index])) return device;
  }
  return devices()[own];
}

void Store::call(const std::function<void(Store&)>& work) {
  host().expect(0);
  host().set_aside(0);
  try {
    ranks().together([&] {
      try {
        work(*this);
      } catch (...) {
        // A call that is refused may have evictions under way.
        peers_.wait_for_lanes();
        throw;
      }
    });
  } catch (Error& error) {
    error.set_step(recover(error.what()));
    throw;
  } catch (...) {
    recover(RankOutcome::of(std::current_exception(), false).message);
    throw;
  }
  changes_ = {};
  failure_.clear();
}

bool Store::is_whole(const GridState& grid) const {
  return std::ranges::all_of(peers_.own_band(grid),
                             [&](const TileRef& tile) { return tile && tiers_.has_cells(*tile); });
}

// Returns the step of a run's grids, unless one of them is lost.
std::optional<std::int64_t> Store::recover(const std::string& cause) {
  const bool may_have_spoiled = failure_.occurred();
  if (may_have_spoiled) tiers_.drop_spoiled();
  failure_.clear();
  Changes changes = std::exchange(changes_, {});
  // If the ranks have ended for good this throws, as every later call will.
  ranks().together([&] {
    const bool is_at_step =
        changes.step && std::ranges::all_of(changes.grids(),
                                            [&](const GridState* grid) { return is_whole(*grid); });
    if (!ranks().are_alike(packed(is_at_step ? *changes.step : -1)) || !is_at_step)
      changes.undo(tiers_);
    std::vector<std::int64_t> broken;
    for (const auto& [serial, grid] : grids_) {
      if ((may_have_spoiled || changes.grids().contains(grid)) && !is_whole(*grid))
        broken.push_back(serial);
    }
    for (const std::int64_t serial : peers_.pool(broken)) {
      if (!grids_.contains(serial)) continue;
      tiers_.populate(*grids_.at(serial), nullptr, 0);
      grids_.at(serial)->loss = cause;
    }
  });
  for (GridState* grid : changes.grids()) {
    peers_.keep_own_tiles(*grid);
    grid->step = changes.step.value_or(grid->step);
  }
  const bool is_lost = std::ranges::any_of(
      changes.grids(), [](const GridState* grid) { return grid->loss.has_value(); });
  return is_lost ? std::nullopt : changes.step;
}

void Store::perform(const std::function<void()>& submit_tasks) {
  // A call that any rank refuses must change nothing on the others.
  ranks().meet();
  try {
    host().prepare_slabs();
    submit_tasks();
  } catch (...) {
    failure_.record(std::current_exception(), Failure::Stops::nothing);
  }
  peers_.wait_for_lanes();
  failure_.rethrow();
  warn_if_scratch_is_memory();
}

void Store::check(const std::stop_token& stop) {
  failure_.rethrow();
  if (stop.stop_requested()) throw Cancelled();
  ranks().check();
}

void require_cells(const GridState& grid) {
  if (!grid.loss) return;
  throw UsageError(
      fmt::format("a grid has lost its cells. Fill it, copy another to it or write all of it "
                  "before any other use. The cause was: {}",
                  *grid.loss));
}

namespace {

void require_like_tiles(const std::vector<GridState*>& grids) {
  const Tiling& first = grids.front()->tiling;
  for (const GridState* grid : grids) {
    if (grid->tiling.grid() != first.grid() || grid->tiling == first) continue;
    throw UsageError(fmt::format("the grids must all have tiles of {}, but one has {}.",
                                 format_shape(first.tile()), format_shape(grid->tiling.tile())));
  }
}

}  // namespace

void require_one_shape(const std::vector<GridState*>& grids) {
  require_like_tiles(grids);
  for (const GridState* grid : grids) {
    if (grid->tiling == grids.front()->tiling && grid->size() == grids.front()->size()) continue;
    throw UsageError(fmt::format("the grids must all be {}, but one is {}.",
                                 grids.front()->size().text(), grid->size().text()));
  }
}

void require_alike(const std::vector<GridState*>& grids, ElementType type) {
  require_like_tiles(grids);
  for (const GridState* grid : grids) {
    if (grid->tiling == grids.front()->tiling && grid->size() == grids.front()->size() &&
        grid->cell.type == type)
      continue;
    throw UsageError(fmt::format("the grids must all be {} {}, but one is {} {}.",
                                 grids.front()->size().text(), name_of(type), grid->size().text(),
                                 name_of(grid->cell.type)));
  }
}

void require_real(ElementType type) {
  if (type == ElementType::float32 || type == ElementType::float64) return;
  throw UsageError(
      fmt::format("devices work on float32 and float64, and not on {}.", name_of(type)));
}

}  // namespace chunkrun
