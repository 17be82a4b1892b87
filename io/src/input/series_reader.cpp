#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/geometry.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>
#include <chunkrun/io/series_reader.hpp>
#include <map>
#include <tuple>

#include "cf/coordinates.hpp"
#include "cf/find_dataset.hpp"
#include "formats/formats.hpp"
#include "input/open_input.hpp"
#include "joined/file_pattern.hpp"

namespace chunkrun {
namespace {

constexpr std::int64_t most_values = 4 * mebibyte / sizeof(double);
constexpr std::int64_t longest_series = std::int64_t{1} << 27;
// With more datasets than this, each is opened anew for each stretch.
constexpr std::size_t most_open = 8;
// Reading through a gap this wide costs less than another read.
constexpr std::int64_t most_lanes_skipped = 16;

std::vector<std::tuple<std::int64_t, std::int64_t, std::int64_t, bool>> sort_key(
    const Selection& selection) {
  std::vector<std::tuple<std::int64_t, std::int64_t, std::int64_t, bool>> key;
  for (const AxisRange& range : selection)
    key.emplace_back(range.start, range.count, range.step, range.is_dropped);
  return key;
}

}  // namespace

struct SeriesReader::Dataset {
  std::filesystem::path file;
  std::string path;
  CfDecoding decoding;
  // A box round all of its series.
  Selection wanted;
  std::shared_ptr<const Variable> variable;
  std::unique_ptr<CellReader> reader;
};

// Series that take the same steps, and lie side by side along one other axis.
struct SeriesReader::Bundle {
  std::size_t dataset = 0;
  Selection selection;
  std::size_t step_axis = 0;
  // The last axis that an index drops, or else step_axis.
  std::size_t lane_axis = 0;
  std::int64_t first_held = 0;
  std::vector<double> held;

  std::int64_t lanes() const { return lane_axis == step_axis ? 1 : selection[lane_axis].count; }

