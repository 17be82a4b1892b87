#include <fmt/format.h>

#include <chunkrun/core/text.hpp>

#include "datasets/input_opener.hpp"
#include "store/store_options.hpp"

namespace chunkrun {
namespace {

std::vector<std::int64_t> kept_sides(const OpenStore::Region& region) {
  std::vector<std::int64_t> sides;
  for (const AxisRange& range : region.ranges) {
    if (!range.is_dropped) sides.push_back(range.count);
  }
  return sides;
}

// A row or a cell is no grid, and is taken as it lies.
NumberSource numbers_for(const OpenStore& store, const DatasetSpec& target,
                         const OpenStore::Region& region, const DatasetSpec& source,
                         const UpdateOptions& options, const Warn& warn) {
  const bool is_grid = kept_sides(region).size() >= 2;
  if (std::error_code error;
      !source.cells && !source.shared_job && std::filesystem::exists(source.file, error)) {
    if (std::optional<NumberSource> few = line_in_file(source.file, source.dataset, source.slice))
      return *few;
  }
  const InputOpener opener({source}, options.store.stop);
  const ManagerOptions budget{.host_memory = options.store.host_memory};
  const InputDataset decoded =
      opener.open(source, {.raw = options.raw, .most_cache_bytes = input_cache_budget(budget, 1)})
          .description();
  for (const std::string& warning : decoded.warnings(std::nullopt)) warn(warning);
  InputDataset raw = opener.open(
      source, {{}, true, input_cache_budget(budget, 1), scratch_folder_of(budget), warn});
  if (is_grid && options.align == Align::automatic)
    raw = raw.lined_up_with(
        store.input(region.path, {target.slice, true, input_cache_budget(budget, 1)}).description(),
        warn);
  NumberSource numbers = numbers_of(raw, decoded);
  // A running job holds its step only as long as the opener lasts.
  numbers.read = [opener, read = std::move(numbers.read)](const auto& box, std::byte* cells) {
    read(box, cells);
  };
  return numbers;
}

}  // namespace

UpdateReport update(const DatasetSpec& target, const DatasetSpec& source,
                    const UpdateOptions& options) {
  if (target.cells || target.shared_job)
    throw UsageError("only a Zarr store or an HDF5 file can be updated.");
  const Warn warn = once_each(options.store.on_warning);
  OpenStore store(target.file, settled_options(options.store, Access::write));
  const OpenStore::Region region = store.region(target.dataset, target.slice);
  // The source is closed before the commit, which would wait for it if it is in the same store.
  store.write(region, numbers_for(store, target, region, source, options, warn), options.raw);
  store.commit();
  return {region.path, kept_sides(region)};
}

}  // namespace chunkrun
