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

NumberSource numbers_for(const OpenStore& store, const DatasetSpec& target,
                         const OpenStore::Region& region, const DatasetSpec& source,
                         const UpdateOptions& options, const Warn& warn) {
  const bool is_grid = kept_sides(region).size() >= 2;
  if (std::error_code error;
      !source.cells && !source.shared_job && std::filesystem::exists(source.file, error)) {
    if (std::optional<NumberSource> few = line_in_file(source.file, source.dataset, source.slice))
      return options.align == Align::automatic ? store.lined_up(*few, region) : *few;
  }
  const InputOpener opener({source}, options.store.stop);
  const ManagerOptions budget{.host_memory = options.store.host_memory};
  InputOptions reading{
      {}, options.raw, input_cache_budget(budget, 1), scratch_folder_of(budget), warn};
  InputDataset input = opener.open(source, reading);
  for (const std::string& warning : input.warnings(std::nullopt)) warn(warning);
  const bool has_default_fill = input.has_default_fill();
  // Its stored numbers may be copied as they are, if the target's mean the same.
  reading.raw = true;
  if (input.is_encoded()) input = opener.open(source, reading);
  reading.slice = target.slice;
  reading.slice_fixes_order = false;
  if (is_grid && options.align == Align::automatic)
    input = input.lined_up_with(store.input(region.path, reading).description(), warn);
  NumberSource numbers = numbers_of(input);
  numbers.has_default_fill = has_default_fill;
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
