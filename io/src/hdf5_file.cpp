#include "hdf5_file.hpp"

#include <fmt/core.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>

#include "file_signature.hpp"
#include "guarded_reader.hpp"
#include "hdf5_attributes.hpp"
#include "hdf5_open.hpp"
#include "hdf5_readers.hpp"
#include "hdf5_sources.hpp"
#include "hdf5_storage.hpp"

namespace chunkrun {
namespace {

namespace fs = std::filesystem;
using hdf5::check;
using hdf5::Id;
using hdf5::probe;

template <class Call>
auto refusing_damage(const std::string& label, Call call) {
  const hdf5::Lock lock;
  const auto refusal = [&](const std::exception& cause) {
    return UsageError(
        fmt::format("cannot read {}: {}. The file may be damaged.", label, cause.what()));
  };
  try {
    return call();
  } catch (const hdf5::Failure& failure) {
    throw refusal(failure);
  } catch (const ReadFailure& failure) {
    throw refusal(failure);
  }
}

Id open_if_present(hid_t file, const std::string& path) {
  const hid_t opened = probe(H5Oopen(file, path.c_str(), H5P_DEFAULT));
  return opened < 0 ? Id() : Id(opened);
}

std::string_view contents_of(hid_t type) {
  switch (H5Tget_class(type)) {
    case H5T_STRING: return "strings";
    case H5T_COMPOUND: return "compound records";
    case H5T_ARRAY:
    case H5T_VLEN: return "arrays";
    case H5T_REFERENCE: return "references";
    default: return "opaque values";
  }
}

bool is_scale(const Attributes& attributes) {
  return text_in(attributes, "CLASS") == "DIMENSION_SCALE";
}

Attributes without_bookkeeping(Attributes attributes) {
  if (is_scale(attributes)) erase_attributes(attributes, {"CLASS", "NAME"});
  erase_attributes(attributes, {"DIMENSION_LABELS", "_Netcdf4Dimid", "_Netcdf4Coordinates",
                                "_NCProperties", "_nc3_strict", "chunkrun_format"});
  std::erase_if(attributes, [](const Attribute& attribute) {
    return attribute.name.starts_with("MATLAB_") || attribute.name.starts_with("_Quantize");
  });
  return attributes;
}

class Hdf5Variable final : public Variable {
 public:
  Hdf5Variable(Id dataset, fs::path file, const std::string& name)
      : id_(std::move(dataset)), file_(std::move(file)), stored_(hdf5::attributes_of(id_.get())) {
    const Id stored_type(H5Dget_type(id_.get()));
    path = name;
    label = quote(file_.string() + ":" + name);
    sides = hdf5::sides_of(id_.get());
    type = hdf5::element_type_of(stored_type.get());
    contents = contents_of(stored_type.get());
    chunk = hdf5::chunk_of(id_.get());
    codec = describe_filters(hdf5::filters_of(id_.get()));
  }

  // NetCDF-4 needs a dataset for each dimension, even one without a coordinate.
  bool is_bare_dimension() const {
    return text_in(stored_, "NAME").starts_with("This is a netCDF dimension but not");
  }

  Attributes attributes() const override { return without_bookkeeping(stored_); }

  std::vector<std::string> dimension_paths() const override {
    const hdf5::Lock lock;
    std::vector<std::string> paths = hdf5::scale_paths_of(id_.get(), sides.size());
    if (!paths.empty() && is_scale(stored_)) paths.front() = path;
    for (const Attribute& attribute : stored_) {
      const auto* labels = std::get_if<std::vector<std::string>>(&attribute.value);
      if (attribute.name != "DIMENSION_LABELS" || labels == nullptr) continue;
      for (std::size_t axis = 0; axis < std::min(paths.size(), labels->size()); ++axis) {
        if (paths[axis].empty() && is_identifier((*labels)[axis]))
          paths[axis] = fs::path(path).replace_filename((*labels)[axis]);
      }
    }
    return paths;
  }

  std::vector<fs::path> files() const override {
    return refusing_damage(label, [&] { return hdf5::files_behind(id_.get(), file_, label); });
  }

  std::unique_ptr<CellReader> open_reader(const Selection& wanted,
                                          std::int64_t most_cache_bytes) const override {
    return refusing_damage(label, [&] {
      return guarded(hdf5::open_reader(id_.get(), *this, wanted, most_cache_bytes), files());
    });
  }

 private:
  Id id_;
  fs::path file_;
  Attributes stored_;
};

class Hdf5File final : public InputFile {
 public:
  explicit Hdf5File(const fs::path& file) : InputFile(file), id_(hdf5::open_file(file)) {}

