#include <fmt/format.h>

#include <chunkrun/api/dataset_spec.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <optional>

#include "datasets/caller_cells.hpp"
#include "datasets/output_spec.hpp"

namespace chunkrun {
namespace {

constexpr std::string_view dataset_mark = ":/";
constexpr std::string_view shared_mark = "shm://";

// Whether `text` up to `end` names a file, or a folder such as a Zarr store. A running job, or a
// folder that has the colon in its name, comes before such a folder.
bool is_file(std::string_view text, std::size_t end) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(text.substr(0, end), error);
  if (!std::filesystem::is_directory(status)) return std::filesystem::is_regular_file(status);
  return !text.substr(end).starts_with(dataset_mark) ||
         !(text.starts_with(shared_mark) ||
           std::filesystem::is_directory(text.substr(0, end + 1), error));
}

// Brackets with anything else in them, as in `height[m]`, are part of a name.
std::size_t start_of_slice(std::string_view text) {
  if (!text.ends_with(']')) return text.size();
  const std::size_t opening = text.find_last_not_of("0123456789+-:,. ", text.size() - 2);
  return opening != std::string_view::npos && text[opening] == '[' ? opening : text.size();
}

// `rest` is `[:/DATASET][SLICE]`.
DatasetSpec spec_of(std::string_view field, std::string_view file, std::string_view rest) {
  DatasetSpec spec{std::string(field), file};
  if (rest.starts_with(dataset_mark)) {
    const std::size_t end = start_of_slice(rest);
    spec.dataset = rest.substr(1, end - 1);
    rest.remove_prefix(end);
  }
  if (!rest.empty()) spec.slice = Slice::parse(rest);
  return spec;
}

// The reading of `FILE[:/DATASET][SLICE]` with the longest FILE that exists, if any does.
std::optional<DatasetSpec> with_existing_file(std::string_view field, std::string_view text) {
  for (std::size_t end = text.size(); end > 0; --end) {
    const std::string_view rest = text.substr(end);
    const bool may_end_here = rest.empty() || rest.starts_with(dataset_mark) ||
                              (rest.starts_with('[') && rest.find(']') == rest.size() - 1);
    if (may_end_here && is_file(text, end)) return spec_of(field, text.substr(0, end), rest);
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
  return std::min(end, start_of_slice(text));
}

DatasetSpec with_shared_job(std::string_view field, std::string_view text) {
  const std::size_t slice = start_of_slice(text);
  const std::size_t end = std::min(text.find('/', shared_mark.size()), slice);
  return {.field = std::string(field),
          .file = text.substr(0, end),
          .dataset = std::string(slice - end > 1 ? text.substr(end, slice - end) : ""),
          .slice = slice < text.size() ? Slice::parse(text.substr(slice)) : Slice(),
          .shared_job = std::string(text.substr(0, end).substr(shared_mark.size()))};
}

DatasetSpec with_any_file(std::string_view field, std::string_view text) {
  if (const auto spec = with_existing_file(field, text)) return *spec;
  if (text.starts_with(shared_mark)) return with_shared_job(field, text);
  const std::size_t end = end_of_new_file(text);
  return spec_of(field, text.substr(0, end), text.substr(end));
}

}  // namespace

DatasetSpec DatasetSpec::parse(std::string_view text) {
  if (const auto spec = with_existing_file("", text)) return *spec;
  const std::size_t equals = text.find('=');
  const bool has_field = equals != std::string_view::npos && is_identifier(text.substr(0, equals));
  const std::string_view field = has_field ? text.substr(0, equals) : "";
  const std::string_view rest = has_field ? text.substr(equals + 1) : text;
  DatasetSpec spec = with_any_file(field, rest);
  if (spec.file.empty()) {
    throw UsageError(
        fmt::format("{} names no file. Write it as [NAME=]FILE[:/DATASET][SLICE].", quote(text)));
  }
  std::error_code error;
  for (const std::string_view suffix :
       {".h5:", ".hdf5:", ".he5:", ".nc:", ".mat:", ".zarr:", ".tif:", ".tiff:"}) {
    if (spec.file.filename().string().find(suffix) == std::string::npos ||
        std::filesystem::exists(spec.file, error))
      continue;
    throw UsageError(fmt::format("in {}, the dataset must start with a slash, as in FILE:/DATASET.",
                                 quote(text)));
  }
  return spec;
}

void check_as_output(const DatasetSpec& spec) {
  if (spec.cells && !spec.cells->sink_for && !spec.cells->array_for)
    throw UsageError("what input_from() gives cannot be an output.");
  if (spec.shared_job) {
    throw UsageError(
        fmt::format("{} cannot be an output. Give a file, and share the job by a name.",
                    quote(spec.file.string())));
  }
  if (!spec.slice.empty())
    throw UsageError(
        fmt::format("an output cannot have a slice such as {}. Slice the input instead.",
                    quote(spec.slice.text())));
}

}  // namespace chunkrun
