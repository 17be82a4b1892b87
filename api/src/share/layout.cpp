#include "share/layout.hpp"

#include <fmt/format.h>

#include <bit>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <cstring>

namespace chunkrun::share {
namespace {

using Names = std::vector<std::string>;
using NameBlock = decltype(Header::fields);

[[noreturn]] void malformed() {
  throw UsageError("its header is malformed");
}

template <class Block = NameBlock>
Block block_of(const Names& names) {
  std::string text;
  for (const std::string& name : names) text += printable(name) + '\n';
  Block block{};
  if (text.size() >= block.size())
    throw UsageError("the names of the job's fields, records or devices are too long to share.");
  text.copy(block.data(), text.size());
  return block;
}

Names names_in(std::span<const char> block, std::size_t most) {
  if (block.back() != '\0') malformed();
  const std::vector<std::string_view> lines = split(block.data(), '\n');
  if (lines.size() < 2 || lines.size() > most + 1 || !lines.back().empty()) malformed();
  return {lines.begin(), lines.end() - 1};
}

// `Status` is const for the job, so that both sides have one list.
template <class Status, class Visit>
void for_each_figure(Status& status, Visit visit) {
  const auto visit_all = [&](auto&... figures) { (visit(figures), ...); };
  auto& host = status.statistics;
  visit_all(status.slice, status.step, status.seconds, status.steps_taken, status.readers,
            host.host_budget_bytes, host.host_peak_bytes, host.bytes_read, host.bytes_written,
            host.bytes_spilled);
  for (auto& device : host.devices) {
    visit_all(device.transfer, device.budget_bytes, device.peak_bytes, device.bytes_up,
              device.bytes_down, device.cache_hits, device.cache_misses, device.evictions,
              device.launches, device.cells_computed);
  }
  for (auto& record : status.records) visit_all(record.step, record.value, record.slice);
}

std::int64_t word_of(std::int64_t figure) {
  return figure;
}

std::int64_t word_of(double figure) {
  return std::bit_cast<std::int64_t>(figure);
}

std::int64_t word_of(Transfer figure) {
  return static_cast<std::int64_t>(figure);
}

void assign(std::int64_t& figure, std::int64_t word) {
  figure = std::max<std::int64_t>(word, 0);
}

void assign(double& figure, std::int64_t word) {
  figure = std::bit_cast<double>(word);
}

void assign(Transfer& figure, std::int64_t word) {
  figure = static_cast<Transfer>(std::clamp<std::int64_t>(word, 0, word_of(Transfer::staged)));
}

}  // namespace

std::int64_t Description::cells_offset(std::size_t seat, std::size_t slot) const {
  return std::int64_t{sizeof(Control)} +
         static_cast<std::int64_t>(seat * slots_in_seat + slot) * slot_bytes;
}

Header header_for(const Description& description) {
  const JobStatus& status = description.status;
  Names devices;
  for (const DeviceStatistics& device : status.statistics.devices) devices.push_back(device.name);
  if (status.fields.size() > most_fields || devices.size() > most_devices) {
    throw UsageError(fmt::format("a job can share at most {} fields, on at most {} devices.",
                                 most_fields, most_devices));
  }
  if (description.cell_bytes() > description.slot_bytes) {
    throw UsageError(
        fmt::format("the rows of a volume of {} are too long to share. The most is {}.",
                    status.size().text(), format_size(most_slot_bytes)));
  }
  return {.magic = magic,
          .version = status.planes ? version_for_volumes : version,
          .process = status.process,
          .rows = status.shape.rows,
          .cols = status.shape.cols,
          .cell_bytes = size_of(status.type),
          .slices = status.slices,
          .steps = status.steps,
          .slot_bytes = description.slot_bytes,
          .fields = block_of(status.fields),
          .devices = block_of(devices)};
}

RecordNames record_names_for(const JobStatus& status) {
  if (status.records.size() > most_records)
    throw UsageError(fmt::format("a job can share at most {} records.", most_records));
  Names names;
  for (const RecordValue& record : status.records) names.push_back(record.name);
  return block_of<RecordNames>(names);
}

std::vector<RecordValue> parse_record_names(const RecordNames& names) {
  // The other side could change them between a check and their use.
  const RecordNames copy = names;
  if (copy.front() == '\0') return {};
  std::vector<RecordValue> records;
  for (const std::string& name : names_in(copy, most_records)) {
    if (!is_identifier(name)) malformed();
    records.push_back({name});
  }
  return records;
}

void add_planes(Description& description, std::int64_t planes) {
  if (!description.status.planes) return;
  if (planes < 1 || planes > max_grid_cells / description.status.shape.cells() ||
      description.cell_bytes() > description.slot_bytes)
    malformed();
  description.status.planes = planes;
}

Description parse_header(std::span<const std::byte> bytes, std::int64_t segment_bytes) {
  Header header{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof header),
              reinterpret_cast<std::byte*>(&header));
  if (header.magic != magic) throw UsageError("it was not made by chunkrun");
  if (header.version != version && header.version != version_for_volumes) {
    throw UsageError(fmt::format("its layout has version {}, and this chunkrun reads up to {}",
                                 header.version, version_for_volumes));
  }
  const auto is_within = [](std::int64_t value, std::int64_t most) {
    return value >= 1 && value <= most;
  };
  if (bytes.size() < sizeof header || !is_within(header.rows, max_grid_side) ||
      !is_within(header.cols, std::min(max_grid_side, max_grid_cells / header.rows)) ||
      (header.cell_bytes != 4 && header.cell_bytes != 8) || header.slices < 1 || header.steps < 1 ||
      !is_within(header.slot_bytes, most_slot_bytes) || header.slot_bytes % header.cell_bytes != 0)
    malformed();
  Description description{
      {.process = header.process,
       .shape = {header.rows, header.cols},
       .type = header.cell_bytes == 4 ? ElementType::float32 : ElementType::float64,
       .fields = names_in(header.fields, most_fields),
       .slices = header.slices,
       .steps = header.steps},
      header.slot_bytes};
  if (header.version == version_for_volumes) description.status.planes = 1;
  const Names& fields = description.status.fields;
  if (!std::all_of(fields.begin(), fields.end(), is_identifier) ||
      description.segment_bytes() != segment_bytes)
    malformed();
  for (const std::string& name : names_in(header.devices, most_devices))
    description.status.statistics.devices.push_back({.name = printable(name)});
  return description;
}

void write_figures(const JobStatus& status, Figures& figures) {
  const std::int64_t sequence = figures.sequence & INT32_MAX & ~1;
  figures.sequence = sequence + 1;
  std::size_t place = 0;
  for_each_figure(status, [&](auto figure) { figures.words.at(place++) = word_of(figure); });
  figures.sequence = sequence + 2;
}

bool read_figures(const Figures& figures, JobStatus& status) {
  const std::int64_t sequence = figures.sequence;
  std::size_t place = 0;
  for_each_figure(status, [&](auto& figure) { assign(figure, figures.words.at(place++)); });
  return sequence % 2 == 0 && sequence == figures.sequence;
}

}  // namespace chunkrun::share
