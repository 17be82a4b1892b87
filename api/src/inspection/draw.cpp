#include <fmt/format.h>

#include <chunkrun/api/draw.hpp>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/io/line_chart.hpp>
#include <chunkrun/io/output_files.hpp>
#include <chunkrun/io/preview.hpp>

#include "datasets/host_shares.hpp"
#include "datasets/read_inputs.hpp"
#include "inspection/block_scan.hpp"

namespace chunkrun {
namespace {

// A picture of the default size fits in this, and is drawn under any budget.
constexpr std::int64_t picture_allowance = 32 * mebibyte;

void read_into(Preview& preview, const std::shared_ptr<TileSource>& source,
               const ScanOptions& scan) {
  preview.begin(source->shape(), source->type(), source->shape());
  std::mutex mutex;
  scan_blocks({source}, scan, [&](const Box& block, const std::vector<BlockCells>& read) {
    const std::scoped_lock lock(mutex);
    if (!read.front().is_uniform) return preview.write(block, read.front().cells);
    double value = 0;
    convert_cells(read.front().cells, source->type(), 1, &value);
    preview.write_uniform(block, value);
  });
}

PreviewOptions picture_options(const ReadInputs& read, const DrawOptions& given, bool raw) {
  const InputDataset& input = read.inputs.front();
  PreviewOptions options =
      preview_options_for(input.dataset(), input.metadata(),
                          input.is_series() ? std::nullopt : input.ground().cell_sizes);
  if (const Slice& slice = read.specs.front().slice; !slice.empty())
    options.title += fmt::format(" {}", slice.text());
  if (const auto step = read.infos.front().step) options.title += fmt::format(" at step {}", *step);
  options.title = given.title.value_or(options.title);
  // Units describe the values, which packed numbers are not.
  options.units = given.units.value_or(raw ? "stored numbers" : options.units);
  options.colormap = given.colormap.value_or(options.colormap);
  options.range = given.range;
  options.size = given.size;
  options.longest_side = given.longest_side.value_or(options.longest_side);
  return options;
}

void require_room(std::int64_t bytes, const ReadOptions& reading) {
  if (bytes <=
      std::max(picture_allowance, host_budget_of({.host_memory = reading.host_memory}) / 2))
    return;
  throw UsageError(fmt::format(
      "a picture of that size needs a host budget of {}. Raise that, or lower the size.",
      format_size(2 * bytes)));
}

PictureFacts draw_series(const ReadInputs& read, const std::filesystem::path& file,
                         const DrawOptions& given, const ReadOptions& reading) {
  const InputDataset& input = read.inputs.front();
  if (given.colormap)
    throw UsageError(fmt::format("{} is a series, and a line has no colormap.", input.label()));
  PreviewOptions options = picture_options(read, given, reading.raw);
  if (options.units.empty())
    options.units = std::filesystem::path(input.dataset()).filename().string();
  LineChart chart(file, given.if_exists, std::move(options));
  require_room(chart.bytes(), reading);
  return chart.draw(input, read.type, once_each(reading.on_warning), reading.stop);
}

}  // namespace

Drawing draw(const DatasetSpec& spec, const std::filesystem::path& file, const DrawOptions& options,
             const ReadOptions& reading) {
  const ReadInputs read({spec}, reading, 1);
  const InputDataset& input = read.inputs.front();
  read.require_one_slice(0, "a picture shows one 2D slice");
  refuse_if_input(file, input.files());
  if (input.is_series()) return {read.infos.front(), draw_series(read, file, options, reading)};

  Preview preview(file, options.if_exists, picture_options(read, options, reading.raw));
  require_room(preview.bytes_for(input.shape()), reading);
  read_into(preview, input.source(read.type),
            {reading.host_memory, input.chunk_shape(), reading.stop});
  return {read.infos.front(), preview.commit()};
}

}  // namespace chunkrun
