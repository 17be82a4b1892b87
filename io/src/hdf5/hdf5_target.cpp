#include "hdf5/hdf5_target.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>

#include "hdf5/output_metadata.hpp"

namespace chunkrun {
namespace {

std::vector<hsize_t> as_sizes(const Sides& sides) {
  return {sides.begin(), sides.end()};
}

class Hdf5Array final : public ArrayTarget {
 public:
  // The caller holds the draft's lock.
  Hdf5Array(OutputDraft& draft, const ArrayLayout& layout) : draft_(draft), path_(layout.path) {
    id_ = OutputDraft::create_dataset_in(draft.root(), path_, hdf5::memory_type(layout.type),
                                         as_sizes(layout.sides), layout.growing_axis,
                                         OutputDraft::creation_list_for(layout));
    draft.rest(id_);
  }

  void resize(const Sides& sides) override {
    opened([&] { hdf5::check(H5Dset_extent(id_.get(), as_sizes(sides).data())); });
  }

  void put_chunk(const Sides& origin, std::span<const std::byte> bytes) override {
    std::optional<hdf5::Extent> place;
    opened([&] { place = draft_.enter_chunk(id_, as_sizes(origin), bytes); });
    if (place) draft_.write_at(*place, bytes);
  }

  void get_chunk(const Sides& origin, std::vector<std::byte>& bytes) override {
    opened([&] {
      hsize_t size = 0;
      hdf5::check(H5Dget_chunk_storage_size(id_.get(), as_sizes(origin).data(), &size));
      bytes.resize(size);
      hdf5::read_raw_chunk(id_.get(), as_sizes(origin).data(), bytes);
    });
  }

  std::unique_ptr<ArrayTarget> replace(const ArrayLayout& layout) override {
    std::unique_ptr<ArrayTarget> fresh;
    opened([&] {
      // A dataset with no name lasts only while it is open.
      draft_.stop_resting();
      hdf5::check(H5Ldelete(draft_.root(), path_.c_str(), H5P_DEFAULT));
      fresh = std::make_unique<Hdf5Array>(draft_, layout);
    });
    return fresh;
  }

  void close() override {
    draft_.locked([&] { id_.close(); });
  }

 private:
  template <class Work>
  void opened(Work work) {
    draft_.locked([&] {
      if (!id_) id_ = hdf5::Id(H5Dopen2(draft_.root(), path_.c_str(), H5P_DEFAULT));
      work();
      draft_.rest(id_);
    });
  }

  OutputDraft& draft_;
  std::string path_;
  hdf5::Id id_;
};

class Hdf5Target final : public OutputTarget {
 public:
  Hdf5Target(const std::filesystem::path& path, IfExists if_exists, bool rests)
      : draft_(path, if_exists, rests) {}

  const std::filesystem::path& path() const override { return draft_.target(); }
  const std::filesystem::path& draft_path() const override { return draft_.draft_path(); }

  void check(const std::string& path, const OutputOptions& options) override {
    const Metadata& metadata = options.metadata;
    const std::size_t axes = options.leading_sides.size() + 2;
    if (axes > H5S_MAX_RANK) {
      throw UsageError(fmt::format("{} would have {} axes, and HDF5 allows {}. Slice some away.",
                                   quote(path), axes, H5S_MAX_RANK));
    }
    check_attributes(metadata.attributes, path);
    check_attributes(metadata.file_attributes, path);
    for (const Companion& companion : metadata.companions)
      check_attributes(companion.attributes, companion.name);
  }

  std::unique_ptr<ArrayTarget> create(const ArrayLayout& layout) override {
    std::unique_ptr<ArrayTarget> array;
    draft_.locked([&] { array = std::make_unique<Hdf5Array>(draft_, layout); });
    return array;
  }

  void finish(const OutputNames& names, const Attributes& file_attributes) override {
    write_metadata(draft_, names, file_attributes);
    draft_.locked([&] { draft_.close(); });
  }

  void commit() override { draft_.commit(); }

 private:
  OutputDraft draft_;
};

}  // namespace

std::unique_ptr<OutputTarget> create_hdf5_target(const std::filesystem::path& path,
                                                 IfExists if_exists, bool rests) {
  return std::make_unique<Hdf5Target>(path, if_exists, rests);
}

}  // namespace chunkrun
