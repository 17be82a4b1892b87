#include "netcdf3/netcdf3_file.hpp"

#include <fmt/format.h>

#include <array>
#include <chunkrun/core/descriptor.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/core/units.hpp>

#include "dataset/cell_copy.hpp"
#include "dataset/guarded_reader.hpp"
#include "libhdf5/hdf5_api.hpp"
#include "netcdf3/netcdf3_length.hpp"
#include "netcdf3/netcdf_library.hpp"

namespace chunkrun {
namespace {

namespace fs = std::filesystem;

// libnetcdf is not thread-safe, and calls libhdf5 as it starts, so the two share a lock.
using hdf5::Lock;
using Name = std::array<char, NC_MAX_NAME + 1>;

std::optional<ElementType> from_netcdf_type(nc_type type) {
  switch (type) {
    case NC_BYTE: return ElementType::int8;
    case NC_UBYTE: return ElementType::uint8;
    case NC_SHORT: return ElementType::int16;
    case NC_USHORT: return ElementType::uint16;
    case NC_INT: return ElementType::int32;
    case NC_UINT: return ElementType::uint32;
    case NC_INT64: return ElementType::int64;
    case NC_UINT64: return ElementType::uint64;
    case NC_FLOAT: return ElementType::float32;
    case NC_DOUBLE: return ElementType::float64;
    default: return std::nullopt;
  }
}

class OpenFile {
 public:
  explicit OpenFile(fs::path file) : path(std::move(file)), nc(quote(path.string())) {
    const Stream stream = open_to_read(path.c_str());
    if (!stream) check(errno);
    check_netcdf3_length(stream.get(), quote(path.string()));
    // libnetcdf takes some names for URLs and rewrites others, so it is never given the user's.
    const std::string name = fmt::format("/proc/self/fd/{}", fileno(stream.get()));
    const Lock lock;
    check(nc.open(name.c_str(), NC_NOWRITE, &id));
  }
  ~OpenFile() {
    const Lock lock;
    nc.close(id);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  void check(int status) const {
    if (status == NC_NOERR) return;
    throw UsageError(fmt::format("cannot read {}: {}. The file may be damaged.",
                                 quote(path.string()), nc.strerror(status)));
  }

  Attributes attributes_of(int variable) const {
    const Lock lock;
    int count = 0;
    nc.inq_varnatts(id, variable, &count);
    Attributes attributes;
    for (int i = 0; i < count; ++i) {
      if (auto found = attribute(variable, i)) attributes.push_back(std::move(*found));
    }
    return attributes;
  }

  fs::path path;
  NetcdfLibrary nc;
  int id = -1;

 private:
  std::optional<Attribute> attribute(int variable, int index) const {
    Name name{};
    nc_type stored = NC_NAT;
    std::size_t count = 0;
    if (nc.inq_attname(id, variable, index, name.data()) != NC_NOERR ||
        nc.inq_att(id, variable, name.data(), &stored, &count) != NC_NOERR)
      return std::nullopt;
    if (stored == NC_CHAR) {
      std::string text(count, '\0');
      if (nc.get_att_text(id, variable, name.data(), text.data()) != NC_NOERR) return std::nullopt;
      return Attribute{name.data(), text.substr(0, text.find('\0'))};
    }
    const std::optional<ElementType> type = from_netcdf_type(stored);
    if (!type || count == 0) return std::nullopt;
    std::vector<std::byte> bytes(count * static_cast<std::size_t>(size_of(*type)));
    if (nc.get_att(id, variable, name.data(), bytes.data()) != NC_NOERR) return std::nullopt;
    return Attribute{name.data(), Numbers{*type, std::move(bytes)}};
  }
};

class Netcdf3Reader final : public CellReader {
 public:
  Netcdf3Reader(std::shared_ptr<const OpenFile> file, int variable, std::int64_t cell_bytes)
      : file_(std::move(file)), variable_(variable), cell_bytes_(cell_bytes) {}

  // libnetcdf's own strided read takes one call a cell, so this reads by rows and picks from them.
  void read(const Selection& selection, std::byte* cells) override {
    const Lock lock;
    const auto is_solid = [](const AxisRange& range) { return range.step == 1; };
    if (std::all_of(selection.begin(), selection.end(), is_solid)) return get(selection, cells);
    const AxisRange& across = selection.back();
    const std::int64_t batch = std::max<std::int64_t>(16 * kibibyte / across.step, 1);
    Sides rows = counts_of(selection);
    rows.pop_back();
    Sides row(rows.size());
    Selection run = selection;
    do {
      for (std::size_t axis = 0; axis < row.size(); ++axis)
        run[axis] = {selection[axis].at(row[axis]), 1};
      for (std::int64_t first = 0; first < across.count; first += batch) {
        const CopyAxis picked{std::min(batch, across.count - first), across.step, 1};
        run.back() = {across.at(first), (picked.count - 1) * across.step + 1};
        buffer_.resize(static_cast<std::size_t>(run.back().count * cell_bytes_));
        get(run, buffer_.data());
        copy_cells({&picked, 1}, cell_bytes_, buffer_.data(), cells);
        cells += picked.count * cell_bytes_;
      }
    } while (advance(row, rows));
  }

