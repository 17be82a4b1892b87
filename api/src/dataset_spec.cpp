#include <fmt/core.h>

#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <optional>

namespace chunkrun {
namespace {

constexpr std::string_view dataset_mark = ":/";

DatasetSpec split_at(std::string_view field, std::string_view text, std::size_t file_end) {
  return {std::string(field), text.substr(0, file_end),
          file_end < text.size() ? std::string(text.substr(file_end + 1)) : ""};
}

// The reading of `FILE[:/DATASET]` with the longest FILE that exists, if any does.
std::optional<DatasetSpec> with_existing_file(std::string_view field, std::string_view text) {
  for (std::size_t end = text.size(); end != std::string_view::npos && end > 0;
       end = text.rfind(dataset_mark, end - 1)) {
    std::error_code error;
    if (std::filesystem::is_regular_file(text.substr(0, end), error))
      return split_at(field, text, end);
  }
  return std::nullopt;
}

// A folder's name may end in a colon too.
std::size_t end_of_new_file(std::string_view text) {
  std::size_t end = text.find(dataset_mark);
  std::error_code error;
  while (end != std::string_view::npos &&
         std::filesystem::is_directory(text.substr(0, end + 1), error)) {
    end = text.find(dataset_mark, end + 1);
  }
  return end;
}

}  // namespace

DatasetSpec DatasetSpec::parse(std::string_view text) {
  if (const auto spec = with_existing_file("", text)) return *spec;
  const std::size_t equals = text.find('=');
  const bool has_field = equals != std::string_view::npos && is_identifier(text.substr(0, equals));
  const std::string_view field = has_field ? text.substr(0, equals) : "";
  const std::string_view rest = has_field ? text.substr(equals + 1) : text;
  DatasetSpec spec =
      with_existing_file(field, rest).value_or(split_at(field, rest, end_of_new_file(rest)));
  if (spec.file.empty()) {
    throw UsageError(
        fmt::format("{} names no file. Write it as [NAME=]FILE[:/DATASET].", quote(text)));
  }
  std::error_code error;
  for (const std::string_view suffix : {".h5:", ".hdf5:", ".he5:", ".nc:", ".mat:"}) {
    if (spec.file.filename().string().find(suffix) == std::string::npos ||
        std::filesystem::exists(spec.file, error))
      continue;
    throw UsageError(fmt::format("in {}, the dataset must start with a slash, as in FILE:/DATASET.",
                                 quote(text)));
  }
  return spec;
}

}  // namespace chunkrun
