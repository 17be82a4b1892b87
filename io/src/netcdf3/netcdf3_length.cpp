#include "netcdf3/netcdf3_length.hpp"

#include <fmt/format.h>
#include <netcdf.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chunkrun/core/error.hpp>
#include <cmath>
#include <vector>

namespace chunkrun {
namespace {

// Holds any of the header's numbers exactly, and their products without overflow.
using Bytes = long double;

Bytes padded(Bytes bytes) {
  return std::ceil(bytes / 4) * 4;
}

class HeaderWalk {
 public:
  HeaderWalk(std::FILE* file, Bytes length, const std::string& label)
      : file_(file), length_(length), label_(label), version_(number(4) & 0xff) {}

  Bytes end_of_cells() {
    const std::uint64_t records = count();
    for (std::uint64_t left = list_length(); left > 0; --left) {
      skip_name();
      dimensions_.push_back(count());
    }
    skip_attributes();
    std::vector<Extent> extents;
    for (std::uint64_t left = list_length(); left > 0; --left) extents.push_back(variable());
    const auto record_variables = std::count_if(
        extents.begin(), extents.end(), [](const Extent& extent) { return extent.is_record; });
    Bytes record = 0;
    for (const Extent& extent : extents) {
      if (extent.is_record) record += record_variables == 1 ? extent.bytes : padded(extent.bytes);
    }
    Bytes end = 0;
    for (const Extent& extent : extents) {
      if (extent.is_record && records == 0) continue;
      const Bytes earlier = extent.is_record ? (records - 1) * record : 0;
      end = std::max(end, extent.start + earlier + extent.bytes);
    }
    return end;
  }

 private:
  struct Extent {
    Bytes start = 0;
    Bytes bytes = 1;  // Of one record, if it has them.
    bool is_record = false;
  };

  [[noreturn]] void refuse() const {
    throw UsageError(fmt::format(
        "cannot open {}: its NetCDF header is damaged or incomplete, so copy or make it again.",
        label_));
  }

  std::uint64_t number(int bytes) {
    std::uint64_t value = 0;
    for (int i = 0; i < bytes; ++i) {
      const int byte = std::fgetc(file_);
      if (byte == EOF) refuse();
      value = value << 8 | static_cast<std::uint64_t>(byte);
    }
    return value;
  }

  std::uint64_t count() { return number(version_ == 5 ? 8 : 4); }

  std::uint64_t list_length() {
    number(4);  // The list's tag.
    return count();
  }

  Bytes type_size() {
    constexpr std::array sizes{1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    const std::uint64_t index = number(4) - 1;
    if (index >= sizes.size()) refuse();
    return sizes[index];
  }

  void skip(Bytes bytes) {
    if (bytes > length_ || fseeko(file_, static_cast<off_t>(padded(bytes)), SEEK_CUR) != 0)
      refuse();
  }

  // libnetcdf copies names into buffers of this size, however long they are.
  void skip_name() {
    const std::uint64_t length = count();
    if (length > NC_MAX_NAME) refuse();
    skip(length);
  }

  void skip_attributes() {
    for (std::uint64_t left = list_length(); left > 0; --left) {
      skip_name();
      const Bytes size = type_size();
      skip(size * count());
    }
  }

  Extent variable() {
    Extent extent;
    skip_name();
    for (std::uint64_t left = count(); left > 0; --left) {
      const std::uint64_t dimension = count();
      if (dimension >= dimensions_.size()) refuse();
      if (dimensions_[dimension] == 0) extent.is_record = true;
      extent.bytes *= std::max<std::uint64_t>(dimensions_[dimension], 1);
    }
    skip_attributes();
    extent.bytes *= type_size();
    count();  // Its size again, which is wrong for large variables.
    extent.start = number(version_ == 1 ? 4 : 8);
    return extent;
  }

  std::FILE* file_;
  Bytes length_;
  const std::string& label_;
  std::uint64_t version_;
  std::vector<std::uint64_t> dimensions_;
};

}  // namespace

void check_netcdf3_length(std::FILE* file, const std::string& label) {
  struct stat status {};
  fstat(fileno(file), &status);
  const Bytes needed = HeaderWalk(file, status.st_size, label).end_of_cells();
  if (needed <= status.st_size) return;
  throw UsageError(
      fmt::format("cannot open {}: it is truncated to {} of its {:.0f} bytes. The file is "
                  "incomplete, so copy or make it again.",
                  label, status.st_size, static_cast<double>(needed)));
}

}  // namespace chunkrun
