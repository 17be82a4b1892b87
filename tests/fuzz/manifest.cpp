#include "checkpoint/manifest.hpp"

#include <nlohmann/json.hpp>

#include "checkpoint/checksum.hpp"
#include "fuzz_target.hpp"

namespace chunkrun::test {

void fuzz(std::string_view input) {
  allowing_refusal([&] { parse_manifest(input); });
  // Chance would never get past the checksum.
  auto json = nlohmann::json::parse(input, nullptr, false);
  if (!json.is_object()) return;
  json.erase("crc");
  json["crc"] = crc_of(json.dump(-1, ' ', true));
  std::optional<Manifest> manifest;
  allowing_refusal([&] { manifest = parse_manifest(json.dump()); });
  if (manifest) require(parse_manifest(text_of(*manifest)) == *manifest, "a manifest reads back");
}

}  // namespace chunkrun::test
