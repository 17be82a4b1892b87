#include "dataset/input_file.hpp"

#include <fmt/format.h>

#include <chunkrun/core/error.hpp>

#include "dataset/cell_copy.hpp"

namespace chunkrun {

std::shared_ptr<const Variable> InputFile::find(const std::string& path) const {
  try {
    return open(path);
  } catch (const UsageError&) {
    return nullptr;
  }
}

bool InputFile::fails_to_open(const std::string& path) const try {
  open(path);
  return false;
} catch (const UsageError&) {
  return true;
}

std::shared_ptr<const Variable> InputFile::find_near(const std::string& from,
                                                     const std::string& name) const {
  for (auto group = std::filesystem::path(from).parent_path();; group = group.parent_path()) {
    if (auto variable = find((group / name).lexically_normal())) return variable;
    if (!group.has_relative_path()) return nullptr;
  }
}

void read_cells(const Variable& variable, CellReader& reader, const Selection& selection,
                void* cells) {
  const Selection stored = ascending(selection);
  auto* bytes = static_cast<std::byte*>(cells);
  try {
    reader.read(stored, bytes);
  } catch (const ReadFailure& failure) {
    throw IoError(fmt::format("cannot read the cells {} of {}: {}. The file may be damaged.",
                              format_selection(stored), variable.label, failure.what()));
  }
  for (std::size_t axis = 0; axis < selection.size(); ++axis) {
    if (selection[axis].step < 0)
      reverse_axis(bytes, counts_of(selection), axis, size_of(*variable.type));
  }
}

std::string path_from_root(const std::string& name) {
  std::string path;
  for (const std::filesystem::path& part : std::filesystem::path(name).relative_path()) {
    if (!part.empty() && part != ".") path += fmt::format("/{}", part.string());
  }
  return path.empty() ? "/" : path;
}

std::string base_name(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

std::vector<std::string> strings_of(std::string_view characters, std::size_t length) {
  std::vector<std::string> strings;
  for (std::size_t start = 0; start < characters.size() && length > 0; start += length) {
    std::string_view text = characters.substr(start, length);
    text = text.substr(0, text.find('\0'));
    strings.emplace_back(text.substr(0, text.find_last_not_of(' ') + 1));
  }
  return strings;
}

}  // namespace chunkrun
