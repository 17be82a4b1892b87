#include "drainage/flats.hpp"

#include <numeric>
#include <set>

#include "drainage/descent.hpp"

namespace chunkrun::algorithms {
namespace {

// A state is a course, and for a flat cell these bits too. An exit is a flat cell beside an equal
// one that drains, and its course leads there.
constexpr std::uint8_t course_bits = 0x0f;
constexpr std::uint8_t exit_bit = 0x10;
constexpr std::uint8_t border_bit = 0x20;
constexpr std::uint8_t open_to_exits = 0x40;
constexpr std::uint8_t open_to_borders = 0x80;

constexpr std::uint32_t unreached = UINT32_MAX;

// Of equally good courses across a flat, the first of these is taken.
constexpr std::array<Course, 8> sides_first{0, 2, 4, 6, 1, 3, 5, 7};

// Flat cells that are neighbours are equally high, since neither is lower.
template <class Real>
void mark_flats(const Real* heights, const Course* courses, const std::array<Shape, 8> steps,
                std::int64_t cols, std::uint8_t* states) {
  for (std::int64_t col = 0; col < cols; ++col) {
    states[col] = courses[col];
    if (courses[col] != flat_course) continue;
    int exit = flat_course;
    int border = 0;
    for (std::size_t turn = 1; turn <= sides_first.size(); ++turn) {
      const Course course = sides_first[sides_first.size() - turn];
      const Shape step = steps[course];
      const bool is_higher = heights[col + step.rows * (cols + 4) + step.cols] > heights[col];
      const bool is_flat = courses[col + step.rows * (cols + 2) + step.cols] == flat_course;
      border |= is_higher ? border_bit : 0;
      exit = (is_higher | is_flat) ? exit : exit_bit | course;
    }
    states[col] = static_cast<std::uint8_t>(exit | border | open_to_exits | open_to_borders);
  }
}

}  // namespace

// Only tiles whose rims have come nearer are visited again. Distances are the least over all paths,
// so the order changes nothing.
Router::Router(Passes& passes, const Compass& compass, const Grid& filled)
    : rims_(passes.rims()),
      compass_(compass),
      states_(passes.create(ElementType::uint8)),
      fields_{Field{exit_bit, open_to_exits}, Field{border_bit, open_to_borders}} {
  for (Field& field : fields_) {
    field.distances.resize(rims_.size());
    field.news.resize(rims_.size());
  }
  const bool is_float32 = filled.type() == ElementType::float32;
  passes.make({.reads = {filled},
               .halo = {2, 2},
               .writes = {{states_}},
               .work_per_cell = work_per_cell,
               .weight = survey_weight},
              std::bind_front(is_float32 ? &Router::survey<float> : &Router::survey<double>, this));
  std::vector<std::size_t> tiles(rims_.tile_count());
  std::iota(tiles.begin(), tiles.end(), 0);
  while (!(tiles = pass_on(tiles)).empty()) {
    passes.make({.reads = {states_}, .tiles = tiles, .work_per_cell = work_per_cell},
                [&](const Frame& frame, const VisitedTile& tile, Arena arena) {
                  const std::span<std::uint8_t> states =
                      framed(frame, tile.reads[0].as<Course>(), arena);
                  update_rim(frame, Seeds::news, states, arena);
                });
  }
}

template <class Real>
void Router::survey(const Frame& frame, const VisitedTile& tile, Arena arena) {
  const std::span<const Real> heights = tile.reads[0].as<Real>();
  const std::span<std::uint8_t> written = tile.writes[0].as<std::uint8_t>();
  Arena brief = arena;
  const std::span<Course> descents = brief.take<Course>(frame.size());
  find_descents(frame, compass_, heights, descents, brief);
  for (std::int64_t row = 0; row < frame.rows(); ++row) {
    mark_flats(heights.data() + (row + 2) * (frame.cols() + 4) + 2, &descents[frame.at(row, 0)],
               compass_.steps(), frame.cols(), written.data() + row * frame.cols());
  }
  flat_cells_ +=
      std::ranges::count_if(written, [](std::uint8_t state) { return state & open_to_exits; });
  const std::span<std::uint8_t> states = framed(frame, written, arena);
  rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
    if ((states[frame.at(row, col)] & open_to_exits) == 0) return;
    for (Field& field : fields_) field.distances[slot] = unreached;
  });
  update_rim(frame, Seeds::sources, states, arena);
}

