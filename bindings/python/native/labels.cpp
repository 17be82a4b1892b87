#include "labels.hpp"

namespace chunkrun::python {
namespace {

std::vector<std::string> texts_of(nb::handle list) {
  std::vector<std::string> texts;
  for (const nb::handle text : list) texts.push_back(text_of(text));
  return texts;
}

nb::object value_of(const std::string& text) {
  return python::to_python(text);
}

nb::object value_of(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(value_of(text));
  return list;
}

nb::object value_of(const Numbers& numbers) {
  return nb::make_tuple(std::string(name_of(numbers.type)),
                        nb::bytes(numbers.bytes.data(), numbers.bytes.size()));
}

Attributes attributes_of(nb::handle dict) {
  Attributes attributes;
  for (const auto [name, value] : nb::cast<nb::dict>(dict))
    attributes.push_back(attribute_of(name, value));
  return attributes;
}

std::vector<Dimension> dimensions_of(nb::handle list) {
  std::vector<Dimension> dimensions;
  for (const nb::handle pair : list)
    dimensions.push_back({text_of(pair[0]), nb::cast<std::int64_t>(pair[1])});
  return dimensions;
}

nb::list list_of(const std::vector<Dimension>& dimensions) {
  nb::list list;
  for (const Dimension& dimension : dimensions)
    list.append(nb::make_tuple(value_of(dimension.name), dimension.size));
  return list;
}

Companion companion_of(nb::handle given) {
  Companion companion{.name = text_of(given[0]),
                      .dimensions = dimensions_of(given[1]),
                      .attributes = attributes_of(given[2])};
  if (nb::isinstance<nb::list>(given[3])) {
    companion.texts = texts_of(given[3]);
    return companion;
  }
  const auto array = nb::cast<CallerArray>(given[3]);
  companion.type = array.type;
  companion.read = [array](std::int64_t first, std::int64_t count, void* cells) {
    CallerArray::Block block;
    for (const std::int64_t side : array.sides) block.push_back({0, side});
    if (!block.empty()) block.front() = {first, count};
    array.read(block, cells);
  };
  return companion;
}

nb::object values_in(const Companion& companion) {
  if (companion.texts) return value_of(*companion.texts);
  std::int64_t bytes = size_of(companion.type);
  for (const Dimension& dimension : companion.dimensions) bytes *= dimension.size;
  Numbers numbers{companion.type, std::vector<std::byte>(static_cast<std::size_t>(bytes))};
  without_gil([&] {
    companion.read(0, companion.dimensions.empty() ? 1 : companion.dimensions.front().size,
                   numbers.bytes.data());
  });
  return value_of(numbers);
}

}  // namespace

Attribute attribute_of(nb::handle name, nb::handle value) {
  if (nb::isinstance<nb::str>(value)) return {text_of(name), text_of(value)};
  if (nb::isinstance<nb::list>(value)) return {text_of(name), texts_of(value)};
  const auto bytes = nb::cast<nb::bytes>(value[1]);
  const auto* first = static_cast<const std::byte*>(bytes.data());
  return {text_of(name),
          Numbers{parse_element_type(text_of(value[0])), {first, first + bytes.size()}}};
}

nb::dict to_python(const Attributes& attributes) {
  nb::dict dict;
  for (const Attribute& attribute : attributes) {
    dict[value_of(attribute.name)] =
        std::visit([](const auto& value) { return value_of(value); }, attribute.value);
  }
  return dict;
}

Metadata metadata_from(nb::handle labels) {
  if (labels.is_none()) return {};
  Metadata metadata{.dimensions = dimensions_of(labels[0]),
                    .attributes = attributes_of(labels[1]),
                    .file_attributes = attributes_of(labels[3])};
  for (const nb::handle companion : labels[2])
    metadata.companions.push_back(companion_of(companion));
  return metadata;
}

nb::tuple to_python(const Metadata& metadata) {
  nb::list companions;
  for (const Companion& companion : metadata.companions) {
    companions.append(nb::make_tuple(
        value_of(companion.name), list_of(companion.dimensions), to_python(companion.attributes),
        nb::cpp_function([companion] { return values_in(companion); })));
  }
  return nb::make_tuple(list_of(metadata.dimensions), to_python(metadata.attributes), companions,
                        to_python(metadata.file_attributes));
}

}  // namespace chunkrun::python
