#include "checkpoint/manifest.hpp"

#include <fmt/format.h>

#include <array>
#include <chunkrun/core/plan.hpp>
#include <chunkrun/core/text.hpp>
#include <nlohmann/json.hpp>

#include "checkpoint/checksum.hpp"

namespace chunkrun {
namespace {

using Json = nlohmann::json;

// In the order of SavedItem::Kind.
constexpr std::array<std::string_view, 4> groups{"fields", "snapshots", "receivers", "series"};

std::string dumped(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Json json_of(const SavedItem& item) {
  Json json{{"group", groups.at(static_cast<std::size_t>(item.kind))},
            {"name", item.name},
            {"slice", item.slice},
            {"step", item.step},
            {"place", item.place},
            {"block", {item.block.rows, item.block.cols}},
            {"checksum", item.checksum},
            {"converged", item.converged}};
  if (!item.caveat.empty()) json["caveat"] = item.caveat;
  return json;
}

[[noreturn]] void malformed() {
  throw UsageError("its manifest is malformed");
}

template <class Integer>
Integer number_in(const Json& json, Integer most) {
  if (!json.is_number_unsigned() || json.get<std::uint64_t>() > static_cast<std::uint64_t>(most))
    malformed();
  return json.get<Integer>();
}

const Json& array_in(const Json& json) {
  if (!json.is_array()) malformed();
  return json;
}

SavedItem item_in(const Json& json) {
  const auto* group = std::find(groups.begin(), groups.end(), json.at("group").get<std::string>());
  if (group == groups.end()) malformed();
  SavedItem item{.kind = static_cast<SavedItem::Kind>(group - groups.begin()),
                 .name = json.at("name").get<std::string>(),
                 .slice = number_in(json.at("slice"), max_grid_cells),
                 .step = number_in(json.at("step"), max_steps),
                 .place = number_in(json.at("place"), max_grid_side),
                 .block = {number_in(json.at("block").at(0), max_grid_side),
                           number_in(json.at("block").at(1), max_grid_side)},
                 .checksum = number_in(json.at("checksum"), UINT64_MAX),
                 .converged = json.at("converged").get<bool>(),
                 .caveat = json.value("caveat", "")};
  const Shape block = item.block;
  if (!is_identifier(item.name) || block.rows < 1 || block.cols < 1) malformed();
  // A grid's block is read whole.
  constexpr std::int64_t most_block_cells = std::int64_t{1} << 24;
  if (item.has_rows() ? block.rows > item.step : block.rows > most_block_cells / block.cols)
    malformed();
  return item;
}

Manifest manifest_in(Json json) {
  const auto format = number_in(json.at("format"), INT64_MAX);
  if (format > checkpoint_format) {
    throw NewerCheckpoint(
        fmt::format("has format {}, which is newer than the format {} that this version reads",
                    format, checkpoint_format));
  }
  const auto crc = number_in(json.at("crc"), UINT32_MAX);
  json.erase("crc");
  if (crc != crc_of(dumped(json))) throw UsageError("its manifest fails its checksum");
  if (format < 1) malformed();
  Manifest manifest{.slice = number_in(json.at("slice"), max_grid_cells),
                    .step = number_in(json.at("step"), max_steps),
                    .fingerprint = json.at("fingerprint").get<Fingerprint>(),
                    .has_volumes = format >= 3};
  for (const Json& item : array_in(json.at("records"))) manifest.items.push_back(item_in(item));
  for (const Json& part : array_in(json.at("parts")))
    manifest.parts[number_in(part.at(0), max_grid_cells)] = number_in(part.at(1), UINT32_MAX);
  return manifest;
}

}  // namespace

std::string SavedItem::dataset() const {
  return fmt::format("/{}/{}", groups.at(static_cast<std::size_t>(kind)), name);
}

std::string text_of(const Manifest& manifest) {
  const bool has_series =
      std::ranges::count(manifest.items, SavedItem::Kind::series, &SavedItem::kind) > 0;
  Json json{{"format", manifest.has_volumes ? 3
                       : has_series         ? 2
                                            : 1},
            {"slice", manifest.slice},
            {"step", manifest.step},
            {"fingerprint", manifest.fingerprint},
            {"parts", manifest.parts},
            {"records", Json::array()}};
  for (const SavedItem& item : manifest.items) json["records"].push_back(json_of(item));
  json["crc"] = crc_of(dumped(json));
  return dumped(json);
}

Manifest parse_manifest(std::string_view text) {
  // Printing recurses, so the depth is bounded first.
  constexpr std::int64_t deepest = 32;
  std::int64_t depth = 0;
  bool is_in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      is_in_string = !is_in_string;
    } else if (!is_in_string && (text[i] == ']' || text[i] == '}')) {
      --depth;
    } else if (!is_in_string && (text[i] == '[' || text[i] == '{') && ++depth > deepest) {
      malformed();
    }
  }
  try {
    return manifest_in(Json::parse(text));
  } catch (const Json::exception&) {
    malformed();
  }
}

}  // namespace chunkrun
