#include "libhdf5/hdf5_attributes.hpp"

#include <chunkrun/core/text.hpp>
#include <memory>

#include "cf/cf_decoding.hpp"
#include "libhdf5/hdf5_open.hpp"

namespace chunkrun::hdf5 {
namespace {

using LibraryMemory = std::unique_ptr<void, herr_t (*)(void*)>;

std::size_t value_count(hid_t attribute) {
  return static_cast<std::size_t>(
      check(H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute)).get())));
}

std::optional<Attribute> read_attribute(hid_t object, const std::string& name) {
  const Id attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const Id stored(H5Aget_type(attribute.get()));
  if (H5Tget_class(stored.get()) == H5T_STRING) {
    std::vector<std::string> texts =
        texts_of(stored.get(), value_count(attribute.get()),
                 std::bind_front(H5Aread, attribute.get(), stored.get()));
    return texts.size() == 1 ? Attribute{name, texts.front()} : Attribute{name, std::move(texts)};
  }
  const std::optional<ElementType> type = element_type_of(stored.get());
  const std::size_t count = value_count(attribute.get());
  if (!type || count == 0) return std::nullopt;
  Numbers numbers{*type, std::vector<std::byte>(count * static_cast<std::size_t>(size_of(*type)))};
  check(H5Aread(attribute.get(), memory_type(*type).get(), numbers.bytes.data()));
  return Attribute{name, std::move(numbers)};
}

std::vector<std::string> attribute_names(hid_t object) {
  const auto collect = [](hid_t /*object*/, const char* name, const H5A_info_t* /*info*/,
                          void* found) -> herr_t {
    static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    return 0;
  };
  std::vector<std::string> names;
  // Not every object tracks the order in which its attributes were made.
  if (probe(H5Aiterate2(object, H5_INDEX_CRT_ORDER, H5_ITER_INC, nullptr, collect, &names)) < 0) {
    names.clear();
    check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &names));
  }
  return names;
}

}  // namespace

std::vector<std::string> texts_of(hid_t type, std::size_t count,
                                  const std::function<herr_t(void*)>& read) {
  std::vector<std::string> texts;
  if (count == 0) return {""};
  if (check(H5Tis_variable_str(type)) > 0) {
    std::vector<char*> pointers(count);
    check(read(static_cast<void*>(pointers.data())));
    for (char* characters : pointers) {
      const LibraryMemory owned(characters, H5free_memory);
      texts.emplace_back(owned ? characters : "");
    }
    return texts;
  }
  const std::size_t size = H5Tget_size(type);
  std::string all(count * size, '\0');
  check(read(all.data()));
  for (std::size_t i = 0; i < count; ++i) {
    std::string& text = texts.emplace_back(all, i * size, size);
    text.resize(std::min(text.find('\0'), size));
    if (H5Tget_strpad(type) == H5T_STR_SPACEPAD) text.resize(text.find_last_not_of(' ') + 1);
  }
  return texts;
}

std::string path_of_reference(hid_t dataset, hobj_ref_t reference) {
  try {
    return text_from([&](char* text, std::size_t size) {
      return H5Rget_name(dataset, H5R_OBJECT, &reference, text, size);
    });
  } catch (const Failure&) {
    return {};
  }
}

Attributes attributes_of(hid_t object) {
  Attributes attributes;
  for (const std::string& name : attribute_names(object)) {
    std::optional<Attribute> attribute;
    try {
      attribute = read_attribute(object, name);
    } catch (const Failure&) {
      attribute.reset();
    }
    // One that the cells' values depend on stays, so that its loss is reported.
    if (!attribute && contains(cf_encoding_names, name)) attribute = {name, "unreadable"};
    if (attribute) attributes.push_back(std::move(*attribute));
  }
  return attributes;
}

// The dimension scale library's own calls trust the attribute's shape and type.
std::vector<std::string> scale_paths_of(hid_t dataset, std::size_t rank,
                                        const std::function<std::string(hobj_ref_t)>& path_of) {
  std::vector<std::string> paths(rank);
  if (probe(H5Aexists(dataset, "DIMENSION_LIST")) <= 0) return paths;
  std::vector<hvl_t> lists(rank);
  try {
    const Id attribute(H5Aopen(dataset, "DIMENSION_LIST", H5P_DEFAULT));
    if (value_count(attribute.get()) != rank) return paths;
    check(H5Aread(attribute.get(), Id(H5Tvlen_create(H5T_STD_REF_OBJ)).get(), lists.data()));
  } catch (const Failure&) {
    return paths;
  }
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const LibraryMemory owned(lists[axis].p, H5free_memory);
    if (lists[axis].len > 0) paths[axis] = path_of(*static_cast<hobj_ref_t*>(owned.get()));
  }
  return paths;
}

}  // namespace chunkrun::hdf5
