// edit_store make|edit|show|mend STORE. `show` only reads, and `mend` opens it for writing first.

#include <chunkrun/chunkrun.hpp>
#include <iostream>
#include <numeric>

namespace {

using namespace chunkrun;

std::vector<std::int32_t> counting(std::size_t count, std::int32_t first) {
  std::vector<std::int32_t> cells(count);
  std::iota(cells.begin(), cells.end(), first);
  return cells;
}

void put(ArrayStore& store, const std::string& name, const Box& box, std::int32_t first) {
  const std::vector<std::int32_t> cells = counting(static_cast<std::size_t>(box.cells()), first);
  store.write(name, box, cells);
}

void make(ArrayStore store) {
  // So many chunks are put in a shard.
  store.add("sharded", {.sides = {34, 34}, .type = ElementType::int32, .chunk = {2, 2}});
  for (const char* name : {"loose", "doomed", "replaced"})
    store.add(name, {.sides = {4, 4}, .type = ElementType::int32, .chunk = {2, 4}});
  for (const char* name : {"sharded", "loose", "doomed", "replaced"})
    put(store, name, {0, 0, 4, 4}, 1);
  store.commit();
}

void edit(ArrayStore store) {
  put(store, "sharded", {1, 1, 3, 3}, 100);
  put(store, "loose", {0, 0, 1, 1}, 200);
  const std::vector<std::int32_t> zeros(8);
  store.write("loose", Box{2, 0, 4, 4}, zeros);
  store.remove("doomed");
  store.remove("replaced");
  for (const char* name : {"replaced", "group/new"}) {
    store.add(name, {.sides = {4, 6}, .type = ElementType::int32, .chunk = {2, 6}});
    put(store, name, {0, 0, 1, 6}, 300);
  }
  store.set_attribute("loose", {"note", "edited"});
  store.commit();
}

void show(const ArrayStore& store) {
  for (const std::string& name : store.arrays()) {
    const GridInfo array = store.describe(name);
    std::vector<std::int32_t> cells(static_cast<std::size_t>(array.sides[0] * array.sides[1]));
    store.read(name, Slice(), cells);
    std::cout << name << ' ' << text_in(store.attributes(name), "note");
    for (const std::int32_t cell : cells) std::cout << ' ' << cell;
    std::cout << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string action = argc == 3 ? argv[1] : "";
  if (action == "make") {
    make(create_store(argv[2]));
  } else if (action == "edit") {
    edit(open_store(argv[2], Access::write));
  } else if (action == "show" || action == "mend") {
    show(open_store(argv[2], action == "show" ? Access::read : Access::write));
  } else {
    return 2;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
