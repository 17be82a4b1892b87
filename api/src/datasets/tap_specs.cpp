#include <fmt/format.h>

#include <chunkrun/api/tap_specs.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun {

SourceSpec SourceSpec::parse(std::string_view text) {
  const std::size_t at = text.find('@');
  const std::size_t equals = text.find('=');
  if (at < equals && equals != std::string_view::npos) {
    const std::string_view field = trimmed(text.substr(0, at));
    const std::vector<std::string_view> place = split(text.substr(at + 1, equals - at - 1), ',');
    const std::optional<std::int64_t> plane =
        place.size() == 3 ? parse_integer(place.front()) : std::nullopt;
    const std::optional<std::int64_t> row = parse_integer(place[plane ? 1 : 0]);
    const std::optional<std::int64_t> col = parse_integer(place.back());
    const std::string_view series = text.substr(equals + 1);
    if (is_identifier(field) && (place.size() == 2 || plane) && row && col &&
        !trimmed(series).empty())
      return {std::string(field), *row, *col, std::string(series), {}, plane};
  }
  throw UsageError(
      fmt::format("{} is not FIELD@ROW,COL=SERIES, as in u@10,200=wavelet.h5:/ricker or "
                  "'u@10,200=sin(step / 9)'. In a volume the plane comes first.",
                  quote(text)));
}

ReceiverSpec ReceiverSpec::parse(std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::size_t bracket = text.find('[');
  if (equals < bracket && bracket != std::string_view::npos) {
    const std::string_view name = trimmed(text.substr(0, equals));
    const std::string_view field = trimmed(text.substr(equals + 1, bracket - equals - 1));
    if (is_identifier(name) && is_identifier(field))
      return {std::string(name), std::string(field), Slice::parse(trimmed(text.substr(bracket)))};
  }
  throw UsageError(
      fmt::format("{} is not NAME=FIELD[SLICE], as in 'traces=u[10,::4]'.", quote(text)));
}

}  // namespace chunkrun
