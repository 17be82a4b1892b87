#include "algorithms/plain.hpp"

#include <cmath>
#include <queue>

namespace chunkrun::test::plain {
namespace {

struct Cell {
  std::int64_t row;
  std::int64_t col;
  // The grid's side along an axis that wraps, or else 0.
  std::int64_t rows = 0;
  std::int64_t cols = 0;

  // Clockwise from the east.
  Cell beside(int course) const {
    constexpr int down[]{0, 1, 1, 1, 0, -1, -1, -1};
    constexpr int right[]{1, 1, 0, -1, -1, -1, 0, 1};
    const auto wrapped = [](std::int64_t place, std::int64_t side) {
      return side == 0 ? place : (place + side) % side;
    };
    return {wrapped(row + down[course], rows), wrapped(col + right[course], cols), rows, cols};
  }
};

// Reads as NaN outside the grid.
struct Field : Array {
  explicit Field(Array array) : Array(std::move(array)) {}
  Field(Shape sides, double value) : Array(filled(sides, value)) {}

  double operator()(Cell cell) const {
    const bool is_inside =
        cell.row >= 0 && cell.row < shape.rows && cell.col >= 0 && cell.col < shape.cols;
    return is_inside ? at(cell.row, cell.col) : NAN;
  }
  double& operator[](Cell cell) { return at(cell.row, cell.col); }
};

// In row order.
std::vector<Cell> all_cells(Shape shape, const Boundary& sides) {
  std::vector<Cell> cells;
  for (std::int64_t i = 0; i < shape.cells(); ++i) {
    cells.push_back({i / shape.cols, i % shape.cols,
                     sides.top.mode == EdgeMode::wrap ? shape.rows : 0,
                     sides.left.mode == EdgeMode::wrap ? shape.cols : 0});
  }
  return cells;
}

template <class Test>
std::vector<Cell> cells_where(std::vector<Cell> cells, Test test) {
  std::erase_if(cells, std::not_fn(test));
  return cells;
}

// The first course whose neighbour passes the test, trying the sides before the corners, or -1.
template <class Test>
int course_where(Cell cell, Test test) {
  for (const int course : {0, 2, 4, 6, 1, 3, 5, 7}) {
    if (test(cell.beside(course))) return course;
  }
  return -1;
}

bool is_on_shore(const Field& heights, Cell cell) {
  return course_where(cell, [&](Cell other) { return std::isnan(heights(other)); }) >= 0;
}

Field priority_flood(const Field& heights, const std::vector<Cell>& valid) {
  Field filled(heights.shape, NAN);
  using Entry = std::pair<double, Cell>;
  const auto is_higher = [](const Entry& one, const Entry& other) {
    return one.first > other.first;
  };
  std::priority_queue<Entry, std::vector<Entry>, decltype(is_higher)> open(is_higher);
  for (const Cell cell : valid) {
    if (is_on_shore(heights, cell)) open.emplace(filled[cell] = heights(cell), cell);
  }
  while (!open.empty()) {
    const auto [level, cell] = open.top();
    open.pop();
    for (int course = 0; course < 8; ++course) {
      const Cell next = cell.beside(course);
      if (std::isnan(heights(next)) || !std::isnan(filled(next))) continue;
      // A level of -0 raises a cell to 0.
      open.emplace(filled[next] = std::max(heights(next), level + 0), next);
    }
  }
  return filled;
}

// Each cell's course, 8 at an outlet, or -1 on a flat.
Field descents(const Field& filled, const std::vector<Cell>& valid, CellSize size) {
  Field courses(filled.shape, NAN);
  for (const Cell cell : valid) {
    courses[cell] = is_on_shore(filled, cell) ? 8 : -1;
    double steepest = 0;
    for (int course = 0; course < 8; ++course) {
      const Cell step = Cell{0, 0}.beside(course);
      const double slope = (filled(cell) - filled(cell.beside(course))) /
                           std::hypot(static_cast<double>(step.col) * size.east_west,
                                      static_cast<double>(step.row) * size.north_south);
      if (!(slope > steepest)) continue;
      steepest = slope;
      courses[cell] = course;
    }
  }
  return courses;
}

// Counts from 1 at `queue`, and is 0 at cells that cannot be reached.
Field steps_over_flats(const Field& courses, std::vector<Cell> queue) {
  Field steps(courses.shape, 0);
  for (const Cell cell : queue) steps[cell] = 1;
  for (std::size_t done = 0; done < queue.size(); ++done) {
    for (int course = 0; course < 8; ++course) {
      const Cell next = queue[done].beside(course);
      if (courses(next) != -1 || steps(next) != 0) continue;
      steps[next] = steps(queue[done]) + 1;
      queue.push_back(next);
    }
  }
  return steps;
}

Field across_flats(const Field& filled, const std::vector<Cell>& valid, const Field& courses) {
  const auto way_out = [&](Cell cell) {
    return course_where(
        cell, [&](Cell other) { return courses(other) >= 0 && filled(other) == filled(cell); });
  };
  const auto is_flat = [&](Cell cell) { return courses(cell) == -1; };
  const auto is_exit = [&](Cell cell) { return is_flat(cell) && way_out(cell) >= 0; };
  const auto is_border = [&](Cell cell) {
    return is_flat(cell) &&
           course_where(cell, [&](Cell other) { return filled(other) > filled(cell); }) >= 0;
  };
  const Field to_exit = steps_over_flats(courses, cells_where(valid, is_exit));
  const Field to_border = steps_over_flats(courses, cells_where(valid, is_border));
  const auto rank = [&](Cell cell) {
    return is_flat(cell) ? 2 * to_exit(cell) - to_border(cell) : INFINITY;
  };
  Field routed = courses;
  for (const Cell cell : cells_where(valid, is_flat)) {
    double least = INFINITY;
    for (int course = 0; course < 8; ++course) least = std::min(least, rank(cell.beside(course)));
    routed[cell] = is_exit(cell)
                       ? way_out(cell)
                       : course_where(cell, [&](Cell other) { return rank(other) == least; });
  }
  return routed;
}

}  // namespace

Arrays drainage(const Array& given, CellSize size, const Boundary& sides) {
  const Field heights(given);
  const Shape shape = heights.shape;
  const std::vector valid =
      cells_where(all_cells(shape, sides), [&](Cell cell) { return !std::isnan(heights(cell)); });
  const Field filled = priority_flood(heights, valid);
  const Field courses = across_flats(filled, valid, descents(filled, valid, size));
  const auto after = [&](Cell cell) { return cell.beside(static_cast<int>(courses(cell))); };

  Field direction(shape, NAN);
  Field accumulation(shape, NAN);
  Field basins(shape, NAN);
  std::vector<Cell> upwards = cells_where(valid, [&](Cell cell) { return courses(cell) == 8; });
  const std::size_t outlets = upwards.size();
  for (std::size_t done = 0; done < upwards.size(); ++done) {
    const Cell cell = upwards[done];
    accumulation[cell] = 1;
    direction[cell] = done < outlets ? 0 : std::exp2(courses(cell));
    basins[cell] = done < outlets ? static_cast<double>(done + 1) : basins(after(cell));
    for (int course = 0; course < 8; ++course) {
      if (courses(cell.beside(course)) == (course + 4) % 8) upwards.push_back(cell.beside(course));
    }
  }
  if (upwards.size() != valid.size()) throw std::logic_error("some cells reach no outlet");
  for (std::size_t i = upwards.size(); i-- > outlets;)
    accumulation[after(upwards[i])] += accumulation(upwards[i]);
  return {{"filled", filled},
          {"direction", direction},
          {"accumulation", accumulation},
          {"basins", basins}};
}

Array labels(const Array& given, bool takes_corners, const Boundary& sides) {
  const Field cells(given);
  const auto is_set = [&](Cell cell) { return std::abs(cells(cell)) > 0; };
  Field numbers(cells.shape, 0);
  double count = 0;
  for (const Cell first : cells_where(all_cells(cells.shape, sides), is_set)) {
    if (numbers(first) != 0) continue;
    numbers[first] = ++count;
    for (std::vector<Cell> open{first}; !open.empty();) {
      const Cell cell = open.back();
      open.pop_back();
      for (int course = 0; course < 8; course += takes_corners ? 1 : 2) {
        const Cell next = cell.beside(course);
        if (!is_set(next) || numbers(next) != 0) continue;
        numbers[next] = count;
        open.push_back(next);
      }
    }
  }
  return numbers;
}

}  // namespace chunkrun::test::plain