// A breadth-first search. Each cell that it reaches loses its open bit and gets a distance.
void Router::spread(const Frame& frame, const Field& field, Seeds seeds,
                    std::span<std::uint8_t> states, std::span<Distance> distances,
                    Arena arena) const {
  const std::span<Index> queue = arena.take<Index>(frame.size());
  std::size_t end = 0;
  const std::uint8_t open_bit = field.open_bit;
  const auto reach = [&end, queue, states, open_bit](Index cell) {
    const std::uint8_t state = states[cell];
    states[cell] = state & static_cast<std::uint8_t>(~open_bit);
    queue[end] = cell;
    end += (state & open_bit) != 0;
  };
  if (seeds != Seeds::news) {
    const std::uint8_t source_bit = field.source_bit;
    for (Index cell = 0; cell < states.size(); ++cell) {
      queue[end] = cell;
      end += (states[cell] & source_bit) != 0;
    }
    for (const Index cell : queue.first(end)) states[cell] ^= open_bit;
  }
  struct Seed {
    Distance distance;
    Index cell;
  };
  const std::span<Seed> room = arena.take<Seed>(frame.size());
  auto last_seed = room.begin();
  rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
    const Distance distance = field.distances[slot];
    if (seeds == Seeds::news ? field.news[slot] == News::to_spread
                             : distance != 0 && distance != unreached)
      *last_seed++ = {distance, frame.at(row, col)};
  });
  std::ranges::sort(room.begin(), last_seed, {}, &Seed::distance);

  const std::array offsets = compass_.offsets(frame);
  auto seed = room.begin();
  std::size_t done = 0;
  for (Distance distance = 1; done < end || seed != last_seed; ++distance) {
    if (done == end) distance = seed->distance;
    if (distance >= unreached - 1) throw Error("a path across a flat is over 2^32 cells long.");
    for (; seed != last_seed && seed->distance == distance; ++seed) reach(seed->cell);
    for (const std::size_t level_end = end; done < level_end; ++done) {
      const Index cell = queue[done];
      distances[cell] = distance;
      for (Course course = 0; course < 8; ++course) reach(cell + offsets[course]);
    }
  }
}

void Router::update_rim(const Frame& frame, Seeds seeds, std::span<std::uint8_t> states,
                        Arena arena) {
  const std::span<Distance> distances = arena.take<Distance>(frame.size());
  for (Field& field : fields_) {
    spread(frame, field, seeds, states, distances, arena);
    rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
      const Index cell = frame.at(row, col);
      Distance& known = field.distances[slot];
      if (known == 0 || (states[cell] & field.open_bit) != 0) return;
      if (distances[cell] >= known && field.news[slot] == News::none) return;
      known = distances[cell];
      field.news[slot] = News::to_pass_on;
    });
  }
}

// Gives the new distances of those tiles' rims to their neighbours. Returns the tiles that gain.
std::vector<std::size_t> Router::pass_on(const std::vector<std::size_t>& tiles) {
  std::set<std::size_t> gainers;
  for (const std::size_t tile : tiles) {
    const Frame frame = rims_.frame(tile);
    for (Field& field : fields_) {
      rims_.for_rim(frame, [&](Index slot, std::int64_t row, std::int64_t col) {
        if (field.news[slot] != News::to_pass_on) return;
        field.news[slot] = News::none;
        // No flat cell is where the grid ends.
        rims_.for_neighbours(frame, row, col, [&](Index other, bool /*is_diagonal*/) {
          if (field.distances[other] <= field.distances[slot] + 1) return;
          field.distances[other] = field.distances[slot] + 1;
          field.news[other] = News::to_spread;
          gainers.insert(rims_.tile_of(other));
        });
      });
    }
  }
  return {gainers.begin(), gainers.end()};
}

// A step towards an exit lowers a cell's rank by 2, and the borders can undo only 1 of that. So
// some neighbour ranks lower, and no course loops.
std::span<Course> Router::courses(const Frame& frame, std::span<const std::uint8_t> cells,
                                  Arena& arena) const {
  const std::span<std::uint8_t> states = framed(frame, cells, arena);
  Arena rest = arena;
  const std::array distances{rest.take<Distance>(frame.size()), rest.take<Distance>(frame.size())};
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    std::ranges::fill(distances[i], 0);
    spread(frame, fields_[i], Seeds::all, states, distances[i], rest);
    rims_.for_ring(frame, [&](Index slot, Index cell) {
      const Distance distance = fields_[i].distances[slot];
      distances[i][cell] = distance == unreached ? 0 : distance;
    });
  }
  const auto& [to_exit, to_border] = distances;
  const std::array offsets = compass_.offsets(frame);
  for (std::uint8_t& state : states) state &= course_bits;
  for (Index cell = 0; cell < states.size(); ++cell) {
    if (states[cell] != flat_course) continue;
    // The rank goes above the choice's three bits. Cells that are not flat have no distance.
    std::int64_t best = INT64_MAX;
    for (std::size_t choice = 0; choice < sides_first.size(); ++choice) {
      const Index beside = cell + offsets[sides_first[choice]];
      const std::int64_t rank = 2 * std::int64_t{to_exit[beside]} - to_border[beside];
      const std::int64_t penalty = std::int64_t{to_exit[beside] == 0} << 40;
      best = std::min(best, 8 * (rank + penalty) + static_cast<std::int64_t>(choice));
    }
    states[cell] = sides_first[static_cast<std::size_t>(best & 7)];
  }
  return states;
}

}  // namespace chunkrun::algorithms
