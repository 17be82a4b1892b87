#include "zarr_writing/zarr_target.hpp"

#include <fmt/format.h>

#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/tiling.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>

#include "files/drafts.hpp"
#include "zarr/documents.hpp"
#include "zarr_writing/draft_array.hpp"
#include "zarr_writing/draft_store.hpp"

namespace chunkrun {
namespace zarr {
namespace {

namespace fs = std::filesystem;

std::string encoded_strings(const std::vector<std::string>& strings) {
  const auto number = [](std::size_t value) {
    const auto narrow = static_cast<std::uint32_t>(value);
    return std::string(reinterpret_cast<const char*>(&narrow), sizeof narrow);
  };
  std::string bytes = number(strings.size());
  for (const std::string& text : strings) bytes += number(text.size()) + text;
  return bytes;
}

// GDAL looks for the coordinate system of a version 2 array in this attribute.
void add_gdal_mapping(Documents& documents, const OutputNames::OfDataset& dataset,
                      const OutputNames& names) {
  for (const SharedVariable& variable : names.variables) {
    const std::string wkt = text_in(variable.attributes, "crs_wkt");
    if (variable.group == dataset.group && !wkt.empty() &&
        variable.name == text_in(dataset.attributes, "grid_mapping"))
      documents[attributes_key(dataset.path, 2)]["_CRS"] = {{"wkt", wkt}};
  }
}

class StoreTarget final : public OutputTarget {
 public:
  StoreTarget(const fs::path& path, const TargetOptions& options)
      : version_(options.format == Format::zarr2 ? 2 : 3),
        team_(options.team),
        warn_(options.warn),
        store_(path, options.if_exists, team_) {}

  const fs::path& path() const override { return store_.target(); }
  const fs::path& draft_path() const override { return store_.draft(); }

  void check(const std::string& dataset, const OutputOptions& options) override {
    constexpr std::size_t most_axes = 32;
    if (options.leading_sides.size() + 2 > most_axes)
      throw UsageError(
          fmt::format("{} would have over {} axes. Slice some away.", quote(dataset), most_axes));
    require_name(dataset);
    for (const Companion& companion : options.metadata.companions) require_name(companion.name);
  }

  // Version 2 has no shards, so a large array takes large chunks to have fewer files.
  Shape chunk_for(Shape grid, Shape tile, Shape usual) const override {
    const bool is_large =
        grid.cells() >= 1 << 26 && tile.cells() > usual.cells() && tile.cells() <= 1 << 20;
    return version_ == 2 && is_large ? tile : usual;
  }

  ChunkFilters filters_for(ElementType type, Compression compression) const override {
    return filters_for_new(type, compression);
  }

  // Some readers take Zarr's fill for missing, as xarray does in version 2.
  std::optional<std::uint64_t> background_for(const BackgroundHints& hints) const override {
    if (version_ == 3 && hints.is_large && hints.common) return hints.common;
    return hints.missing.value_or(0);
  }

  Sides block_for_one_rank(const ArrayLayout& layout) const override {
    const std::optional<Sharding> shard = format_for_new(layout, version_).shard;
    return shard ? shard->sides : layout.chunk;
  }

  std::unique_ptr<ArrayTarget> create(const ArrayLayout& layout) override {
    const auto array = std::make_shared<DraftArray>(folder_of(layout.path),
                                                    format_for_new(layout, version_), path());
    const std::lock_guard lock(mutex_);
    arrays_[layout.path] = array;
    return std::make_unique<Array>(*this, array);
  }

  void finish(const OutputNames& names, const Attributes& file_attributes) override {
    // Every member's chunks are on the disk once all have come here.
    team_.exchange("");
    if (team_.rank != 0) return store_.leave_to_rank_0();
    Documents documents;
    describe_group(documents, "/", version_, file_attributes);
    for (const OutputNames::OfDataset& dataset : names.datasets) {
      for (fs::path group = fs::path(dataset.path).parent_path(); group != "/";
           group = group.parent_path())
        describe_group(documents, group, version_, {});
      describe_array(documents, dataset.path, settled(dataset), dataset.attributes);
      if (version_ == 2) add_gdal_mapping(documents, dataset, names);
    }
    for (const SharedVariable& variable : names.variables) {
      if (variable.companion != nullptr)
        describe_array(documents, variable.group + variable.name, write_companion(variable),
                       variable.attributes);
    }
    Json list = Json::object();
    consolidate(list, "/", version_, documents);
    if (version_ == 2) {
      documents[".zmetadata"] = {{"zarr_consolidated_format", 1}, {"metadata", list}};
    } else {
      documents["zarr.json"]["consolidated_metadata"] = {
          {"kind", "inline"}, {"must_understand", false}, {"metadata", list}};
    }
    for (const auto& [key, document] : documents) {
      const std::string text = text_of(document);
      require_written(write_into(store_.draft() / key, 0, std::as_bytes(std::span(text))), path());
    }
  }

