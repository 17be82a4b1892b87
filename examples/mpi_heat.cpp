// An MPI program that embeds chunkrun: heat spreads round a ring, with a band of it on each rank.
//
//   mpirun -n 4 --bind-to none example_mpi_heat [OUTPUT.h5]
#include <chunkrun/chunkrun.hpp>
#include <chunkrun/mpi/mpi_ranks.hpp>
#include <iostream>
#include <numeric>

namespace {

constexpr std::int64_t side = 1024;

// The program's own share of the grid is a block of columns, whichever rows chunkrun gives it.
chunkrun::Box own_block(int rank, int count) {
  return {0, side * rank / count, side, side * (rank + 1) / count};
}

std::vector<float> first_heat(const chunkrun::Box& block) {
  std::vector<float> cells;
  for (std::int64_t row = block.top; row < block.bottom; ++row) {
    for (std::int64_t col = block.left; col < block.right; ++col)
      cells.push_back(row < 100 && col >= 462 && col < 562 ? 1 : 0);
  }
  return cells;
}

// Every rank makes the same calls. If one of them fails on any rank, it throws on all.
void spread_heat(MPI_Comm communicator, int rank, int count, const char* output) {
  chunkrun::ChunkManager manager({.ranks = chunkrun::mpi_ranks(communicator)});
  const chunkrun::Grid u = manager.create({side, side});
  const chunkrun::Box block = own_block(rank, count);
  std::vector<float> cells = first_heat(block);
  u.write_own(block, cells);

  const chunkrun::Stencil heat("u = u + 0.2 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u)");
  chunkrun::StencilOptions ring;
  ring.boundary.add("wrap");
  chunkrun::simulate(manager, heat, {{"u", u}}, {.steps = 500}, ring);

  u.read_own(block, cells).get();
  const double own_heat = std::accumulate(cells.begin(), cells.end(), 0.0);
  double total_heat = 0;
  MPI_Reduce(&own_heat, &total_heat, 1, MPI_DOUBLE, MPI_SUM, 0, communicator);

  const chunkrun::Summary summary = chunkrun::summarize(u).get();  // Of the whole grid.
  const chunkrun::Statistics statistics = manager.statistics().get();
  if (rank == 0) {
    std::cout << "total heat " << total_heat << " on " << statistics.ranks
              << " ranks, which exchanged " << statistics.halo_bytes << " bytes\nhottest cell "
              << summary.max << "\nrank 0 computed " << u.band().rows() << " rows\n";
  }
  // Only rank 0 has a sink, and the others send it their tiles.
  if (output != nullptr) u.write_to(rank == 0 ? chunkrun::create_hdf5(output) : nullptr).get();
}

}  // namespace

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  int status = 0;
  try {
    spread_heat(MPI_COMM_WORLD, rank, count, argc > 1 ? argv[1] : nullptr);
  } catch (const std::exception& error) {
    if (rank == 0) std::cerr << error.what() << '\n';
    status = 1;
  }
  MPI_Finalize();
  return status;
}
