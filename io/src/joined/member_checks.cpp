#include "joined/member_checks.hpp"

#include <fmt/format.h>

#include <chunkrun/core/text.hpp>
#include <chunkrun/io/attribute_values.hpp>

#include "cf/encoding_warnings.hpp"
#include "ground/alignment.hpp"

namespace chunkrun {

void MemberChecks::Tally::add(const Variable& dataset) {
  if (count++ == 0) first_label = dataset.label;
}

std::string MemberChecks::Tally::names() const {
  if (count == 1) return fmt::format("{} differs", first_label);
  return fmt::format("{} and {} more of the files differ", first_label, count - 1);
}

MemberChecks::MemberChecks(const InputFile& first, std::shared_ptr<const Variable> dataset,
                           bool is_stacked, bool raw)
    : is_stacked_(is_stacked),
      raw_(raw),
      first_cells_(cells_of(std::move(dataset))),
      units_(units_in(first_cells_.variable->attributes())) {
  if (first_cells_.selection.size() >= 2) first_axes_.emplace(first, first_cells_);
}

// An axis of one place is not compared, and the joined axis is meant to differ.
SelectedCells MemberChecks::cells_of(std::shared_ptr<const Variable> dataset) const {
  Selection selection = all_of(dataset->sides);
  if (!is_stacked_) selection.front().count = 1;
  return {std::move(dataset), selection, std::vector<bool>(selection.size())};
}

void MemberChecks::check(const InputFile& file, const std::shared_ptr<const Variable>& dataset) {
  if (first_axes_ && &file != &first_axes_->file()) check_grid(file, dataset);
  if (units_in(dataset->attributes()) != units_) in_other_units_.add(*dataset);
  if (!raw_) check_encoding(file, *dataset);
}

void MemberChecks::check_grid(const InputFile& file,
                              const std::shared_ptr<const Variable>& dataset) {
  const SelectedCells cells = cells_of(dataset);
  const Alignment alignment = alignment_of(GridAxes(file, cells), *first_axes_);
  if (alignment.turn != Turn{}) {
    throw UsageError(
        fmt::format("{} has the coordinates of {} flipped, transposed or rolled, so their cells "
                    "cannot be joined. Store it in that order, or leave it out of the pattern.",
                    dataset->label, first_cells_.variable->label));
  }
  if (!alignment.warnings.empty()) on_other_grid_.add(*dataset);
}

void MemberChecks::check_encoding(const InputFile& file, const Variable& dataset) {
  // Each file may have another number in its message.
  constexpr std::size_t most_warnings = 3;
  if (encoding_warnings_.size() >= most_warnings) return;
  const CfDecoding decoding(dataset.attributes(), *dataset.type, dataset.has_default_fill);
  for (std::string& warning : encoding_warnings(file, dataset, decoding)) {
    const std::size_t start = warning.starts_with(dataset.label) ? dataset.label.size() : 0;
    if (encoding_faults_.insert(warning.substr(start)).second)
      encoding_warnings_.push_back(std::move(warning));
  }
}

std::vector<std::string> MemberChecks::warnings() const {
  std::vector<std::string> all = encoding_warnings_;
  const std::string& first = first_cells_.variable->label;
  if (on_other_grid_.count > 0) {
    all.push_back(fmt::format(
        "{} from {} in the grid's coordinates or their system. The cells are joined by position, "
        "under the first file's coordinates. Regrid the files if that is not meant.",
        on_other_grid_.names(), first));
  }
  if (in_other_units_.count > 0) {
    all.push_back(fmt::format("{} from {} in units, and the values are joined as they are.",
                              in_other_units_.names(), first));
  }
  return all;
}

}  // namespace chunkrun
