#include <fmt/format.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <chunkrun/io/line_chart.hpp>
#include <cmath>
#include <numeric>

#include "cf/cf_decoding.hpp"
#include "picture/figure.hpp"

namespace chunkrun {
namespace {

constexpr std::int64_t values_in_stretch = std::int64_t{1} << 17;

template <class Visit>
void for_each_stretch(std::int64_t length, const std::stop_token& stop, Visit visit) {
  for (std::int64_t first = 0; first < length; first += values_in_stretch) {
    if (stop.stop_requested()) throw Cancelled();
    visit(first, std::min(values_in_stretch, length - first));
  }
}

// What a series is drawn over: its coordinate, or else its indices.
class Abscissa {
 public:
  Abscissa(const InputDataset& series, const Warn& warn, const std::stop_token& stop)
      : length_(series.shape().cols) {
    const Metadata metadata = series.metadata();
    const std::string& name = metadata.dimensions.front().name;
    label_ = name.empty() ? "index" : name + " (index)";
    const auto found = std::ranges::find(metadata.companions, name, &Companion::name);
    if (found == metadata.companions.end() || found->dimensions.size() != 1 || found->texts) return;
    coordinate_ = *found;
    if (is_in_order(stop)) {
      const std::string units = units_in(found->attributes);
      label_ = units.empty() ? name : fmt::format("{} ({})", name, units);
      return;
    }
    coordinate_.reset();
    warn(fmt::format(
        "{} has a coordinate {} with values that are missing or out of order, so it is drawn over "
        "its indices.",
        series.label(), quote(name)));
  }

  const std::string& label() const { return label_; }
  bool is_counted() const {
    return !coordinate_ || (is_integer(coordinate_->type) &&
                            !has_attribute(coordinate_->attributes, "scale_factor"));
  }

  Extent extent() const {
    const double first = read(0, 1).front();
    const double last = read(length_ - 1, 1).front();
    if (first == last && is_counted()) return Extent::around(first - 1, first + 1);
    return Extent::around(std::min(first, last), std::max(first, last));
  }

  std::vector<double> read(std::int64_t first, std::int64_t count) const {
    std::vector<double> values(static_cast<std::size_t>(count));
    if (!coordinate_) {
      std::iota(values.begin(), values.end(), static_cast<double>(first));
      return values;
    }
    std::vector<std::uint64_t> stored(values.size());
    coordinate_->read(first, count, stored.data());
    CfDecoding(coordinate_->attributes, coordinate_->type)
        .decode(stored.data(), count, values.data());
    return values;
  }

 private:
  bool is_in_order(const std::stop_token& stop) const {
    bool rises = true;
    bool falls = true;
    double last = read(0, 1).front();
    for_each_stretch(length_, stop, [&](std::int64_t first, std::int64_t count) {
      if (!rises && !falls) return;
      for (const double value : read(first, count)) {
        rises = rises && std::isfinite(value) && value >= last;
        falls = falls && std::isfinite(value) && value <= last;
        last = value;
      }
    });
    return rises || falls;
  }

  std::int64_t length_;
  std::optional<Companion> coordinate_;
  std::string label_;
};

std::vector<double> values_in(TileSource& source, std::int64_t first, std::int64_t count) {
  std::vector<double> cells(static_cast<std::size_t>(count));
  source.read({0, first, 1, first + count}, cells.data());
  std::vector<double> values(cells.size());
  convert_cells(cells.data(), source.type(), count, values.data());
  return values;
}

}  // namespace

LineChart::LineChart(const std::filesystem::path& file, IfExists if_exists, PreviewOptions options)
    : file_(file, if_exists), options_(std::move(options)) {
  check_picture(options_);
  const auto& range = options_.range;
  if (range && (range->first.is_percentile || range->second.is_percentile))
    throw UsageError("the range of a series' chart must be two values, and not percentiles.");
}

std::int64_t LineChart::bytes() const {
  return lay_out_chart(options_).size.cells() * std::ssize(Colour{});
}

PictureFacts LineChart::draw(const InputDataset& series, ElementType type, const Warn& warn,
                             const std::stop_token& stop) {
  const Layout layout = lay_out_chart(options_);
  const Abscissa x(series, warn, stop);
  LineColumns line(x.extent(), layout.area.cols());
  const std::shared_ptr<TileSource> source = series.source(type);
  for_each_stretch(source->shape().cols, stop, [&](std::int64_t first, std::int64_t count) {
    // A sparse series may be far too long to go through.
    if (source->is_uniform({0, first, 1, first + count})) {
      const double value = values_in(*source, first, 1).front();
      for (const std::int64_t end : {first, first + count - 1})
        line.add({x.read(end, 1).front(), value});
      return;
    }
    const std::vector<double> places = x.read(first, count);
    const std::vector<double> values = values_in(*source, first, count);
    for (std::size_t i = 0; i < values.size(); ++i) line.add({places[i], values[i]});
  });
  if (line.columns().empty())
    warn(fmt::format("{} has no finite value, so its chart is empty.", series.label()));

  const auto& range = options_.range;
  const Extent y = range ? Extent{range->first.value, range->second.value} : line.y();
  options_.x.label = x.label();
  draw_chart(layout, line, y, x.is_counted(), options_).save_png(file_);
  file_.commit();
  return {layout.size, layout.area, y.low, y.high};
}

}  // namespace chunkrun
