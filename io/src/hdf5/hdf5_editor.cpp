#include "hdf5/hdf5_editor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/core/tiling.hpp>
#include <chunkrun/core/units.hpp>
#include <climits>

#include "chunks/chunk_encoder.hpp"
#include "files/copies.hpp"
#include "files/drafts.hpp"
#include "files/locks.hpp"
#include "hdf5/hdf5_edits.hpp"
#include "hdf5/hdf5_file.hpp"
#include "hdf5/output_metadata.hpp"
#include "hdf5/virtual_layout.hpp"
#include "libhdf5/hdf5_open.hpp"
#include "libhdf5/hdf5_storage.hpp"

namespace chunkrun {
namespace hdf5 {
namespace {

namespace fs = std::filesystem;

fs::path hidden_beside(const fs::path& file, std::string_view suffix) {
  return file.parent_path() /
         fmt::format(".{}.chunkrun-{}", file.filename().string().substr(0, NAME_MAX - 32), suffix);
}

std::string stamp_of(const fs::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) require_written(errno, file);
  return fmt::format("{} {} {} {}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

// Whether a link on the way to it leads to another file, which a commit must not change.
bool leaves_file(hid_t file, const std::string& path) {
  for (fs::path above = path; above.has_relative_path(); above = above.parent_path()) {
    const hid_t object = probe(H5Oopen(file, above.c_str(), H5P_DEFAULT));
    if (object >= 0 && file_name_of(Id(object).get()) != file_name_of(file)) return true;
  }
  return false;
}

class CopyingEditor final : public FileEditor {
 public:
  explicit CopyingEditor(fs::path path)
      : path_(std::move(path)),
        target_(without_links(path_)),
        draft_(hidden_beside(target_, "draft")),
        lock_(hidden_beside(target_, "writer"), path_),
        stamp_(stamp_of(target_)) {
    if (access(target_.c_str(), W_OK) != 0)
      throw UsageError(cannot_write(path_, describe_errno(errno)));
    // A writer that was killed may have left one.
    unlink(draft_.c_str());
  }

  std::shared_ptr<const InputFile> open_file() const override { return open_hdf5_file(path_); }
  fs::path scratch_folder() const override {
    return target_.has_parent_path() ? target_.parent_path() : ".";
  }
  bool readers_keep_their_cells() const override { return true; }

  EditUnit unit_of(const Variable& array) const override try {
    const Lock lock;
    const Id file = hdf5::open_file(path_);
    const Id dataset(H5Dopen2(file.get(), array.path.c_str(), H5P_DEFAULT));
    if (is_virtual(dataset.get()) || leaves_file(file.get(), array.path) ||
        check(H5Pget_external_count(Id(H5Dget_create_plist(dataset.get())).get())) > 0)
      throw UsageError(
          fmt::format("the cells of {} lie in other files. Change those.", array.label));
    const Storage storage(dataset.get(), *array.type);
    if (!storage.is_plain)
      throw UsageError(fmt::format(
          "{} has an unusual type of number, whose other cells would be rounded.", array.label));
    constexpr std::array lossless{"szip", "nbit", "bzip2", "blosc", "blosc2", "lz4", "bitshuffle"};
    for (const ChunkFilter& filter : storage.filters) {
      if (!can_encode(filter) && !contains(lossless, filter.name))
        throw UsageError(
            fmt::format("{} is stored with {}, which could change the other cells of a chunk.",
                        array.label, filter.name));
    }
    if (!std::ranges::all_of(storage.filters, can_encode))
      require_filters(dataset.get(), array.label);
    if (!storage.chunk.empty() &&
        (!storage.filters.empty() || storage.chunk_bytes() <= 4 * mebibyte))
      return {storage.chunk, storage.fill};
    Sides unit(array.sides.size(), 1);
    std::int64_t cells = 1 << 18;
    for (std::size_t axis = unit.size(); axis-- > 0; cells /= unit[axis])
      unit[axis] = std::min({array.sides[axis], cells, std::int64_t{axis > 0 ? 1024 : 1 << 18}});
    return {unit, storage.fill};
  } catch (const Failure& failure) {
    throw UsageError(fmt::format("cannot read {}: {}.", array.label, failure.what()));
  }

  void check_new(const NewArray& array) const override {
    if (array.layout.path.find('\0') != std::string::npos)
      throw UsageError(
          fmt::format("{} cannot be the name of a dataset.", quote(array.layout.path)));
  }

  void check_attribute(const std::string& name) const override {
    check_attributes({{name}}, path_);
    if (name.empty() || is_structural(name) || name == "chunkrun_format" ||
        name.find('\0') != std::string::npos)
      throw UsageError(fmt::format("the attribute {} cannot be changed in HDF5.", quote(name)));
  }

  void commit(const Edits& edits, const EditLimits& limits, bool& is_made) override {
    const std::shared_ptr<void> tidy(nullptr, [this](void*) { unlink(draft_.c_str()); });
    require_unchanged();
    require_written(clone_or_copy(target_, draft_), path_);
    try {
      edit_draft(edits, limits);
    } catch (const Failure& failure) {
      throw IoError(cannot_write(path_, failure.what()));
    }
    require_written(sync_path(draft_), path_);
    if (limits.stop.stop_requested()) throw Cancelled();
    require_unchanged();
    const std::string stamp = stamp_of(draft_);
    if (rename(draft_.c_str(), target_.c_str()) != 0) require_written(errno, path_);
    is_made = true;
    stamp_ = stamp;
    require_written(sync_paths({scratch_folder()}), path_);
  }

 private:
  void require_unchanged() const {
    if (stamp_of(target_) != stamp_)
      throw IoError(cannot_write(path_, "another program has changed it since it was opened"));
  }

  void edit_draft(const Edits& edits, const EditLimits& limits) const {
    std::optional<Lock> lock(std::in_place);
    const Id access(H5Pcreate(H5P_FILE_ACCESS));
    check(H5Pset_file_locking(access.get(), false, true));
    // The sieve would read 64 KiB for each row of a unit.
    check(H5Pset_sieve_buf_size(access.get(), 0));
    Id file(H5Fopen(draft_.c_str(), H5F_ACC_RDWR, access.get()));
    std::set<std::string> paths = edits.removed;
    for (const auto& entry : edits.added) paths.insert(entry.first);
    for (const auto& entry : edits.attributes) paths.insert(entry.first);
    for (const std::string& name : paths) {
      if (leaves_file(file.get(), name))
        throw UsageError(fmt::format("{} lies in another file than {}. Change that.", quote(name),
                                     quote(path_.string())));
    }
    lock.reset();
    make_edits(file.get(), edits, limits);
    lock.emplace();
    check(H5Fflush(file.get(), H5F_SCOPE_LOCAL));
    file.close();
  }

  fs::path path_;
  fs::path target_;
  fs::path draft_;
  WriterLock lock_;
  std::string stamp_;
};

}  // namespace
}  // namespace hdf5

std::unique_ptr<FileEditor> open_hdf5_editor(const std::filesystem::path& path) {
  return std::make_unique<hdf5::CopyingEditor>(path);
}

}  // namespace chunkrun
