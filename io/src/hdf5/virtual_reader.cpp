#include "hdf5/virtual_reader.hpp"

#include <algorithm>
#include <array>
#include <list>

#include "hdf5/hdf5_readers.hpp"
#include "libhdf5/hdf5_open.hpp"
#include "libhdf5/hdf5_storage.hpp"

namespace chunkrun::hdf5 {
namespace {

class VirtualReader final : public CellReader {
 public:
  VirtualReader(std::shared_ptr<const VirtualLayout> layout, ElementType type)
      : layout_(std::move(layout)), type_(memory_type(type)) {}

  void read(const Selection& selection, std::byte* cells) override {
    const Sides counts = counts_of(selection);
    locked([&] {
      read(*layout_, space_of(layout_->sides, selection), space_of(counts, all_of(counts)), cells);
    });
  }

 private:
  // The cells of `wanted` go to those of `in_memory`, in the same order.
  void read(const VirtualLayout& layout, const Id& wanted, const Id& in_memory, std::byte* cells) {
    check(H5Dfill(&layout.fill, type_.get(), cells, type_.get(), in_memory.get()));
    std::array<hsize_t, H5S_MAX_RANK> first{};
    std::array<hsize_t, H5S_MAX_RANK> last{};
    check(H5Sget_select_bounds(wanted.get(), first.data(), last.data()));
    for (const VirtualLayout::Mapping& mapping : layout.mappings) {
      bool is_near = true;
      for (std::size_t axis = 0; axis < mapping.bounds.size(); ++axis) {
        const AxisRange& range = mapping.bounds[axis];
        is_near = is_near && static_cast<hsize_t>(range.start) <= last[axis] &&
                  range.start + range.count > static_cast<std::int64_t>(first[axis]);
      }
      if (!is_near) continue;
      const Id supplied = mapping.in_virtual.in(layout.sides, mapping.virtual_end);
      const Id to(H5Sselect_project_intersection(wanted.get(), in_memory.get(), supplied.get()));
      if (check(H5Sget_select_npoints(to.get())) == 0) continue;
      const VirtualSource& source = *mapping.source;
      Id from = mapping.in_source.in(source.sides, mapping.source_end);
      // A scalar has nothing to choose from.
      if (!source.sides.empty())
        from = Id(H5Sselect_project_intersection(supplied.get(), from.get(), wanted.get()));
      read(source, from, to, cells);
    }
  }

  void read(const VirtualSource& source, const Id& wanted, const Id& in_memory, std::byte* cells) {
    if (source.layout) return read(*source.layout, wanted, in_memory, cells);
    const auto require_whole = [&] {
      for (const WatchedFile& file : source.files) file.require_whole(true);
    };
    require_whole();
    check(H5Dread(open(source), type_.get(), in_memory.get(), wanted.get(), H5P_DEFAULT, cells));
    require_whole();
  }

  hid_t open(const VirtualSource& source) try {
    // Each takes a descriptor, and libhdf5 gives it caches of over a MiB.
    constexpr std::size_t most_open = 4;
    const auto found = std::find_if(open_.begin(), open_.end(),
                                    [&](const auto& entry) { return entry.first == &source; });
    if (found != open_.end()) {
      open_.splice(open_.begin(), open_, found);
    } else {
      if (open_.size() == most_open) open_.pop_back();
      open_.emplace_front(
          &source, Id(H5Dopen2(open_file(source.file).get(), source.dataset.c_str(), H5P_DEFAULT)));
    }
    return open_.front().second.get();
  } catch (const UsageError& error) {
    const std::string message = error.what();
    throw ReadFailure(message.substr(0, message.find_last_not_of('.') + 1));
  }

  std::shared_ptr<const VirtualLayout> layout_;
  Id type_;
  // The latest used is first. The HDF5 lock guards it.
  std::list<std::pair<const VirtualSource*, Id>> open_;
};

}  // namespace

std::unique_ptr<CellReader> open_virtual_reader(std::shared_ptr<const VirtualLayout> layout,
                                                ElementType type) {
  return std::make_unique<VirtualReader>(std::move(layout), type);
}

}  // namespace chunkrun::hdf5
