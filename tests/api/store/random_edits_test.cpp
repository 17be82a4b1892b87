#include <fmt/format.h>
#include <fmt/ranges.h>

#include "dataset/selection.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/property.hpp"

namespace chunkrun::test::api_random_edits {
namespace {

struct Model {
  Sides sides;
  std::vector<float> cells;
};

using Models = std::map<std::string, Model>;

// The places that a slice takes, in its own order.
std::vector<std::size_t> places_of(const Slice& slice, const Sides& sides) {
  const Selection ranges = slice.resolve(sides);
  std::vector<std::size_t> places;
  Sides index(sides.size());
  do {
    std::int64_t place = 0;
    for (std::size_t axis = 0; axis < sides.size(); ++axis)
      place = place * sides[axis] + ranges[axis].at(index[axis]);
    places.push_back(static_cast<std::size_t>(place));
  } while (advance(index, counts_of(ranges)));
  return places;
}

// For a grid, it keeps just that many of the last axes.
Slice draw_slice(const Sides& sides, std::optional<std::size_t> grid_axes = std::nullopt) {
  std::vector<std::string> items;
  for (std::size_t axis = 0; axis < sides.size(); ++axis) {
    const std::int64_t first = between(0, sides[axis] - 1);
    if (grid_axes ? axis + *grid_axes < sides.size() : once_in(5)) {
      items.push_back(std::to_string(first));
    } else {
      items.push_back(once_in(2) ? ":"
                                 : fmt::format("{}::{}", first, one_of<int>({1, 1, 2, 5, -1, -3})));
    }
  }
  return Slice::parse(fmt::format("[{}]", fmt::join(items, ",")));
}

// A grid, and the cells that it should have whatever happens to its store.
struct Attached {
  std::string name;
  Sides sides;
  Slice slice;
  Grid grid;
  std::vector<float> cells;
};

class Session {
 public:
  Session(ChunkManager& manager, int& volumes_written)
      : manager_(manager),
        volumes_written_(volumes_written),
        store_(create_store(path_, one_of<Format>({Format::zarr, Format::zarr2, Format::hdf5}))) {}

  std::string run() {
    for (std::int64_t left = between(5, 40); left > 0; --left) {
      take_a_turn(one_of<std::string>({"/a", "/g/b"}));
      if (std::string fault = fault_in(store_, now_); !fault.empty()) return fault + story_;
    }
    for (const Attached& attached : grids_) {
      std::vector<float> cells(attached.cells.size());
      attached.grid.read(Box::of(attached.grid.shape()), cells).get();
      if (cells != attached.cells) return "a grid has changed" + story_;
    }
    const std::string fault = fault_in(open_store(path_), committed_);
    return fault.empty() ? "" : "committed " + fault + story_;
  }

 private:
  static std::string fault_in(const ArrayStore& store, const Models& models) {
    if (store.arrays().size() != models.size()) return "the arrays differ";
    for (const auto& [name, model] : models) {
      std::vector<float> cells(model.cells.size());
      store.read(name, Slice(), cells);
      if (cells != model.cells) return name + " differs";
      const Slice slice = draw_slice(model.sides);
      const std::vector<float> expected = taken(model, slice);
      cells.resize(expected.size());
      store.read(name, slice, cells);
      if (cells != expected) return name + slice.text() + " differs";
    }
    return "";
  }

  static std::vector<float> taken(const Model& model, const Slice& slice) {
    std::vector<float> cells;
    for (const std::size_t place : places_of(slice, model.sides))
      cells.push_back(model.cells[place]);
    return cells;
  }

  static void put(Model& model, const Slice& slice, const std::vector<float>& cells) {
    auto next = cells.begin();
    for (const std::size_t place : places_of(slice, model.sides)) model.cells[place] = *next++;
  }

  void add(const std::string& name) {
    ArrayOptions options{.compression =
                             Compression::parse(one_of<std::string>({"none", "gzip", "zstd"}))};
    for (std::int64_t axes = between(2, 3); axes > 0; --axes) {
      options.sides.push_back(between(1, axes == 3 ? 5 : 36));
      options.chunk.push_back(between(1, std::min<std::int64_t>(options.sides.back(), 20)));
    }
    store_.add(name, options);
    now_[name] = {options.sides,
                  std::vector<float>(static_cast<std::size_t>(product_of(options.sides)))};
    story_ += fmt::format(" {} in {}", options.sides, options.chunk);
  }

  void write(const std::string& name) {
    const Slice slice = draw_slice(now_[name].sides);
    std::vector<float> cells = taken(now_[name], slice);
    const bool is_flat = once_in(3);
    for (float& cell : cells) cell = is_flat ? 0 : ++last_value_;
    store_.write(name, slice, cells);
    put(now_[name], slice, cells);
    story_ += slice.text();
  }

  void attach(const std::string& name) {
    const Slice slice = draw_slice(now_[name].sides, once_in(4) ? 2 : 3);
    grids_.push_back({name, now_[name].sides, slice, store_.attach(manager_, name, {slice}),
                      taken(now_[name], slice)});
    story_ += slice.text();
  }

  void write_grid(Attached& attached) {
    if (once_in(5)) {
      attached.grid.fill(++last_value_);
      std::ranges::fill(attached.cells, last_value_);
    } else if (once_in(2)) {
      // In a volume, this is a whole line.
      const Shape shape = attached.grid.shape();
      const std::int64_t row = between(0, shape.rows - 1);
      const std::int64_t col = between(0, shape.cols - 1);
      float* const cell =
          attached.cells.data() + (row * shape.cols + col) * attached.grid.size().depth();
      *cell = ++last_value_;
      attached.grid.write({row, col, row + 1, col + 1}, cell).get();
    }
    if (!now_.contains(attached.name) || now_[attached.name].sides != attached.sides) return;
    store_.write(attached.name, attached.grid, {attached.slice});
    put(now_[attached.name], attached.slice, attached.cells);
    volumes_written_ += attached.grid.size().planes ? 1 : 0;
  }

  void take_a_turn(const std::string& name) {
    const std::string turn =
        !now_.contains(name)
            ? "add"
            : one_of<std::string>({"write", "write", "write", "attach", "attach", "grid", "grid",
                                   "commit", "commit", "commit", "remove", "discard"});
    story_ += fmt::format("\n{} {}", turn, name);
    if (turn == "add") add(name);
    if (turn == "write") write(name);
    if (turn == "attach") attach(name);
    if (turn == "grid" && !grids_.empty())
      write_grid(grids_[static_cast<std::size_t>(between(0, std::ssize(grids_) - 1))]);
    if (turn == "remove") {
      store_.remove(name);
      now_.erase(name);
    } else if (turn == "commit") {
      store_.commit();
      committed_ = now_;
    } else if (turn == "discard") {
      store_.discard();
      now_ = committed_;
    }
  }

  ChunkManager& manager_;
  int& volumes_written_;
  Scratch folder_;
  fs::path path_ = folder_ / "store";
  ArrayStore store_;
  Models now_;
  Models committed_;
  std::vector<Attached> grids_;
  float last_value_ = 0;
  std::string story_;
};

}  // namespace

TEST_CASE("a store that is edited at random holds what a plain model of it does", "[store][slow]") {
  ChunkManager manager(on_test_device({.tile = Shape{3, 16}}));
  int volumes_written = 0;
  REQUIRE(first_fault(40, [&] { return Session(manager, volumes_written).run(); }) == "");
  CHECK(volumes_written > 0);
}

}  // namespace chunkrun::test::api_random_edits
