// Spreads heat from a hot square, on a grid four times the size of its device budget.
#include <chunkrun/chunkrun.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  chunkrun::ChunkManager manager({.device_memory = 4 * chunkrun::mebibyte});
  const chunkrun::Grid u = manager.create({2048, 2048});
  const std::vector<float> hot(100 * 100, 1);
  u.write({974, 974, 1074, 1074}, hot.data());

  const chunkrun::Stencil heat("u = u + 0.2 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u)");
  chunkrun::simulate(manager, heat, {{"u", u}}, {.steps = 500});  // Queued: returns at once.

  const chunkrun::Summary summary = chunkrun::summarize(u).get();  // Waits for what it needs.
  std::cout << "total heat " << summary.sum << ", hottest cell " << summary.max << '\n';
  if (argc > 1) u.write_to(chunkrun::create_hdf5(argv[1])).get();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
