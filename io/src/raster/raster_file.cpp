#include "raster/raster_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <map>

#include "raster/raster_reader.hpp"

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_damaged(const fs::path& file, const gdal::Failure& failure) {
  throw UsageError(fmt::format("cannot read {}: {}. The file may be damaged or incomplete.",
                               quote(file.string()), failure.what()));
}

// A scalar or a coordinate, whose values follow from their index.
class ComputedVariable final : public Variable {
 public:
  using ValueAt = std::function<double(std::int64_t)>;

  ComputedVariable(const Raster& raster, const std::string& name, std::optional<Dimension> along,
                   ElementType own_type, Attributes attributes, ValueAt value_at)
      : file_(raster.path), attributes_(std::move(attributes)), value_at_(std::move(value_at)) {
    path = "/" + name;
    label = quote(file_.string() + ":" + path);
    type = own_type;
    if (!along) return;
    sides = {along->size};
    dimensions_ = {"/" + along->name};
  }

  Attributes attributes() const override { return attributes_; }
  std::vector<std::string> dimension_paths() const override { return dimensions_; }
  std::vector<fs::path> files() const override { return {file_}; }
  std::vector<std::string> texts() const override { return texts_; }

  void hold_texts(std::vector<std::string> texts) {
    texts_ = std::move(texts);
    type.reset();
    contents = "strings";
    is_text = true;
  }

  std::unique_ptr<CellReader> open_reader(const Selection& /*wanted*/,
                                          std::int64_t /*most_cache_bytes*/) const override {
    return std::make_unique<Reader>(value_at_, type.value());
  }

 private:
  class Reader final : public CellReader {
   public:
    Reader(ValueAt value_at, ElementType type) : value_at_(std::move(value_at)), type_(type) {}

    void read(const Selection& selection, std::byte* cells) override {
      const AxisRange range = selection.empty() ? AxisRange{0, 1} : selection.front();
      for (std::int64_t i = 0; i < range.count; ++i) {
        const double value = value_at_(range.at(i));
        store_cells(&value, ElementType::float64, 1, cells + i * size_of(type_), type_);
      }
    }

   private:
    ValueAt value_at_;
    ElementType type_;
  };

  fs::path file_;
  Attributes attributes_;
  ValueAt value_at_;
  std::vector<std::string> dimensions_;
  std::vector<std::string> texts_;
};

bool has_band_names(const std::vector<RasterBand>& bands) {
  return bands.size() > 1 &&
         std::ranges::any_of(bands, [](const RasterBand& band) { return !band.name.empty(); });
}

bool has_mapping(const Raster& raster) {
  return raster.transform || !raster.system.mapping.empty();
}

bool runs_x_down_rows(const Raster& raster) {
  return raster.transform && raster.transform->is_transposed();
}

// A lone band goes by its description, if that could be a variable's name.
std::string path_of_cells(const Raster& raster) {
  const std::string& name = raster.bands.front().name;
  const bool is_usable = raster.bands.size() == 1 && is_identifier(name) &&
                         !contains(std::array{"x", "y", "spatial_ref"}, name);
  return is_usable ? "/" + name : "/band_data";
}

// The coordinates that hold each band's packing where the bands differ in it, and the attributes
// that they stand for.
constexpr std::array<std::pair<const char*, const char*>, 2> packing_by_band{
    {{"band_scale_factor", "scale_factor"}, {"band_add_offset", "add_offset"}}};

class BandsVariable final : public Variable {
 public:
  BandsVariable(const std::shared_ptr<const Raster>& raster, const std::vector<RasterBand>& bands,
                std::string name, bool is_raw)
      : stack_(raster, bands, is_raw), bands_(bands), is_raw_(is_raw) {
    path = std::move(name);
    const bool is_whole = bands.size() == raster->bands.size();
    label = quote(raster->path.string() + (is_whole ? "" : ":" + path));
    sides = stack_.with_bands(std::ssize(bands), raster->shape);
    chunk = stack_.with_bands(raster->is_interleaved ? std::ssize(bands) : 1, raster->block);
    type = stack_.type;
    codec = raster->codec;
  }

