#include "commands/formula.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun::tool {
namespace {

// Whether it has an `=` that is in no comment and no comparison.
bool has_assignment(std::string text) {
  std::replace(text.begin(), text.end(), '\r', '\n');
  for (const std::string_view line : split(text, '\n')) {
    const std::string code = fmt::format(" {} ", line.substr(0, line.find('#')));
    for (std::size_t at = code.find('='); at != std::string::npos; at = code.find('=', at + 1)) {
      if (code[at + 1] != '=' && std::string_view("=<>!").find(code[at - 1]) == std::string::npos)
        return true;
    }
  }
  return false;
}

// A longer name that holds one of these merely takes the slower way.
bool may_mention(const Stencil& stencil, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return stencil.text().find(word) != std::string::npos; });
}

}  // namespace

Formula::Formula(const std::string& text, const std::string& bare_field, bool has_noise,
                 bool is_volume)
    : stencil_(has_assignment(text) ? text : fmt::format("{} = {}", bare_field, text), "--expr") {
  if (is_volume) stencil_.make_volume();
  if (stencil_.is_volume() && !is_volume)
    throw UsageError("--expr has three axes, so give the shape as PLANESxROWSxCOLS.");
  bool reads_noise = false;
  bool reads_fields = false;
  for (const Stencil::Field& field : stencil_.fields()) {
    if (field.has_init) {
      throw UsageError(fmt::format("--expr: generate takes one step, so assign {} without 'init'.",
                                   quote(field.name)));
    }
    if (field.assigned) assigned_.push_back(field.name);
    reads_fields = reads_fields || field.read;
    reads_noise = reads_noise || (field.read && field.name == noise_field);
    if (!field.read || field.assigned || field.name == noise_field) continue;
    throw UsageError(fmt::format(
        "--expr: {} has no value. Use row, col, rows, cols, noise or a param.{}", quote(field.name),
        suggestion(field.name, {"row", "col", "rows", "cols", noise_field})));
  }
  if (reads_noise && !has_noise)
    throw UsageError(
        "--expr reads 'noise'. Choose its kind with --noise uniform, normal or fractal.");
  if (has_noise && !reads_noise)
    throw UsageError(
        "--expr does not read 'noise', so --noise would do nothing. Try '500 + 300*noise'.");
  is_constant_ = !reads_fields && !may_mention(stencil_, {"plane", "row", "col", "grid_"}) &&
                 !may_be_random() && !may_use_coordinates();
}

bool Formula::may_be_random() const {
  return may_mention(stencil_, {"random", "normal"});
}

bool Formula::may_use_coordinates() const {
  return may_mention(stencil_, {"coord_"});
}

std::string Formula::output_field(const std::string& name) const {
  if (name.empty() && assigned_.size() == 1) return assigned_.front();
  std::string field = name.empty() ? "u" : name;
  if (contains(assigned_, field)) return field;
  if (name.empty()) {
    throw UsageError(
        fmt::format("it is not clear which of the fields {} to write. Name it, as in -o {}=FILE.",
                    quote_all(assigned_), assigned_.front()));
  }
  throw UsageError(fmt::format("unknown field {} among the outputs. The fields are {}.{}",
                               quote(name), quote_all(assigned_), suggestion(name, assigned_)));
}

}  // namespace chunkrun::tool