  std::string format() const override {
    if (signature_of(path()).starts_with("MATLAB")) return "MATLAB 7.3";
    const hdf5::Lock lock;
    if (probe(H5Lexists(id_.get(), "HDFEOS", H5P_DEFAULT)) > 0) return "HDF-EOS5";
    // Older versions of NetCDF mark only their dimensions.
    const std::vector<std::string> paths = variable_paths();
    const auto has = [&](const std::string& object, const char* attribute) {
      return probe(H5Aexists_by_name(id_.get(), object.c_str(), attribute, H5P_DEFAULT)) > 0;
    };
    const bool is_netcdf = has("/", "_NCProperties") || has("/", "_nc3_strict") ||
                           std::any_of(paths.begin(), paths.end(), [&](const std::string& name) {
                             return has(name, "_Netcdf4Dimid");
                           });
    return is_netcdf ? "NetCDF-4" : "HDF5";
  }

  Attributes attributes() const override {
    return refusing_damage(quote(path().string()), [&] {
      const Id root(H5Oopen(id_.get(), "/", H5P_DEFAULT));
      return without_bookkeeping(hdf5::attributes_of(root.get()));
    });
  }

  // Groups are entered by hard links only, since others might lead round in circles.
  std::vector<std::string> variable_paths() const override {
    using Links = std::vector<std::pair<std::string, H5L_type_t>>;
    const auto collect = [](hid_t /*root*/, const char* name, const H5L_info_t* link,
                            void* found) -> herr_t {
      static_cast<Links*>(found)->emplace_back(fmt::format("/{}", name), link->type);
      return 0;
    };
    return refusing_damage(quote(path().string()), [&] {
      Links links;
      check(H5Lvisit(id_.get(), H5_INDEX_NAME, H5_ITER_INC, collect, &links));
      std::vector<std::string> paths;
      for (const auto& [name, kind] : links) {
        const Id object = open_if_present(id_.get(), name);
        // A soft link that works is another name for something that is listed.
        if (!object || (kind != H5L_TYPE_SOFT && H5Iget_type(object.get()) == H5I_DATASET))
          paths.push_back(name);
      }
      return paths;
    });
  }

  std::shared_ptr<const Variable> open(const std::string& name) const override {
    return refusing_damage(quote(path().string() + ":" + name), [&] {
      std::shared_ptr<Hdf5Variable> variable;
      Id object = open_if_present(id_.get(), name);
      if (!object) refuse_broken_link(name);
      if (object && H5Iget_type(object.get()) == H5I_DATASET)
        variable = std::make_shared<Hdf5Variable>(std::move(object), path(), name);
      return variable && variable->is_bare_dimension() ? nullptr : variable;
    });
  }

  bool is_group(const std::string& name) const override {
    const hdf5::Lock lock;
    const Id object = open_if_present(id_.get(), name);
    return object && H5Iget_type(object.get()) == H5I_GROUP;
  }

 private:
  // Empty for a hard link.
  std::string target_of(const std::string& name) const {
    H5L_info_t link{};
    check(H5Lget_info(id_.get(), name.c_str(), &link, H5P_DEFAULT));
    if (link.type != H5L_TYPE_SOFT && link.type != H5L_TYPE_EXTERNAL) return {};
    std::vector<char> value(link.u.val_size + 1);
    check(H5Lget_val(id_.get(), name.c_str(), value.data(), link.u.val_size, H5P_DEFAULT));
    if (link.type == H5L_TYPE_SOFT) return value.data();
    const char* file = nullptr;
    const char* object = nullptr;
    check(H5Lunpack_elink_val(value.data(), link.u.val_size, nullptr, &file, &object));
    return fmt::format("{}:{}", file, object);
  }

  // Returns only if `name`, which cannot be opened, is simply absent.
  void refuse_broken_link(const std::string& name) const {
    fs::path walked;
    for (const fs::path& part : fs::path(name)) {
      walked /= part;
      if (open_if_present(id_.get(), walked)) continue;
      if (probe(H5Lexists(id_.get(), walked.c_str(), H5P_DEFAULT)) <= 0) return;
      const std::string target = target_of(walked);
      if (target.empty()) throw hdf5::Failure("it cannot be opened");
      throw UsageError(
          fmt::format("{} in {} is a link to {}, which is missing or unreadable. Put that back.",
                      quote(walked.string()), quote(path().string()), quote(target)));
    }
  }

  Id id_;
};

}  // namespace

std::shared_ptr<const InputFile> open_hdf5_file(const fs::path& path) {
  const hdf5::Lock lock;
  return std::make_shared<Hdf5File>(path);
}

}  // namespace chunkrun