  Attributes attributes() const override {
    const RasterBand& first = bands_.front();
    Attributes all = stack_.encoding;
    if (!first.units.empty() &&
        std::ranges::count(bands_, first.units, &RasterBand::units) == std::ssize(bands_))
      all.push_back({"units", first.units});
    if (bands_.size() == 1 && !first.name.empty() && "/" + first.name != path &&
        !has_attribute(first.tags, "long_name"))
      all.push_back({"long_name", first.name});
    std::ranges::copy_if(first.tags, std::back_inserter(all),
                         [&](const Attribute& tag) { return is_common(tag); });
    if (has_mapping(*stack_.raster)) all.push_back({"grid_mapping", "spatial_ref"});

    std::vector<std::string> coordinates;
    if (has_band_names(bands_)) coordinates.emplace_back("band_name");
    for (const auto& [coordinate, name] : packing_by_band) {
      const auto is_packed = [name = name](const RasterBand& band) {
        return has_attribute(band.encoding, name);
      };
      if (is_raw_ && !has_attribute(all, name) && std::ranges::any_of(bands_, is_packed))
        coordinates.emplace_back(coordinate);
    }
    set_words(all, "coordinates", coordinates);
    return all;
  }

  std::vector<std::string> dimension_paths() const override {
    std::vector<std::string> paths{"/y", "/x"};
    if (runs_x_down_rows(*stack_.raster)) std::swap(paths[0], paths[1]);
    if (bands_.size() > 1) paths.insert(paths.begin(), "/band");
    return paths;
  }

  std::vector<fs::path> files() const override { return stack_.raster->files; }
  std::vector<std::string> warnings() const override { return stack_.raster->warnings; }

  std::shared_ptr<const Variable> undecoded() const override {
    return stack_.is_decoded ? std::make_shared<BandsVariable>(stack_.raster, bands_, path, true)
                             : nullptr;
  }

  std::unique_ptr<CellReader> open_reader(const Selection& wanted,
                                          std::int64_t most_cache_bytes) const override {
    try {
      return open_raster_reader(stack_, wanted, most_cache_bytes);
    } catch (const gdal::Failure& failure) {
      refuse_damaged(stack_.raster->path, failure);
    }
  }

 private:
  bool is_common(const Attribute& tag) const {
    const auto* text = std::get_if<std::string>(&tag.value);
    return std::ranges::all_of(std::span(bands_).subspan(1), [&](const RasterBand& band) {
      return text != nullptr && has_attribute(band.tags, tag.name) &&
             text_in(band.tags, tag.name) == *text;
    });
  }

  BandStack stack_;
  std::vector<RasterBand> bands_;
  bool is_raw_;
};

class RasterFile final : public InputFile {
 public:
  RasterFile(const fs::path& file, RasterSources sources)
      : InputFile(file), raster_(std::make_shared<const Raster>(file, std::move(sources))) {
    add(std::make_shared<BandsVariable>(raster_, raster_->bands, path_of_cells(*raster_), false));
    add_place();
    if (raster_->bands.size() > 1) add_band_coordinates();
  }

  std::string format() const override { return raster_->format; }
  Attributes attributes() const override { return raster_->tags; }

  std::vector<std::string> variable_paths() const override {
    std::vector<std::string> paths;
    paths.reserve(variables_.size());
    for (const auto& entry : variables_) paths.push_back(entry.first);
    return paths;
  }

  std::shared_ptr<const Variable> open(const std::string& name) const override {
    if (const auto found = variables_.find(name == "/band_data" ? path_of_cells(*raster_) : name);
        found != variables_.end())
      return found->second;
    const auto is_meant = [&](const RasterBand& band) {
      return !band.name.empty() && "/" + band.name == name;
    };
    const auto count = std::ranges::count_if(raster_->bands, is_meant);
    if (count == 0) return nullptr;
    if (count > 1) {
      throw UsageError(fmt::format("{} has {} bands called {}. Take one by its index, as in {}.",
                                   quote(path().string()), count, quote(name.substr(1)),
                                   quote(path().string() + "[0]")));
    }
    return std::make_shared<BandsVariable>(
        raster_, std::vector{*std::ranges::find_if(raster_->bands, is_meant)}, name, false);
  }

