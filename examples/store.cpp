// Keeps a simulation's state in a Zarr store, and commits it after every ten steps.

#include <unistd.h>

#include <chunkrun/chunkrun.hpp>
#include <iostream>

int main() {
  using namespace chunkrun;
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("plate-" + std::to_string(getpid()) + ".zarr");

  {
    ArrayStore store = create_store(path);
    store.add("u", {.sides = {4000, 4000}, .dimensions = {"y", "x"}});
    const std::vector<float> spot(100, 1);
    store.write("u", Box{500, 500, 510, 510}, spot);

    ChunkManager manager;
    const Grid u = store.attach(manager, "u");
    for (int done = 10; done <= 30; done += 10) {
      simulate(manager, Stencil::load("heat"), {{"u", u}}, {.steps = 10}).get();
      store.write("u", u);
      store.set_attribute("u", number_attribute("steps", done));
      store.commit();
    }
  }

  std::cout << "after " << numbers_in(open_store(path).attributes("u"), "steps").at(0)
            << " steps the total heat is " << summarize(DatasetSpec{"u", path}).figures.sum << '\n';
  std::filesystem::remove_all(path);
}
