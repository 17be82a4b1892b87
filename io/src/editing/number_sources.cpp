#include <chunkrun/core/units.hpp>
#include <chunkrun/io/open_store.hpp>

#include "cf/coordinates.hpp"
#include "cf/find_dataset.hpp"
#include "editing/staged_units.hpp"
#include "formats/formats.hpp"

namespace chunkrun {

NumberSource numbers_in_memory(const std::byte* cells, ElementType type, const Sides& sides) {
  return {.label = "the buffer",
          .sides = sides,
          .type = type,
          .read = [=](const Selection& box, std::byte* result) {
            copy_part_out(cells, box, sides, size_of(type), result);
          }};
}

std::optional<NumberSource> line_in_file(const std::filesystem::path& path,
                                         const std::string& dataset, const Slice& slice) {
  const std::shared_ptr<const InputFile> file = open_input_file(path);
  const SelectedCells cells = find_cells(*file, dataset, slice);
  if (kept_axes(cells.selection).size() >= 2) return std::nullopt;
  const Variable& variable = *cells.variable;
  const std::shared_ptr<CellReader> reader =
      variable.open_reader(ascending(cells.selection), 16 * mebibyte);
  const std::vector<std::size_t> kept = kept_axes(cells.selection);
  const bool is_given = kept.empty() || cells.is_named[kept[0]];
  return NumberSource{variable.label,
                      counts_of(cells.selection),
                      *variable.type,
                      variable.attributes(),
                      variable.has_default_fill,
                      [file, cells, reader](const Selection& box, std::byte* result) {
                        Selection part = cells.selection;
                        for (std::size_t axis = 0; axis < part.size(); ++axis)
                          part[axis] = part_of(part[axis], box[axis].start, box[axis].count);
                        read_cells(*cells.variable, *reader, part, result);
                      },
                      is_given ? std::nullopt : ends_of_line(*file, variable, cells.selection)};
}

NumberSource numbers_of(const InputDataset& input) {
  const auto read = [input, sides = input.sides()](const Selection& box, std::byte* cells) {
    const AxisRange& rows = box[box.size() - 2];
    const Box plane{rows.start, box.back().start, rows.start + rows.count,
                    box.back().start + box.back().count};
    const Sides counts = counts_of({box.begin(), box.end() - 2});
    Sides place(counts.size());
    do {
      std::int64_t slice = 0;
      for (std::size_t axis = 0; axis < place.size(); ++axis)
        slice = slice * sides[axis] + box[axis].at(place[axis]);
      input.source(input.stored_type(), slice)->read(plane, cells);
      cells += plane.cells() * size_of(input.stored_type());
    } while (advance(place, counts));
  };
  return {input.label(),
          input.sides(),
          input.stored_type(),
          input.metadata().attributes,
          input.has_default_fill(),
          read};
}

}  // namespace chunkrun
