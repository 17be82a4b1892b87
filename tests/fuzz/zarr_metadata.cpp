#include "dataset/input_file.hpp"
#include "fuzz_target.hpp"
#include "zarr/journal.hpp"

namespace chunkrun::test {
namespace {

void use_as_array(const zarr::Json& document) {
  const zarr::Json& attributes = zarr::member(document, "attributes");
  for (const Attribute& attribute : zarr::attributes_in(attributes)) zarr::json_of(attribute);
  zarr::marker_in(zarr::member(attributes, "_FillValue"), ElementType::float32);
  const zarr::ArrayFormat array = zarr::parse_array(document, attributes);
  require(array.chunk.size() == array.sides.size(), "a chunk has the array's axes");
  Sides last;
  for (const std::int64_t side : array.sides) last.push_back(std::max<std::int64_t>(side - 1, 0));
  const zarr::ChunkPlace place = array.place_of(last);
  require(place.entry < array.chunks_in_shard(), "a chunk has an entry in its shard");
  require(place.key.find("..") == std::string::npos, "a key stays in the array's folder");
  if (!array.type || array.chunk_bytes() > 1 << 16) return;
  std::vector<std::byte> cells(static_cast<std::size_t>(array.chunk_bytes()));
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = static_cast<std::byte>(i * 7);
  std::vector<std::byte> stored(cells.size());
  std::vector<std::byte> back(cells.size());
  array.transpose(cells.data(), stored.data(), true);
  array.transpose(stored.data(), back.data(), false);
  require(back == cells, "a transpose is undone");
}

}  // namespace

void fuzz(std::string_view input) try {
  const zarr::Json document = zarr::parse_json(input);
  zarr::text_of(document);
  if (!document.contains("format")) return use_as_array(document);
  for (const auto& entry : zarr::Journal::parse(document).put) {
    require((std::filesystem::path("/store") / entry.first)
                .lexically_normal()
                .string()
                .starts_with("/store/"),
            "a journal stays in its store");
  }
} catch (const ReadFailure& failure) {
  require(printable(failure.what()) == failure.what(), "a refusal is printable");
}

}  // namespace chunkrun::test