  // Widens to take in the series if that is near. They must come in order.
  std::optional<std::int64_t> lane_for(Selection series) {
    const std::int64_t lane = series[lane_axis].start - selection[lane_axis].start;
    if (lane_axis != step_axis) series[lane_axis] = selection[lane_axis];
    if (series != selection || lane < 0 || lane > lanes() + most_lanes_skipped) return std::nullopt;
    selection[lane_axis].count = std::max(selection[lane_axis].count, lane + 1);
    return lane;
  }
};

SeriesReader::SeriesReader(const std::vector<SeriesSpec>& specs, std::int64_t most_cache_bytes,
                           const Warn& warn)
    : places_(specs.size()) {
  std::map<std::pair<std::string, std::string>, std::vector<std::size_t>> by_dataset;
  for (std::size_t i = 0; i < specs.size(); ++i)
    by_dataset[{specs[i].file.string(), specs[i].dataset}].push_back(i);
  most_cache_bytes_ = by_dataset.size() > most_open || specs.empty()
                          ? 0
                          : most_cache_bytes / std::ssize(by_dataset);
  for (const auto& entry : by_dataset) add_dataset(specs, entry.second, warn);
  std::int64_t lanes = 1;
  for (const Bundle& bundle : bundles_) lanes += bundle.lanes();
  steps_held_ = std::max<std::int64_t>(1, most_values / lanes);
}

SeriesReader::~SeriesReader() = default;

void SeriesReader::add_dataset(const std::vector<SeriesSpec>& specs,
                               const std::vector<std::size_t>& members, const Warn& warn) {
  const SeriesSpec& named = specs[members.front()];
  const auto file = open_for_series(named.file, named.dataset);
  std::vector<std::pair<Selection, std::size_t>> selections;
  std::shared_ptr<const Variable> variable;
  for (const std::size_t member : members) {
    const SelectedCells cells =
        find_series(*file, variable ? variable->path : named.dataset, specs[member].slice);
    if (product_of(counts_of(cells.selection)) > longest_series) {
      throw UsageError(fmt::format("{} is too long for a series. Take part of it, as in [:{}].",
                                   cells.variable->label, longest_series));
    }
    for (const std::string& warning : cells.warnings) warn(warning);
    variable = cells.variable;
    selections.emplace_back(cells.selection, member);
  }
  Dataset dataset{file->path(), variable->path,
                  CfDecoding(variable->attributes(), *variable->type, variable->has_default_fill),
                  all_of(variable->sides)};
  for (const std::string& warning : reading_warnings(*file, *variable, dataset.decoding, false))
    warn(warning);
  for (std::filesystem::path& each : variable->files()) files_.push_back(std::move(each));

  std::sort(selections.begin(), selections.end(),
            [](const auto& a, const auto& b) { return sort_key(a.first) < sort_key(b.first); });
  const std::size_t first_bundle = bundles_.size();
  for (const auto& [selection, member] : selections) {
    const std::optional<std::int64_t> lane =
        bundles_.size() > first_bundle ? bundles_.back().lane_for(selection) : std::nullopt;
    if (!lane) {
      const std::size_t step_axis = kept_axes(selection).front();
      const std::size_t last = selection.size() - 1;
      bundles_.push_back({datasets_.size(), selection, step_axis,
                          step_axis == last && last > 0 ? last - 1 : last});
    }
    places_[member] = {bundles_.size() - 1, lane.value_or(0)};
  }
  if (bundles_.size() == first_bundle + 1) dataset.wanted = ascending(bundles_.back().selection);
  // It refuses what it cannot decode, before the first step.
  std::unique_ptr<CellReader> reader = variable->open_reader(dataset.wanted, most_cache_bytes_);
  // Joined files are slow to find again, and only their reader holds any open.
  if (most_cache_bytes_ > 0 || is_pattern(dataset.file)) dataset.variable = variable;
  if (most_cache_bytes_ > 0) dataset.reader = std::move(reader);
  datasets_.push_back(std::move(dataset));
}

std::int64_t SeriesReader::length(std::size_t series) const {
  const Bundle& bundle = bundles_[places_[series].bundle];
  return bundle.selection[bundle.step_axis].count;
}

void SeriesReader::load(Bundle& bundle, std::int64_t step) {
  const Dataset& dataset = datasets_[bundle.dataset];
  Selection stretch = bundle.selection;
  AxisRange& steps = stretch[bundle.step_axis];
  const std::int64_t first = round_down(step, steps_held_);
  steps = part_of(steps, first, std::min(steps_held_, steps.count - first));

  const auto variable =
      dataset.variable ? dataset.variable : open_input_file(dataset.file)->open(dataset.path);
  if (!variable || variable->type != dataset.decoding.stored_type() ||
      variable->sides.size() != stretch.size())
    throw IoError(
        fmt::format("{} was changed while it was being read.", quote(dataset.file.string())));
  const std::unique_ptr<CellReader> own =
      dataset.reader ? nullptr : variable->open_reader(ascending(stretch), 0);
  bundle.held = read_values(*variable, own ? *own : *dataset.reader, dataset.decoding, stretch);
  bundle.first_held = first;
  if (own) chunks_decoded_ += own->chunks_decoded();
}

double SeriesReader::value(std::size_t series, std::int64_t step) {
  const auto [index, lane] = places_[series];
  Bundle& bundle = bundles_[index];
  if (step < bundle.first_held ||
      step >= bundle.first_held + std::ssize(bundle.held) / bundle.lanes())
    load(bundle, step);
  const std::int64_t place = step - bundle.first_held;
  const std::int64_t steps = std::ssize(bundle.held) / bundle.lanes();
  return bundle.held.at(static_cast<std::size_t>(
      bundle.step_axis < bundle.lane_axis ? place * bundle.lanes() + lane : lane * steps + place));
}

std::int64_t SeriesReader::most_bytes() const {
  std::int64_t bytes = 0;
  for (const Bundle& bundle : bundles_)
    bytes += bundle.lanes() * std::min(steps_held_, bundle.selection[bundle.step_axis].count) *
             size_of(ElementType::float64);
  for (const Dataset& dataset : datasets_)
    bytes += dataset.reader ? dataset.reader->cache_bytes() : 0;
  return bytes;
}

std::int64_t SeriesReader::chunks_decoded() const {
  std::int64_t count = chunks_decoded_;
  for (const Dataset& dataset : datasets_)
    count += dataset.reader ? dataset.reader->chunks_decoded() : 0;
  return count;
}

}  // namespace chunkrun
