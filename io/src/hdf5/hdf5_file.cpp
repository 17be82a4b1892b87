#include "hdf5/hdf5_file.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <map>

#include "cf/cf_decoding.hpp"
#include "dataset/guarded_reader.hpp"
#include "files/file_signature.hpp"
#include "hdf5/hdf5_readers.hpp"
#include "hdf5/virtual_reader.hpp"
#include "libhdf5/hdf5_attributes.hpp"
#include "libhdf5/hdf5_external.hpp"
#include "libhdf5/hdf5_open.hpp"
#include "libhdf5/hdf5_storage.hpp"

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

// Old versions of NetCDF do not mark their files, but they do give HDF5 the default fill value.
bool was_written_by_netcdf(hid_t dataset, ElementType type) {
  const auto has = [&](const char* object, const char* attribute) {
    return probe(H5Aexists_by_name(dataset, object, attribute, H5P_DEFAULT)) > 0;
  };
  if (has("/", "_NCProperties") || has("/", "_nc3_strict")) return true;
  const std::optional<std::uint64_t> fill = default_fill_bits(type);
  return fill && has(".", "DIMENSION_LIST") &&
         fill == hdf5::fill_bits_of(Id(H5Dget_create_plist(dataset)).get(), type);
}

// An open file, which its variables share. The caller holds a Lock.
class OpenHdf5 {
 public:
  using Links = std::vector<std::pair<std::string, H5L_type_t>>;

  explicit OpenHdf5(const fs::path& file) : path(file), id(hdf5::open_file(file)) {}

  // Groups are entered by hard links only, since others might lead round in circles.
  Links links() const {
    const auto collect = [](hid_t /*root*/, const char* name, const H5L_info_t* link,
                            void* found) -> herr_t {
      static_cast<Links*>(found)->emplace_back(fmt::format("/{}", name), link->type);
      return 0;
    };
    Links links;
    check(H5Lvisit(id.get(), H5_INDEX_NAME, H5_ITER_INC, collect, &links));
    return links;
  }

  // One walk serves all of the file's references, where libhdf5 would take one for each.
  std::string path_of(hid_t dataset, hobj_ref_t reference) {
    if (hdf5::file_name_of(dataset) != hdf5::file_name_of(id.get()))
      return hdf5::path_of_reference(dataset, reference);
    if (paths_.empty()) {
      for (const auto& [name, kind] : links()) {
        hobj_ref_t own{};
        if (kind == H5L_TYPE_HARD &&
            probe(H5Rcreate(&own, id.get(), name.c_str(), H5R_OBJECT, -1)) >= 0)
          paths_.emplace(own, name);
      }
    }
    const auto found = paths_.find(reference);
    return found == paths_.end() ? "" : found->second;
  }

  const fs::path path;
  const Id id;

 private:
  std::map<hobj_ref_t, std::string> paths_;
};

class Hdf5Variable final : public Variable {
 public:
  Hdf5Variable(Id dataset, std::shared_ptr<OpenHdf5> file, const std::string& name)
      : id_(std::move(dataset)),
        file_(std::move(file)),
        stored_(hdf5::attributes_of(id_.get())),
        is_virtual_(hdf5::is_virtual(id_.get())) {
    const Id stored_type(H5Dget_type(id_.get()));
    path = name;
    label = quote(file_->path.string() + ":" + name);
    sides = is_virtual_ ? hdf5::virtual_sides_of(id_.get(), label) : hdf5::sides_of(id_.get());
    type = hdf5::element_type_of(stored_type.get());
    contents = contents_of(stored_type.get());
    if (is_virtual_) return;
    chunk = hdf5::chunk_of(id_.get());
    codec = describe_filters(hdf5::filters_of(id_.get()));
    is_text = H5Tget_class(stored_type.get()) == H5T_STRING;
    // NetCDF's `char` has a last dimension for each string's length, and NumPy's S1 has none.
    has_character_axis = is_text && H5Tget_size(stored_type.get()) == 1 && !sides.empty() &&
                         !(sides.size() == 1 && is_scale(stored_));
    has_default_fill = type && was_written_by_netcdf(id_.get(), *type);
  }

  // NetCDF-4 needs a dataset for each dimension, even one without a coordinate.
  bool is_bare_dimension() const {
    return text_in(stored_, "NAME").starts_with("This is a netCDF dimension but not");
  }

  Attributes attributes() const override { return without_bookkeeping(stored_); }

