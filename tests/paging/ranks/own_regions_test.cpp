#include <numeric>
#include <random>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/reference.hpp"
#include "support/thread_ranks.hpp"

namespace chunkrun::test::paging_own_regions {
namespace {

using Messages = std::vector<std::string>;
using SharedRanks = std::shared_ptr<Ranks>;

constexpr Shape shape{61, 53};
constexpr Box whole = Box::of(shape);

// The budget holds less than a band of the wider types.
ManagerOptions on_rank(const SharedRanks& ranks, std::int64_t host_memory = 16 * kibibyte) {
  return on_test_device({.host_memory = host_memory, .tile = Shape{8, 16}, .ranks = ranks});
}

Box rows_of(int rank, int count) {
  return {shape.rows * rank / count, 0, shape.rows * (rank + 1) / count, shape.cols};
}

Box columns_of(int rank, int count) {
  return {0, shape.cols * rank / count, shape.rows, shape.cols * (rank + 1) / count};
}

template <class Cell>
std::vector<Cell> part_of(const std::vector<Cell>& all, const Box& box) {
  std::vector<Cell> cells;
  for (std::int64_t row = box.top; row < box.bottom; ++row) {
    for (std::int64_t col = box.left; col < box.right; ++col)
      cells.push_back(all[static_cast<std::size_t>(row * shape.cols + col)]);
  }
  return cells;
}

// Integers use all their bits, so that none could have passed through a real.
template <class Cell>
std::vector<Cell> noise(std::mt19937_64& random) {
  std::vector<Cell> cells(static_cast<std::size_t>(shape.cells()));
  for (Cell& cell : cells) cell = static_cast<Cell>(random());
  return cells;
}

template <class Cell>
void require_cells(const Grid& grid, const Box& box, const std::vector<Cell>& all) {
  std::vector<Cell> cells(static_cast<std::size_t>(box.cells()));
  grid.read_own(box, cells).get();
  if (cells != part_of(all, box)) throw Error("the cells are wrong");
}

// It is empty about one time in ten.
Box random_box(std::mt19937_64& random, const Box& within) {
  const auto two_within = [&](std::int64_t low, std::int64_t high) {
    std::uniform_int_distribution<std::int64_t> place(low, high);
    const std::int64_t first = place(random);
    const std::int64_t second = place(random);
    return std::pair(std::min(first, second), std::max(first, second));
  };
  const auto [top, bottom] = two_within(within.top, within.bottom);
  const auto [left, right] = two_within(within.left, within.right);
  return {top, left, bottom, right};
}

// Every rank draws the same numbers, and so knows what the grid should hold.
template <class Cell>
void write_random_boxes(const SharedRanks& ranks) {
  ChunkManager manager(on_rank(ranks));
  const Grid grid = manager.create(shape, element_type_of<Cell>());
  std::mt19937_64 random(static_cast<std::uint64_t>(ranks->count()));
  std::vector<Cell> expected(static_cast<std::size_t>(shape.cells()));
  for (int round = 0; round < 12; ++round) {
    const std::vector<Cell> fresh = noise<Cell>(random);
    std::vector<Box> written;
    std::vector<Box> read;
    for (int rank = 0; rank < ranks->count(); ++rank) {
      const auto cut = round % 2 == 0 ? rows_of : columns_of;
      const Box limit = cut((rank + round / 2) % ranks->count(), ranks->count());
      const Box box = written.emplace_back(random_box(random, limit));
      read.push_back(random_box(random, whole));
      for (std::int64_t row = box.top; row < box.bottom; ++row) {
        const std::int64_t first = row * shape.cols + box.left;
        std::copy_n(fresh.begin() + first, box.cols(), expected.begin() + first);
      }
    }
    const auto own = static_cast<std::size_t>(ranks->rank());
    const std::vector<Cell> cells = part_of(fresh, written[own]);
    grid.write_own(written[own], cells).get();
    require_cells(grid, read[own], expected);
  }
  require_cells(grid, whole, expected);
}

// Its last row of tiles cannot be read.
class Unreadable final : public TileSource {
 public:
  Shape shape() const override { return paging_own_regions::shape; }
  ElementType type() const override { return ElementType::float32; }
  void read(const Box& region, void* cells) override {
    if (region.bottom == whole.bottom) throw IoError("a bad sector");
    std::fill_n(static_cast<float*>(cells), region.cells(), 1.0F);
  }
};

}  // namespace

TEST_CASE("blocks that ranks write by rows or by columns read back whole", "[ranks]") {
  std::mt19937_64 random(1);
  const std::vector<double> all = noise<double>(random);
  for (const int count : {1, 2, 3, 4}) {
    for (const auto cut : {rows_of, columns_of}) {
      CAPTURE(count, cut == rows_of);
      CHECK(on_ranks(count, [&](const SharedRanks& ranks) {
              ChunkManager manager(on_rank(ranks));
              const Grid grid = manager.create(shape, ElementType::float64);
              const Box own = cut(ranks->rank(), count);
              grid.write_own(own, part_of(all, own).data()).get();
              std::vector<double> back(all.size());
              grid.read(whole, back).get();
              if (back != all) throw Error("the whole is wrong");
              require_cells(grid, (cut == rows_of ? columns_of : rows_of)(ranks->rank(), count),
                            all);
            }) == Messages(static_cast<std::size_t>(count)));
    }
  }
}

TEST_CASE("ranks write and read random boxes of any type", "[ranks]") {
  CHECK(on_ranks(1, write_random_boxes<float>) == Messages(1));
  CHECK(on_ranks(2, write_random_boxes<std::int64_t>) == Messages(2));
  CHECK(on_ranks(3, write_random_boxes<std::uint8_t>) == Messages(3));
  CHECK(on_ranks(4, write_random_boxes<std::int16_t>) == Messages(4));
  // Some of these have no band.
  CHECK(on_ranks(11, write_random_boxes<double>) == Messages(11));
}

TEST_CASE("only the cells of a rank's box that are outside its band travel", "[ranks]") {
  std::vector<Box> bands(3);
  std::vector<std::int64_t> sent;
  std::int64_t bytes_read = -1;
  CHECK(on_ranks(3, [&](const SharedRanks& ranks) {
          ChunkManager manager(on_rank(ranks));
          const Grid grid = manager.attach(source_of(Array::random(shape, 1)));
          const int rank = ranks->rank();
          std::vector<float> cells(static_cast<std::size_t>(shape.cells()));
          std::int64_t before = 0;
          const auto count = [&](const Pending<>& /*call*/) {
            const Statistics statistics = manager.statistics().get();
            if (rank != 0) return;
            sent.push_back((statistics.gathered_bytes - before) / 4);
            before = statistics.gathered_bytes;
            bytes_read = statistics.bytes_read;
          };
          bands[static_cast<std::size_t>(rank)] = grid.band();
          count(grid.write_own(columns_of(rank, 3), cells.data()));
          count(grid.write_own(grid.band(), cells.data()));
          count(grid.read_own(grid.band(), cells.data()));
          count(grid.read_own(grid.band().grown({1, 0}).clipped(whole), cells.data()));
          count(grid.write_own(rank == 2 ? Box{3, 5, 4, 7} : Box{}, cells.data()));
        }) == Messages(3));
  CHECK(bands == std::vector<Box>{{0, 0, 24, 53}, {24, 0, 48, 53}, {48, 0, 61, 53}});
  CHECK(sent == std::vector<std::int64_t>{37 * 17 + 37 * 18 + 48 * 18, 0, 0, 4 * 53, 2});
  // The first write replaces every tile, though often in two parts.
  CHECK(bytes_read == 0);
}

TEST_CASE("runs go on from the ranks' own boxes, which can read their results", "[ranks]") {
  const Stencil blur("u = 0.5 * u + 0.125 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1])");
  const auto floats = [](const Array& array) {
    return std::vector<float>(array.cells.begin(), array.cells.end());
  };
  const Array start = Array::random(shape, 2);
  Array expected = start;
  for (int round = 0; round < 2; ++round) {
    for (int rank = 0; rank < 3; ++rank) expected.at(59 - 19 * rank, round) = 5;
    expected = interpret(blur, {{"u", expected}}, 7).at("u");
  }
  CHECK(on_ranks(3, [&](const SharedRanks& ranks) {
          ChunkManager manager(on_rank(ranks));
          const Grid u = manager.attach(source_of(start));
          const std::int64_t row = 59 - 19 * ranks->rank();
          const std::array<float, 1> hot{5};
          for (std::int64_t round = 0; round < 2; ++round) {
            u.write_own({row, round, row + 1, round + 1}, hot);
            simulate(manager, blur, {{"u", u}}, {.steps = 7, .epoch = 3});
          }
          require_cells(u, columns_of(ranks->rank(), 3), floats(expected));
        }) == Messages(3));
}

TEST_CASE("a bad box on one rank is refused on all, and changes nothing", "[ranks]") {
  std::mt19937_64 random(3);
  const std::vector<float> all = noise<float>(random);
  std::vector<Messages> refusals(3);
  CHECK(on_ranks(3, [&](const SharedRanks& ranks) {
          ChunkManager manager(on_rank(ranks));
          const Grid grid = manager.create(shape);
          grid.write(whole, all);
          const bool errs = ranks->rank() == 1;
          const Box own = rows_of(ranks->rank(), 3);
          const Box outside = errs ? own.moved({0, 1}) : own;
          const Box overlapping = errs ? own.moved({1, 0}) : own;
          std::vector<float> cells(static_cast<std::size_t>(own.cells()));
          const std::span short_of_one = std::span(cells).subspan(errs ? 1 : 0);
          refusals[static_cast<std::size_t>(ranks->rank())] = {
              message_of([&] { grid.write_own(outside, cells).get(); }),
              message_of([&] { grid.read_own(outside, static_cast<void*>(cells.data())).get(); }),
              message_of([&] { grid.write_own(own, short_of_one).get(); }),
              message_of([&] { grid.write_own(overlapping, cells).get(); }), message_of([&] {
                (errs ? grid.read_own(own, cells) : grid.write_own(own, cells)).get();
              })};
          require_cells(grid, whole, all);
        }) == Messages(3));
  CHECK_THAT(refusals[0][0], Contains("rank 1: the region"));
  for (const Messages& refusal : refusals) {
    REQUIRE(refusal.size() == 5);
    CHECK_THAT(refusal[0], Contains("columns [1, 54) is empty or outside"));
    CHECK_THAT(refusal[1], Contains("columns [1, 54) is empty or outside"));
    CHECK_THAT(refusal[2], Contains("but the buffer has 1059"));
    CHECK_THAT(refusal[3], Contains("ranks 1 and 2 both write rows [40, 41) of columns [0, 53)"));
    CHECK_THAT(refusal[4], Contains("Every rank must make the same call"));
  }
}

TEST_CASE("a source that fails on one rank fails every rank's read or write", "[ranks]") {
  const std::vector<float> ones(static_cast<std::size_t>(shape.cells()), 1);
  for (const std::string& messages : on_ranks(3, [&](const SharedRanks& ranks) {
         ChunkManager manager(on_rank(ranks));
         const Grid grid = manager.attach(std::make_shared<Unreadable>());
         const Box own = columns_of(ranks->rank(), 3).clipped({0, 0, 60, 53});
         std::vector<float> cells(static_cast<std::size_t>(own.cells()), 2);
         std::string write = message_of<IoError>([&] { grid.write_own(own, cells).get(); });
         const std::string read = message_of<IoError>([&] { grid.read_own(own, cells).get(); });
         require_cells(grid, {0, 0, 56, 53}, ones);
         throw Error(write.append(",").append(read));
       })) {
    CHECK_THAT(messages, Contains("a bad sector,"));
    CHECK(messages.ends_with("a bad sector"));
  }
}

TEST_CASE("boxes that cover a lost grid between them bring it back", "[ranks]") {
  std::mt19937_64 random(4);
  const std::vector<float> all = noise<float>(random);
  for (const std::string& message : on_ranks(2, [&](const SharedRanks& ranks) {
         ChunkManager manager(on_rank(ranks));
         const Grid u = manager.create(shape);
         const Box own = columns_of(ranks->rank(), 2);
         const std::vector<float> cells = part_of(all, own);
         u.write_own(own, cells);
         const Grid v = manager.attach(std::make_shared<Unreadable>());
         message_of<IoError>([&] {
           simulate(manager, Stencil("u = u + v"), {{"u", u}, {"v", v}}, {}).get();
         });
         const std::string refusal =
             message_of([&] { u.write_own(ranks->rank() == 0 ? own : Box{}, cells.data()).get(); });
         u.write_own(own, cells);
         require_cells(u, whole, all);
         throw Error(refusal);
       }))
    CHECK_THAT(message, Contains("a grid has lost its cells"));
}

}  // namespace chunkrun::test::paging_own_regions
