#include <fmt/format.h>

#include <array>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/compression.hpp>

namespace chunkrun {
namespace {

struct CodecFacts {
  std::string_view name;
  Compression::Codec codec;
  int least_level;
  int default_level;
  int most_level;

  int checked(std::optional<std::int64_t> level, std::string_view spelling) const {
    if (level && *level >= least_level && *level <= most_level) return static_cast<int>(*level);
    throw UsageError(fmt::format("{} is not a level of {}. Choose a whole number from {} to {}.",
                                 quote(spelling), name, least_level, most_level));
  }
};

constexpr std::array<CodecFacts, 2> codecs{
    {{"gzip", Compression::Codec::gzip, 0, 4, 9}, {"zstd", Compression::Codec::zstd, 1, 3, 22}}};

}  // namespace

Compression Compression::parse(std::string_view text) {
  if (text == "none") return {};
  const std::size_t colon = text.find(':');
  for (const CodecFacts& facts : codecs) {
    if (text.substr(0, colon) != facts.name) continue;
    if (colon == std::string_view::npos) return {facts.codec, facts.default_level};
    const std::string_view level = text.substr(colon + 1);
    return {facts.codec, facts.checked(parse_integer(level), level)};
  }
  throw UsageError(fmt::format(
      "{} is not a kind of compression. Write none, gzip, gzip:LEVEL, zstd or zstd:LEVEL.",
      quote(text)));
}

void Compression::check() const {
  for (const CodecFacts& facts : codecs) {
    if (facts.codec == codec) facts.checked(level, std::to_string(level));
  }
}

}  // namespace chunkrun