 private:
  void add(std::shared_ptr<const Variable> variable) {
    const std::string name = variable->path;
    variables_.emplace(name, std::move(variable));
  }

  void add_place() {
    const std::optional<GeoTransform>& transform = raster_->transform;
    if (!has_mapping(*raster_)) return;
    Attributes mapping = raster_->system.mapping;
    if (transform) mapping.push_back(transform->attribute());
    add(std::make_shared<ComputedVariable>(*raster_, "spatial_ref", std::nullopt,
                                           ElementType::int32, std::move(mapping),
                                           [](std::int64_t) { return 0; }));
    if (!transform || transform->is_rotated()) return;
    const auto add_line = [&](bool is_x, CellLine line, std::int64_t size) {
      const Dimension axis{is_x ? "x" : "y", size};
      add(std::make_shared<ComputedVariable>(
          *raster_, axis.name, axis, ElementType::float64,
          is_x ? raster_->system.x : raster_->system.y,
          [line](std::int64_t index) { return line.centre(index); }));
    };
    add_line(transform->is_transposed(), transform->rows(), raster_->shape.rows);
    add_line(!transform->is_transposed(), transform->cols(), raster_->shape.cols);
  }

  void add_band_coordinates() {
    const auto along_bands = [&](const std::string& name, ElementType type,
                                 ComputedVariable::ValueAt value_at) {
      auto variable = std::make_shared<ComputedVariable>(
          *raster_, name, Dimension{"band", std::ssize(raster_->bands)}, type, Attributes{},
          std::move(value_at));
      add(variable);
      return variable;
    };
    along_bands("band", ElementType::int32,
                [](std::int64_t index) { return static_cast<double>(index + 1); });
    for (const auto& [coordinate, name] : packing_by_band) {
      const auto has_it = [name = name](const RasterBand& band) {
        return has_attribute(band.encoding, name);
      };
      if (std::ranges::none_of(raster_->bands, has_it)) continue;
      along_bands(coordinate, ElementType::float64,
                  [raster = raster_, name = std::string(name)](std::int64_t index) {
                    const Attributes& encoding =
                        raster->bands[static_cast<std::size_t>(index)].encoding;
                    return static_cast<double>(
                        number_in(encoding, name).value_or(name == "scale_factor" ? 1 : 0));
                  });
    }
    if (!has_band_names(raster_->bands)) return;
    std::vector<std::string> names;
    for (const RasterBand& band : raster_->bands) names.push_back(band.name);
    along_bands("band_name", ElementType::int8, nullptr)->hold_texts(std::move(names));
  }

  std::shared_ptr<const Raster> raster_;
  std::map<std::string, std::shared_ptr<const Variable>> variables_;
};

}  // namespace

std::shared_ptr<const InputFile> open_raster_file(const fs::path& path) {
  if (gdal::Library::find() == nullptr) return nullptr;
  try {
    RasterSources sources = sources_of(path);
    return sources.driver.empty() ? nullptr
                                  : std::make_shared<RasterFile>(path, std::move(sources));
  } catch (const gdal::Failure& failure) {
    refuse_damaged(path, failure);
  }
}

std::shared_ptr<const InputFile> open_raster_file(const fs::path& path, std::string_view kind) {
  gdal::Library::require(fmt::format("{} is {} file", quote(path.string()), kind));
  if (auto file = open_raster_file(path)) return file;
  throw UsageError(
      fmt::format("{} starts as {} file does, but GDAL {} does not recognise it. Either it is "
                  "damaged, or GDAL's driver for it is in a package of its own.",
                  quote(path.string()), kind, gdal::Session()->version_info("RELEASE_NAME")));
}

}  // namespace chunkrun
