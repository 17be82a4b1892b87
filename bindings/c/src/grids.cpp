#include <fmt/format.h>

#include "objects.hpp"

using namespace chunkrun;
using namespace chunkrun::c;

namespace {

// Calls `copy` with the cells as a span of their type. The library then checks them, and tells the
// other ranks of a refusal. So null cells are passed on too, as none.
template <class Copy, class... Numbers>
void copy_as_one_of(ElementType type, void* cells, std::size_t count, const Copy& copy) {
  const std::size_t held = cells == nullptr ? 0 : count;
  ((type == element_type_of<Numbers>() ? copy(std::span(static_cast<Numbers*>(cells), held))
                                       : void()),
   ...);
}

// `queue` is one of the grid's four calls on a region.
template <class Queue>
void copy_region(const chunkrun_grid* handle, const chunkrun_box* region, chunkrun_type given,
                 const void* cells, std::size_t count, const Queue& queue) {
  const Grid grid = grid_of(handle);
  const ElementType type = from_c(given);
  const Box box = region == nullptr ? Box::of(grid.shape())
                                    : Box{region->top, region->left, region->bottom, region->right};
  const auto copy = [&](auto typed) { queue(grid, box, typed).get(); };
  void* const first = const_cast<void*>(cells);
  if (type != ElementType::float16) {
    return copy_as_one_of<decltype(copy), std::int8_t, std::uint8_t, std::int16_t, std::uint16_t,
                          std::int32_t, std::uint32_t, std::int64_t, std::uint64_t, float, double>(
        type, first, count, copy);
  }
  // C++ has no such type, so these go as bytes, which the library cannot check.
  const std::int64_t wanted = box.cells() * grid.size().depth();
  if (grid.type() != type || std::cmp_not_equal(count, wanted)) {
    throw UsageError(fmt::format("the region has {} cells of {}, and not {} of float16.", wanted,
                                 name_of(grid.type()), count));
  }
  copy(count == 0 ? first : required(first, "the cells"));
}

}  // namespace

chunkrun_status chunkrun_grid_create(chunkrun_manager* manager, int64_t rows, int64_t cols,
                                     chunkrun_type type, chunkrun_grid** grid) {
  return guarded([&] {
    chunkrun_grid*& made = cleared(grid);
    made = handle_once_made(manager_of(manager)->create({rows, cols}, from_c(type)), manager);
  });
}

chunkrun_status chunkrun_grid_create_volume(chunkrun_manager* manager, int64_t planes, int64_t rows,
                                            int64_t cols, chunkrun_type type,
                                            chunkrun_grid** grid) {
  return guarded([&] {
    chunkrun_grid*& made = cleared(grid);
    made = handle_once_made(manager_of(manager)->create_sized({{rows, cols}, planes}, from_c(type)),
                            manager);
  });
}

chunkrun_status chunkrun_grid_clone(const chunkrun_grid* grid, chunkrun_grid** clone) {
  return guarded([&] {
    chunkrun_grid*& made = cleared(clone);
    made = handle_once_made(grid_of(grid).clone(), owner_of(grid));
  });
}

chunkrun_status chunkrun_grid_free(chunkrun_grid* grid) {
  return guarded([&] { free_handle(Kind::grid, grid); });
}

chunkrun_status chunkrun_grid_describe(const chunkrun_grid* grid, chunkrun_grid_info* info) {
  return guarded([&] {
    chunkrun_grid_info& described = cleared(info);
    const Grid found = grid_of(grid);
    const Box band = found.band();
    const GridSize size = found.size();
    described = {size.planes.value_or(0),
                 size.shape.rows,
                 size.shape.cols,
                 {band.top, band.left, band.bottom, band.right},
                 to_c(found.type())};
  });
}

chunkrun_status chunkrun_grid_step(const chunkrun_grid* grid, int64_t* step) {
  return guarded([&] {
    std::int64_t& reached = cleared(step);
    reached = grid_of(grid).step().get().value_or(-1);
  });
}

chunkrun_status chunkrun_grid_read(const chunkrun_grid* grid, const chunkrun_box* region,
                                   chunkrun_type type, void* cells, size_t count) {
  return guarded([&] {
    copy_region(grid, region, type, cells, count,
                [](const Grid& from, const Box& box, auto to) { return from.read(box, to); });
  });
}

chunkrun_status chunkrun_grid_write(chunkrun_grid* grid, const chunkrun_box* region,
                                    chunkrun_type type, const void* cells, size_t count) {
  return guarded([&] {
    copy_region(grid, region, type, cells, count,
                [](const Grid& to, const Box& box, auto from) { return to.write(box, from); });
  });
}

chunkrun_status chunkrun_grid_read_own(const chunkrun_grid* grid, const chunkrun_box* region,
                                       chunkrun_type type, void* cells, size_t count) {
  return guarded([&] {
    copy_region(grid, region, type, cells, count,
                [](const Grid& from, const Box& box, auto to) { return from.read_own(box, to); });
  });
}

chunkrun_status chunkrun_grid_write_own(chunkrun_grid* grid, const chunkrun_box* region,
                                        chunkrun_type type, const void* cells, size_t count) {
  return guarded([&] {
    copy_region(grid, region, type, cells, count,
                [](const Grid& to, const Box& box, auto from) { return to.write_own(box, from); });
  });
}

chunkrun_status chunkrun_grid_fill(chunkrun_grid* grid, double value) {
  return guarded([&] { grid_of(grid).fill(value).get(); });
}

chunkrun_status chunkrun_grid_copy_from(chunkrun_grid* grid, const chunkrun_grid* other) {
  return guarded([&] { grid_of(grid).copy_from(grid_of(other)).get(); });
}
