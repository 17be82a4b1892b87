#include <set>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/reference.hpp"
#include "support/thread_ranks.hpp"

namespace chunkrun::test::paging_shared_sinks {
namespace {

using Messages = std::vector<std::string>;
using SharedRanks = std::shared_ptr<Ranks>;

constexpr const char* blur = "u = 0.5 * u + 0.125 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1])";

ManagerOptions on_rank(const SharedRanks& ranks, std::optional<std::int64_t> host_memory = {}) {
  return on_test_device({.host_memory = host_memory, .tile = Shape{8, 16}, .ranks = ranks});
}

// What the ranks' sinks for one output have been given.
struct Output {
  Shape block;
  std::int64_t strip_rows = 0;
  std::int64_t bad_row = -1;

  std::mutex mutex;
  Array array;
  std::int64_t cells_written = 0;
  std::map<std::int64_t, std::set<int>> writers_of_strip;

  // Such as "0012", with a rank for each strip that just one has written to.
  std::string writers() const {
    std::string text;
    for (const auto& [strip, ranks] : writers_of_strip)
      text += ranks.size() == 1 ? std::to_string(*ranks.begin()) : "?";
    return text;
  }
  std::string fault(const Array& expected) const {
    if (cells_written != expected.shape.cells()) return "not every block came once";
    return difference(array, expected);
  }
};

class StripSink final : public TileSink {
 public:
  StripSink(Output& output, int rank) : output_(output), rank_(rank) {}

  bool is_on_every_rank() const override { return true; }
  bool writes_in_parallel() const override { return true; }
  std::int64_t rows_for_one_rank() const override { return output_.strip_rows; }

  Shape begin(Shape grid, ElementType /*type*/, Shape /*tile*/) override {
    const std::lock_guard lock(output_.mutex);
    output_.array = Array::filled(grid, 0);
    return output_.block;
  }

  void write(const Box& block, const void* cells) override {
    if (block.top == output_.bad_row) throw IoError("a full disk");
    const std::lock_guard lock(output_.mutex);
    for (std::int64_t row = 0; row < block.rows(); ++row) {
      std::copy_n(static_cast<const float*>(cells) + row * block.cols(), block.cols(),
                  &output_.array.at(block.top + row, block.left));
    }
    output_.cells_written += block.cells();
    output_.writers_of_strip[block.top / std::max(output_.strip_rows, output_.block.rows)].insert(
        rank_);
  }