  std::vector<std::string> dimension_paths() const override {
    std::vector<std::string> paths = refusing_damage(label, [&] {
      return hdf5::scale_paths_of(id_.get(), sides.size(),
                                  std::bind_front(&OpenHdf5::path_of, file_, id_.get()));
    });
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
    return refusing_damage(label, [&] {
      std::vector<fs::path> all = own_files();
      const auto add = [&](const std::vector<fs::path>& more) {
        all.insert(all.end(), more.begin(), more.end());
      };
      add(hdf5::files_on_way_to(file_->id.get(), path));
      if (is_virtual_) add(layout()->files);
      return all;
    });
  }

  std::unique_ptr<CellReader> open_reader(const Selection& wanted,
                                          std::int64_t most_cache_bytes) const override {
    return refusing_damage(label, [&] {
      if (is_virtual_) return hdf5::open_virtual_reader(layout(), *type);
      return guarded(hdf5::open_reader(id_.get(), *this, wanted, most_cache_bytes), own_files());
    });
  }

  std::vector<std::string> warnings() const override {
    return refusing_damage(
        label, [&] { return is_virtual_ ? layout()->warnings : std::vector<std::string>{}; });
  }

  std::vector<std::string> texts() const override {
    return refusing_damage(label, [&] {
      const Id stored(H5Dget_type(id_.get()));
      const auto read =
          std::bind_front(H5Dread, id_.get(), stored.get(), H5S_ALL, H5S_ALL, H5P_DEFAULT);
      const auto count = static_cast<std::size_t>(product_of(sides));
      if (!has_character_axis) return hdf5::texts_of(stored.get(), count, read);
      std::string characters(count, '\0');
      check(read(characters.data()));
      return strings_of(characters, static_cast<std::size_t>(sides.back()));
    });
  }

 private:
  std::vector<fs::path> own_files() const {
    std::vector<fs::path> all =
        is_virtual_ ? std::vector{hdf5::file_name_of(id_.get())} : hdf5::files_of(id_.get(), label);
    all.insert(all.begin(), file_->path);
    return all;
  }

  const std::shared_ptr<const hdf5::VirtualLayout>& layout() const {
    if (!layout_) layout_ = hdf5::layout_of(id_.get(), type.value_or(ElementType::float64), label);
    return layout_;
  }

  Id id_;
  std::shared_ptr<OpenHdf5> file_;
  Attributes stored_;
  bool is_virtual_;
  // The HDF5 lock guards it.
  mutable std::shared_ptr<const hdf5::VirtualLayout> layout_;
};

class Hdf5File final : public InputFile {
 public:
  explicit Hdf5File(const fs::path& file)
      : InputFile(file), file_(std::make_shared<OpenHdf5>(file)), id_(file_->id) {}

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

  Attributes attributes() const override { return group_attributes("/"); }

  Attributes group_attributes(const std::string& name) const override {
    return refusing_damage(quote(path().string()), [&] {
      if (!is_group(name)) return Attributes{};
      return without_bookkeeping(
          hdf5::attributes_of(Id(H5Oopen(id_.get(), name.c_str(), H5P_DEFAULT)).get()));
    });
  }

  std::vector<std::string> variable_paths() const override {
    return refusing_damage(quote(path().string()), [&] {
      std::vector<std::string> paths;
      for (const auto& [name, kind] : file_->links()) {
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
        variable = std::make_shared<Hdf5Variable>(std::move(object), file_, name);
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

  void refuse_unopenable(const std::string& name) const try {
    Id(H5Oopen(id_.get(), name.c_str(), H5P_DEFAULT)).close();
  } catch (const hdf5::Failure& failure) {
    throw UsageError(
        fmt::format("cannot open {}: {}. It may be damaged, or need a newer libhdf5 than this one, "
                    "{}.{}.{}. If so, save it again without libver='latest'.",
                    quote(path().string() + ":" + name), failure.what(), H5_VERS_MAJOR,
                    H5_VERS_MINOR, H5_VERS_RELEASE));
  }

  // Returns only if `name`, which cannot be opened, is simply absent.
  void refuse_broken_link(const std::string& name) const {
    fs::path walked;
    for (const fs::path& part : fs::path(name)) {
      walked /= part;
      if (open_if_present(id_.get(), walked)) continue;
      if (probe(H5Lexists(id_.get(), walked.c_str(), H5P_DEFAULT)) <= 0) return;
      const std::string target = target_of(walked);
      if (target.empty()) refuse_unopenable(walked);
      throw BrokenLink(
          fmt::format("{} in {} is a link to {}, which is missing or unreadable. Put that back.",
                      quote(walked.string()), quote(path().string()), quote(target)));
    }
  }

  std::shared_ptr<OpenHdf5> file_;
  const Id& id_;
};

}  // namespace

std::shared_ptr<const InputFile> open_hdf5_file(const fs::path& path) {
  const hdf5::Lock lock;
  return std::make_shared<Hdf5File>(path);
}

}  // namespace chunkrun
