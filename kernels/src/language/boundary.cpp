#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <chunkrun/kernels/boundary.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>

namespace chunkrun {
namespace {

Edge parse_edge(std::string_view text) {
  const std::vector<std::string> modes(edge_mode_names.begin(), edge_mode_names.end());
  const std::size_t colon = text.find(':');
  const std::string_view name = trimmed(text.substr(0, colon));
  const auto found = std::find(modes.begin(), modes.end(), name);
  if (found == modes.end()) {
    throw UsageError(fmt::format("{} is not a boundary mode. The modes are {}.{}", quote(name),
                                 quote_all(modes), suggestion(name, modes)));
  }
  const auto mode = static_cast<EdgeMode>(found - modes.begin());
  if (colon == std::string_view::npos) return {mode};
  const std::optional<double> value = parse_real(trimmed(text.substr(colon + 1)));
  if (mode != EdgeMode::constant || !value) {
    throw UsageError(fmt::format(
        "{} is not a boundary mode. Only 'constant' takes a value, which is a number or nan.",
        quote(text)));
  }
  return {mode, *value};
}

std::vector<Edge*> edges_named(Boundary& boundary, std::string_view name) {
  if (name == "y") return {&boundary.top, &boundary.bottom};
  if (name == "x") return {&boundary.left, &boundary.right};
  if (name == "top") return {&boundary.top};
  if (name == "bottom") return {&boundary.bottom};
  if (name == "left") return {&boundary.left};
  if (name == "right") return {&boundary.right};
  if (name == "z") return {&boundary.front, &boundary.back};
  if (name == "front") return {&boundary.front};
  if (name == "back") return {&boundary.back};
  const std::vector<std::string> names{"y",     "x", "top",   "bottom", "left",
                                       "right", "z", "front", "back"};
  throw UsageError(fmt::format("{} is not an axis or a side. Those are {}.{}", quote(name),
                               quote_all(names), suggestion(name, names)));
}

}  // namespace

Boundary Boundary::parse(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() == 1 && text.find('=') == std::string_view::npos) {
    const Edge edge = parse_edge(parts.front());
    return {edge, edge, edge, edge, edge, edge};
  }
  Boundary boundary;
  std::vector<const Edge*> named;
  for (const std::string_view part : parts) {
    const std::size_t equals = part.find('=');
    if (equals == std::string_view::npos) {
      throw UsageError(fmt::format("{} needs an axis or a side before it, as in y=nearest,x=wrap.",
                                   quote(part)));
    }
    for (Edge* edge : edges_named(boundary, trimmed(part.substr(0, equals)))) {
      if (std::find(named.begin(), named.end(), edge) != named.end()) {
        throw UsageError(fmt::format("{} sets a side that already has a mode.", quote(part)));
      }
      named.push_back(edge);
      if (edge == &boundary.front || edge == &boundary.back) boundary.is_for_volumes = true;
      *edge = parse_edge(part.substr(equals + 1));
    }
  }
  boundary.check();
  return boundary;
}

void Boundary::check() const {
  const auto wraps = [](const Edge& edge) { return edge.mode == EdgeMode::wrap; };
  if (wraps(top) != wraps(bottom) || wraps(left) != wraps(right)) {
    throw UsageError(
        "wrap joins two opposite sides, so it cannot serve one alone. Use y=wrap or x=wrap.");
  }
  if (is_for_volumes && wraps(front) != wraps(back))
    throw UsageError("wrap joins two opposite sides, so it cannot serve one alone. Use z=wrap.");
}

void Boundaries::add(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) {
    if (common)
      throw UsageError(
          "the boundary is given twice. Join sides with commas, as in y=nearest,x=wrap.");
    common = Boundary::parse(text);
    return;
  }
  const std::string_view field = trimmed(text.substr(0, slash));
  if (!is_identifier(field))
    throw UsageError(fmt::format("{} is not FIELD/SPEC, as in u/wrap.", quote(text)));
  if (!by_field.emplace(field, Boundary::parse(text.substr(slash + 1))).second)
    throw UsageError(fmt::format("the boundary of {} is given twice.", quote(field)));
}

Boundary Boundaries::of(const std::string& field, const Boundaries* defaults) const {
  if (const auto own = by_field.find(field); own != by_field.end()) return own->second;
  return common || defaults == nullptr ? common.value_or(Boundary{}) : defaults->of(field);
}

}  // namespace chunkrun
