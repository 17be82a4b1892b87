#include "ground/length_units.hpp"

#include <array>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>

namespace chunkrun {
namespace {

constexpr std::array<std::pair<double, std::string_view>, 11> lengths{{
    {1, "m meter meters metre metres masl gpm"},
    {1000, "km kilometer kilometers kilometre kilometres"},
    {0.1, "dm decimeter decimeters decimetre decimetres"},
    {0.01, "cm centimeter centimeters centimetre centimetres"},
    {1e-3, "mm millimeter millimeters millimetre millimetres"},
    {1e-6, "um \u00b5m micron microns micrometer micrometers micrometre micrometres"},
    {0.3048, "ft foot feet internationalfoot internationalfeet"},
    {1200.0 / 3937, "ussurveyfoot ussurveyfeet surveyfoot surveyfeet usft ftus footus"},
    {0.9144, "yd yard yards"},
    {1609.344, "mi mile miles"},
    {1852, "nmi nauticalmile nauticalmiles"},
}};

}  // namespace

std::optional<double> metres_in(std::string_view units) {
  for (const auto& [metres, names] : lengths) {
    if (contains(split(names, ' '), simplified(units))) return metres;
  }
  const std::size_t space = units.find(' ');
  if (space == std::string_view::npos) return std::nullopt;
  const std::string_view first = units.substr(0, space);
  const std::string_view rest = units.substr(space + 1);
  if (const std::optional<double> factor = parse_real(first);
      factor && std::isnormal(*factor) && *factor > 0) {
    const std::optional<double> metres = metres_in(rest.substr(0, 64));
    return metres ? std::optional(*factor * *metres) : std::nullopt;
  }
  for (const std::string_view datum : {"above", "asl", "a.s.l", "amsl", "msl", "navd", "("}) {
    if (lower_case(rest).starts_with(datum)) return metres_in(first);
  }
  return std::nullopt;
}

}  // namespace chunkrun