 private:
  void get(const Selection& box, std::byte* cells) const {
    std::vector<std::size_t> start;
    std::vector<std::size_t> count;
    for (const AxisRange& range : box) {
      start.push_back(static_cast<std::size_t>(range.start));
      count.push_back(static_cast<std::size_t>(range.count));
    }
    const int status = file_->nc.get_vara(file_->id, variable_, start.data(), count.data(), cells);
    if (status != NC_NOERR) throw ReadFailure(file_->nc.strerror(status));
  }

  std::shared_ptr<const OpenFile> file_;
  int variable_;
  std::int64_t cell_bytes_;
  std::vector<std::byte> buffer_;
};

class Netcdf3Variable final : public Variable {
 public:
  Netcdf3Variable(std::shared_ptr<const OpenFile> file, int id, const std::string& name)
      : file_(std::move(file)), id_(id) {
    nc_type stored = NC_NAT;
    int rank = 0;
    file_->check(file_->nc.inq_var(file_->id, id, nullptr, &stored, &rank, nullptr, nullptr));
    std::vector<int> dimensions(static_cast<std::size_t>(rank));
    file_->check(file_->nc.inq_vardimid(file_->id, id, dimensions.data()));
    for (const int dimension : dimensions) {
      Name dimension_name{};
      std::size_t length = 0;
      file_->check(file_->nc.inq_dim(file_->id, dimension, dimension_name.data(), &length));
      dimension_paths_.push_back(fmt::format("/{}", dimension_name.data()));
      sides.push_back(static_cast<std::int64_t>(length));
    }
    path = name;
    label = quote(file_->path.string() + ":" + name);
    type = from_netcdf_type(stored);
    contents = "characters";
    is_text = !type;
    has_character_axis = is_text && !sides.empty();
    has_default_fill = true;
  }

  Attributes attributes() const override { return file_->attributes_of(id_); }
  std::vector<std::string> dimension_paths() const override { return dimension_paths_; }
  std::vector<std::string> texts() const override {
    std::string characters(static_cast<std::size_t>(product_of(sides)), '\0');
    read_cells(*this, *std::make_unique<Netcdf3Reader>(file_, id_, 1), all_of(sides),
               characters.data());
    return strings_of(characters, sides.empty() ? 1 : static_cast<std::size_t>(sides.back()));
  }

  std::vector<fs::path> files() const override { return {file_->path}; }

  std::unique_ptr<CellReader> open_reader(const Selection& /*wanted*/,
                                          std::int64_t /*most_cache_bytes*/) const override {
    return guarded(std::make_unique<Netcdf3Reader>(file_, id_, size_of(*type)), files());
  }

 private:
  std::shared_ptr<const OpenFile> file_;
  int id_;
  std::vector<std::string> dimension_paths_;
};

class Netcdf3File final : public InputFile {
 public:
  explicit Netcdf3File(const fs::path& file)
      : InputFile(file), file_(std::make_shared<const OpenFile>(file)) {}

  std::string format() const override {
    const Lock lock;
    int format = 0;
    file_->check(file_->nc.inq_format(file_->id, &format));
    if (format == NC_FORMAT_CLASSIC) return "NetCDF-3 classic";
    return format == NC_FORMAT_CDF5 ? "NetCDF-3 64-bit data" : "NetCDF-3 64-bit offset";
  }

  Attributes attributes() const override { return file_->attributes_of(NC_GLOBAL); }

  std::vector<std::string> variable_paths() const override {
    const Lock lock;
    int count = 0;
    file_->check(file_->nc.inq_nvars(file_->id, &count));
    std::vector<std::string> paths;
    for (int variable = 0; variable < count; ++variable) {
      Name name{};
      file_->check(file_->nc.inq_varname(file_->id, variable, name.data()));
      paths.push_back(fmt::format("/{}", name.data()));
    }
    return paths;
  }

  std::shared_ptr<const Variable> open(const std::string& name) const override {
    const Lock lock;
    int id = 0;
    if (!name.starts_with('/') || file_->nc.inq_varid(file_->id, name.c_str() + 1, &id) != NC_NOERR)
      return nullptr;
    return std::make_shared<Netcdf3Variable>(file_, id, name);
  }

 private:
  std::shared_ptr<const OpenFile> file_;
};

}  // namespace

std::shared_ptr<const InputFile> open_netcdf3_file(const fs::path& path) {
  return std::make_shared<Netcdf3File>(path);
}

}  // namespace chunkrun
