#include "hdf5/output_metadata.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hdf5_hl.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <map>

namespace chunkrun {
namespace {

using hdf5::check;
using hdf5::Id;

// Stored in each output as the root's attribute `chunkrun_format`.
constexpr int output_format = 1;

// These describe the structure of the file that they came from.
constexpr std::array structural_attributes{
    "CLASS",         "DIMENSION_LIST", "DIMENSION_LABELS",    "NAME",       "REFERENCE_LIST",
    "_NCProperties", "_Netcdf4Dimid",  "_Netcdf4Coordinates", "_nc3_strict"};

Id line_of(std::size_t count) {
  const hsize_t side = count;
  return Id(count == 0 ? H5Screate(H5S_NULL) : H5Screate_simple(1, &side, nullptr));
}

Id text_type(std::size_t size) {
  Id type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type.get(), size));
  check(H5Tset_cset(type.get(), H5T_CSET_UTF8));
  if (size != H5T_VARIABLE) check(H5Tset_strpad(type.get(), H5T_STR_NULLPAD));
  return type;
}

void write_attribute(hid_t object, const std::string& name, const Id& type, const Id& space,
                     const void* value) {
  const Id creation(H5Pcreate(H5P_ATTRIBUTE_CREATE));
  check(H5Pset_char_encoding(creation.get(), H5T_CSET_UTF8));
  Id attribute(
      H5Acreate2(object, name.c_str(), type.get(), space.get(), creation.get(), H5P_DEFAULT));
  if (value != nullptr) check(H5Awrite(attribute.get(), type.get(), value));
  attribute.close();
}

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

void write_integer(hid_t object, const std::string& name, std::int32_t value) {
  write_attribute(object, name, hdf5::memory_type(ElementType::int32), Id(H5Screate(H5S_SCALAR)),
                  &value);
}

// A dimension without a coordinate is never written to, so it takes no room.
Id create_variable(OutputDraft& draft, const SharedVariable& variable) {
  const std::vector<hsize_t> sides(variable.sides.begin(), variable.sides.end());
  std::vector<hsize_t> chunk;
  if (variable.grows) {
    for (const hsize_t side : sides) chunk.push_back(std::max<hsize_t>(side, 1));
    chunk[0] = sides.size() == 1 ? 512 : 1;
  }
  const Companion* companion = variable.companion;
  const Id type =
      companion != nullptr && companion->texts
          ? text_type(H5T_VARIABLE)
          : hdf5::memory_type(companion != nullptr ? companion->type : ElementType::float32);
  Id id =
      OutputDraft::create_dataset_in(draft.root(), variable.group + variable.name, type, sides,
                                     variable.grows ? std::optional<std::size_t>(0) : std::nullopt,
                                     OutputDraft::dataset_creation_list(chunk));
  if (variable.is_dimension) {
    const std::string label =
        companion != nullptr
            ? variable.name
            : fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}", sides[0]);
    check(H5DSset_scale(id.get(), label.c_str()));
  }
  write_attributes(id.get(), variable.attributes);
  return id;
}

void copy_values(OutputDraft& draft, const SharedVariable& variable, const Id& id) {
  if (const auto& texts = variable.companion->texts) {
    return draft.locked([&] {
      check(H5Dwrite(id.get(), text_type(H5T_VARIABLE).get(), H5S_ALL, H5S_ALL, H5P_DEFAULT,
                     pointers_to(*texts).data()));
    });
  }
  const auto write_part = [&](std::int64_t first, std::int64_t count,
                              std::span<const std::byte> bytes) {
    draft.locked([&] {
      const Id in_file(H5Dget_space(id.get()));
      std::vector<hsize_t> sides(variable.sides.begin(), variable.sides.end());
      if (!sides.empty()) {
        std::vector<hsize_t> start(sides.size());
        start[0] = static_cast<hsize_t>(first);
        sides[0] = static_cast<hsize_t>(count);
        check(H5Sselect_hyperslab(in_file.get(), H5S_SELECT_SET, start.data(), nullptr,
                                  sides.data(), nullptr));
      }
      const Id in_memory(H5Screate_simple(static_cast<int>(sides.size()), sides.data(), nullptr));
      check(H5Dwrite(id.get(), hdf5::memory_type(variable.companion->type).get(), in_memory.get(),
                     in_file.get(), H5P_DEFAULT, bytes.data()));
    });
  };
  read_in_parts(*variable.companion, variable.sides.empty() ? 1 : variable.sides[0], write_part);
}

}  // namespace

bool is_structural(std::string_view attribute) {
  return contains(structural_attributes, attribute);
}

void write_attributes(hid_t object, const Attributes& attributes) {
  for (const auto& [name, value] : attributes) {
    if (name.empty() || is_structural(name) || check(H5Aexists(object, name.c_str())) > 0) continue;
    if (const auto* text = std::get_if<std::string>(&value)) {
      // A fixed length makes it NetCDF's `char`, the only text that every reader knows.
      write_attribute(object, name, text_type(std::max<std::size_t>(text->size(), 1)),
                      Id(H5Screate(H5S_SCALAR)), text->c_str());
    } else if (const auto* numbers = std::get_if<Numbers>(&value)) {
      write_attribute(
          object, name, hdf5::memory_type(numbers->type),
          line_of(numbers->bytes.size() / static_cast<std::size_t>(size_of(numbers->type))),
          numbers->bytes.data());
    } else {
      const std::vector<const char*> texts = pointers_to(std::get<std::vector<std::string>>(value));
      write_attribute(object, name, text_type(H5T_VARIABLE), line_of(texts.size()), texts.data());
    }
  }
}

void check_attributes(const Attributes& attributes, const std::string& dataset) {
  constexpr std::size_t longest_name = 65000;
  for (const Attribute& attribute : attributes) {
    if (attribute.name.size() <= longest_name) continue;
    throw UsageError(fmt::format("the attribute {}... of {} has too long a name. Shorten it.",
                                 quote(attribute.name.substr(0, 32)), quote(dataset)));
  }
}

void write_metadata(OutputDraft& draft, const OutputNames& names,
                    const Attributes& file_attributes) {
  std::map<std::string, Id> ids;
  std::int32_t dimension_count = 0;
  for (const SharedVariable& variable : names.variables) {
    Id& id = ids[variable.group + variable.name];
    draft.locked([&] {
      id = create_variable(draft, variable);
      if (variable.is_dimension) write_integer(id.get(), "_Netcdf4Dimid", dimension_count++);
    });
    if (variable.companion != nullptr) copy_values(draft, variable, id);
  }
  draft.locked([&] {
    const auto attach = [&](const Id& id, const std::string& group,
                            const std::vector<std::string>& dimensions) {
      for (unsigned axis = 0; axis < dimensions.size(); ++axis)
        check(H5DSattach_scale(id.get(), ids.at(group + dimensions[axis]).get(), axis));
    };
    for (const SharedVariable& variable : names.variables)
      attach(ids.at(variable.group + variable.name), variable.group, variable.dimensions);
    for (const OutputNames::OfDataset& dataset : names.datasets) {
      Id id(H5Dopen2(draft.root(), dataset.path.c_str(), H5P_DEFAULT));
      attach(id, dataset.group, dataset.dimensions);
      write_attributes(id.get(), dataset.attributes);
      id.close();
    }
    for (auto& variable : ids) variable.second.close();
    write_integer(draft.root(), "chunkrun_format", output_format);
    write_attributes(draft.root(), file_attributes);
  });
}

}  // namespace chunkrun