  void commit() override {
    if (team_.rank != 0) return;
    store_.commit();
    if (std::error_code error; fs::exists(store_.draft(), error))
      warn_(fmt::format("some of the store that was replaced could not be deleted, and is in {}.",
                        quote(store_.draft().string())));
  }

 private:
  class Array final : public ArrayTarget {
   public:
    Array(StoreTarget& store, std::shared_ptr<DraftArray> array)
        : store_(store), array_(std::move(array)) {}

    void resize(const Sides& sides) override { array_->format.sides = sides; }
    void put_chunk(const Sides& origin, std::span<const std::byte> bytes) override {
      array_->put(origin, bytes);
    }
    void get_chunk(const Sides& origin, std::vector<std::byte>& bytes) override {
      array_->get(origin, bytes);
    }
    std::unique_ptr<ArrayTarget> replace(const ArrayLayout& layout) override {
      array_->move_aside();
      return store_.create(layout);
    }
    // Rank 0's commit cannot sync what another machine has written.
    void close() override { array_->close(store_.team_.rank != 0); }

   private:
    StoreTarget& store_;
    std::shared_ptr<DraftArray> array_;
  };

  void require_name(const std::string& name) const {
    if (const std::string fault = fault_in_path(name); !fault.empty())
      throw UsageError(fmt::format("{} cannot be an array of {}, since {}.", quote(name),
                                   quote(path().string()), fault));
  }

  fs::path folder_of(const std::string& array) const {
    return store_.draft() / fs::path(array).relative_path();
  }

  // In version 2 the fill is what is missing, so an absent chunk can stand for nothing else.
  const ArrayFormat& settled(const OutputNames::OfDataset& dataset) {
    DraftArray& array = *arrays_.at(dataset.path);
    ArrayFormat& format = array.format;
    format.dimensions = dataset.dimensions;
    const std::optional<std::uint64_t> missing = declared_fill(dataset.attributes, *format.type);
    if (version_ == 3 || format.fill == missing) return format;
    array.fill_absent(*format.fill);
    format.fill = missing;
    return format;
  }

  ArrayFormat write_companion(const SharedVariable& variable) const {
    const Companion& companion = *variable.companion;
    const std::int64_t places = variable.sides.empty() ? 1 : variable.sides[0];
    ArrayFormat format = format_for_new(
        {.type = companion.type, .sides = variable.sides, .chunk = variable.sides}, 2);
    format.version = version_;
    format.has_key_prefix = version_ == 3;
    format.separator = version_ == 3 ? '/' : '.';
    for (std::int64_t& side : format.chunk) side = std::max<std::int64_t>(side, 1);
    format.dimensions = variable.is_dimension ? std::vector{variable.name} : variable.dimensions;
    format.fill = declared_fill(variable.attributes, companion.type);
    if (!format.fill && !is_integer(companion.type)) format.fill = cell_in("NaN", companion.type);

    const auto put = [&](std::int64_t first, std::span<const std::byte> bytes) {
      Sides origin(format.sides.size());
      if (!origin.empty()) origin[0] = first;
      require_written(
          write_into(folder_of(variable.group + variable.name) / format.place_of(origin).key, 0,
                     bytes),
          path());
    };
    if (companion.texts) {
      format.type.reset();
      std::vector<std::string> texts = *companion.texts;
      texts.resize(static_cast<std::size_t>(places));
      const std::string bytes = encoded_strings(texts);
      if (places > 0) put(0, std::as_bytes(std::span(bytes)));
      return format;
    }
    // Each part is a chunk, and the first is the longest.
    read_in_parts(companion, places,
                  [&](std::int64_t first, std::int64_t count, std::span<const std::byte> bytes) {
                    if (first == 0 && !format.chunk.empty()) format.chunk[0] = count;
                    std::vector<std::byte> padded(bytes.begin(), bytes.end());
                    padded.resize(static_cast<std::size_t>(format.chunk_bytes()));
                    put(first, padded);
                  });
    return format;
  }

  int version_;
  Team team_;
  Warn warn_;
  DraftStore store_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<DraftArray>> arrays_;
};

}  // namespace
}  // namespace zarr

std::unique_ptr<OutputTarget> create_zarr_target(const std::filesystem::path& path,
                                                 const TargetOptions& options) {
  return std::make_unique<zarr::StoreTarget>(path, options);
}

}  // namespace chunkrun
