#include "cf/encoding_warnings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>
#include <cmath>

namespace chunkrun {
namespace {

enum class EncodingRole { scale, offset, fill, range };

// As simplified() spells them. They come from HDF-EOS, ODIM, FITS, NIfTI, GDAL and satellite
// products.
constexpr std::array<std::pair<EncodingRole, std::string_view>, 4> encoding_names{{
    {EncodingRole::scale,
     "scalefactor scalefactors scalingfactor scale scales scaling slope sclslope rescaleslope gain "
     "bscale multiplier datascale"},
    {EncodingRole::offset,
     "addoffset offset offsets scalingoffset intercept sclinter rescaleintercept bzero bias "
     "dataoffset"},
    {EncodingRole::fill,
     "fillvalue fillvalues fillval fill missingvalue missingvalues missingval missing missingdata "
     "missingdatavalue "
     "codemissingvalue nodata nodatavalue nodatavalues nodataval nodatavals gdalnodata undetect "
     "undef blank "
     "badvalue badvaluescaled invalidvalue errorvalue nullvalue dataignorevalue"},
    {EncodingRole::range, "validrange validmin validmax"},
}};

std::optional<EncodingRole> role_of(const Attribute& attribute) {
  for (const auto& [role, names] : encoding_names) {
    if (contains(split(names, ' '), simplified(attribute.name)) &&
        !written_numbers_in({attribute}, attribute.name).empty())
      return role;
  }
  return std::nullopt;
}

// Many files say the same thing under two names, or give a scale of 1.
bool would_change_values(EncodingRole role, long double number, const CfDecoding& decoding) {
  const auto differs_from = [&](double applied, double neutral) {
    return number != neutral && std::abs(number - applied) > 1e-6 * std::abs(applied);
  };
  switch (role) {
    case EncodingRole::scale: return differs_from(decoding.scale(), 1);
    case EncodingRole::offset: return differs_from(decoding.offset(), 0);
    case EncodingRole::fill: return !std::isnan(number) && !decoding.is_missing(number);
    default: return !decoding.is_declared();
  }
}

void add_ignored(const Attributes& attributes, const std::string& place, const CfDecoding& decoding,
                 std::vector<std::string>& found) {
  for (const Attribute& attribute : attributes) {
    const std::optional<EncodingRole> role = role_of(attribute);
    if (!role) continue;
    const std::vector<long double> numbers = written_numbers_in(attributes, attribute.name);
    if (std::any_of(numbers.begin(), numbers.end(), [&](long double number) {
          return would_change_values(*role, number, decoding);
        })) {
      found.push_back(fmt::format("{} = {:.7g}{}", quote(attribute.name),
                                  static_cast<double>(numbers.front()),
                                  place.empty() ? "" : " on " + quote(place)));
    }
  }
}

}  // namespace

void erase_foreign_encoding(Attributes& attributes) {
  std::erase_if(attributes,
                [](const Attribute& attribute) { return role_of(attribute).has_value(); });
}

std::vector<std::string> encoding_warnings(const InputFile& file, const Variable& variable,
                                           const CfDecoding& decoding) {
  std::vector<std::string> warnings = variable.warnings();
  for (const std::string& doubt : decoding.doubts())
    warnings.push_back(fmt::format(
        "{} has {}. Mend the attribute, or read it raw and decode the cells in the stencil.",
        variable.label, doubt));

  Attributes own = variable.attributes();
  CfDecoding::erase_from(own);
  std::vector<std::string> ignored;
  add_ignored(own, "", decoding, ignored);
  // ODIM has a group called `what` beside the dataset, or beside its group.
  const std::filesystem::path group = std::filesystem::path(variable.path).parent_path();
  std::vector<std::string> places{group, group / "what"};
  if (group.has_relative_path()) places.push_back(group.parent_path() / "what");
  for (const std::string& place : places)
    add_ignored(file.group_attributes(place), place, decoding, ignored);
  if (!ignored.empty()) {
    warnings.push_back(fmt::format(
        "{} has {}, which {} not applied, so its cells may be raw counts. Only CF's scale_factor, "
        "add_offset, _FillValue and their like on the dataset itself are. Apply the others in the "
        "stencil, and read it raw to say that stored numbers are meant.",
        variable.label, fmt::join(ignored, ", "), ignored.size() == 1 ? "is" : "are"));
  }
  return warnings;
}

}  // namespace chunkrun