 private:
  Output& output_;
  int rank_;
};

std::shared_ptr<TileSink> sink_of(Output& output, const SharedRanks& ranks) {
  return std::make_shared<StripSink>(output, ranks->rank());
}

// Its tiles are on their own ranks alone, unlike those of a source.
Grid scattered(ChunkManager& manager, const Array& array) {
  Grid grid = manager.create(array.shape);
  const std::vector<float> cells(array.cells.begin(), array.cells.end());
  grid.write(Box::of(array.shape), cells).get();
  return grid;
}

}  // namespace

TEST_CASE("each rank writes its own strips, and only their rows in other bands travel", "[ranks]") {
  struct Case {
    int ranks;
    Shape block;
    std::int64_t strip_rows;
    std::string writers;
    std::int64_t rows_sent;
  };
  // The bands are 48 rows on two ranks, 32 on three and 24 on four, but for a ragged last tile.
  const Array array = Array::random({93, 40}, 1);
  for (const Case& wanted : std::vector<Case>{{1, {8, 16}, 32, "000", 0},
                                              {2, {8, 16}, 0, "000000111111", 0},
                                              {3, {4, 40}, 16, "001122", 0},
                                              {2, {10, 7}, 20, "00111", 8},
                                              {3, {5, 16}, 25, "0112", 7 + 11},
                                              {4, {30, 30}, 60, "13", 24 + 12 + 12},
                                              {4, {100, 100}, 100, "1", 93 - 24},
                                              {14, {31, 9}, 31, "1510", 3 * (31 - 8)}}) {
    for (const bool is_from_source : {false, true}) {
      CAPTURE(wanted.ranks, wanted.strip_rows, is_from_source);
      Output output{wanted.block, wanted.strip_rows};
      Statistics total;
      CHECK(on_ranks(wanted.ranks, [&](const SharedRanks& ranks) {
              ChunkManager manager(on_rank(ranks, 12 * kibibyte));
              const Grid grid =
                  is_from_source ? manager.attach(source_of(array)) : scattered(manager, array);
              grid.write_to(sink_of(output, ranks));
              const Statistics statistics = manager.statistics().get();
              if (ranks->rank() == 0) total = statistics;
            }) == Messages(static_cast<std::size_t>(wanted.ranks)));
      CHECK(output.fault(array) == "");
      CHECK(output.writers() == wanted.writers);
      CHECK(total.gathered_bytes == (is_from_source ? 0 : wanted.rows_sent * 40 * 4));
    }
  }
}

TEST_CASE("a run shares out its outputs and snapshots, beside those that are rank 0's", "[ranks]") {
  const Array start = Array::random({93, 40}, 2);
  Output last{{5, 16}, 25};
  std::array<Output, 3> snapshots{Output{{5, 16}, 25}, Output{{5, 16}, 25}, Output{{5, 16}, 25}};
  Array ordinary;
  std::atomic<int> ordinary_snapshot_sinks = 0;
  std::array<Array, 3> ordinary_snapshots;
  CHECK(on_ranks(3, [&](const SharedRanks& ranks) {
          ChunkManager manager(on_rank(ranks, 16 * kibibyte));
          const Grid u = manager.attach(source_of(start));
          const auto shared = [&](std::int64_t index) {
            return sink_of(snapshots.at(static_cast<std::size_t>(index)), ranks);
          };
          const auto gathered = [&](std::int64_t index) {
            ++ordinary_snapshot_sinks;
            return sink_into(ordinary_snapshots.at(static_cast<std::size_t>(index)));
          };
          simulate(manager, Stencil(blur), {{"u", u}},
                   {.steps = 13,
                    .epoch = 3,
                    .outputs = {{u, ranks->rank() == 0 ? sink_into(ordinary) : nullptr},
                                {u, sink_of(last, ranks)}},
                    .every = 4,
                    .snapshots = {{u, shared}, {u, gathered}}})
              .get();
        }) == Messages(3));
  const auto after = [&](std::size_t steps) {
    return interpret(Stencil(blur), {{"u", start}}, static_cast<std::int64_t>(steps)).at("u");
  };
  CHECK(last.fault(after(13)) == "");
  CHECK(difference(ordinary, after(13)) == "");
  CHECK(ordinary_snapshot_sinks == 3);
  for (std::size_t index = 0; index < snapshots.size(); ++index) {
    CHECK(snapshots[index].fault(after(4 * index + 4)) == "");
    CHECK(snapshots[index].writers() == "0112");
    CHECK(difference(ordinary_snapshots[index], after(4 * index + 4)) == "");
  }
}

TEST_CASE("a sink that fails, is missing or differs on one rank fails the call on all", "[ranks]") {
  const Array array = Array::random({93, 40}, 3);
  const auto failure = [&](Output& usual, Output* on_last) {
    Output afterwards{{5, 16}, 25};
    const Messages messages = on_ranks(3, [&](const SharedRanks& ranks) {
      ChunkManager manager(on_rank(ranks, 12 * kibibyte));
      const Grid grid = scattered(manager, array);
      Output* own = ranks->rank() == 2 ? on_last : &usual;
      const std::string message = message_of<Error>(
          [&] { grid.write_to(own != nullptr ? sink_of(*own, ranks) : nullptr).get(); });
      grid.write_to(sink_of(afterwards, ranks)).get();
      throw Error(message);
    });
    CHECK(afterwards.fault(array) == "");
    for (const std::string& message : messages) CHECK(messages[0].ends_with(message));
    return messages[0];
  };
  Output usual{{5, 16}, 25};
  Output full{{5, 16}, 25, 80};
  Output taller{{5, 16}, 50};
  Output uneven{{5, 16}, 12};
  CHECK(failure(full, &full) == "rank 2: a full disk");
  CHECK_THAT(failure(usual, nullptr), Contains("rank 2: each rank writes its own part"));
  CHECK_THAT(failure(usual, &taller), Contains("want different blocks or strips"));
  CHECK_THAT(failure(uneven, &uneven), Contains("12 rows for one rank are not a multiple"));
}

TEST_CASE("a snapshot that fails on one rank ends the run on all", "[ranks]") {
  Output full{{5, 16}, 25, 30};
  CHECK(on_ranks(3, [&](const SharedRanks& ranks) {
          ChunkManager manager(on_rank(ranks, 16 * kibibyte));
          const Grid u = manager.attach(source_of(Array::random({93, 40}, 4)));
          const auto sink_for = [&](std::int64_t /*index*/) { return sink_of(full, ranks); };
          simulate(manager, Stencil(blur), {{"u", u}},
                   {.steps = 1'000'000'000, .epoch = 2, .every = 4, .snapshots = {{u, sink_for}}})
              .get();
        }) == Messages{"rank 1: a full disk", "a full disk", "rank 1: a full disk"});
}

}  // namespace chunkrun::test::paging_shared_sinks
