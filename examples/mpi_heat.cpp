// An MPI program that embeds chunkrun: heat spreads round a ring, with a band of it on each rank.
//
//   mpirun -n 4 --bind-to none example_mpi_heat [OUTPUT.h5]
#include <chunkrun/chunkrun.hpp>
#include <chunkrun/mpi/mpi_ranks.hpp>
#include <iostream>

namespace {

// Every rank makes the same calls. If one of them fails on any rank, it throws on all.
void spread_heat(MPI_Comm communicator, int rank, const char* output) {
  chunkrun::ChunkManager manager({.ranks = chunkrun::mpi_ranks(communicator)});
  const chunkrun::Grid u = manager.create({1024, 1024});
  const std::vector<float> hot(100 * 100, 1);
  u.write({0, 462, 100, 562}, hot.data());  // Each rank takes the part that is in its band.

  const chunkrun::Stencil heat("u = u + 0.2 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u)");
  chunkrun::StencilOptions ring;
  ring.boundary.add("wrap");
  chunkrun::simulate(manager, heat, {{"u", u}}, {.steps = 500}, ring);

  const chunkrun::Summary summary = chunkrun::summarize(u).get();  // Of the whole grid.
  const chunkrun::Statistics statistics = manager.statistics().get();
  if (rank == 0) {
    std::cout << "total heat " << summary.sum << " on " << statistics.ranks
              << " ranks, which exchanged " << statistics.halo_bytes << " bytes\n";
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
  int status = 0;
  try {
    spread_heat(MPI_COMM_WORLD, rank, argc > 1 ? argv[1] : nullptr);
  } catch (const std::exception& error) {
    if (rank == 0) std::cerr << error.what() << '\n';
    status = 1;
  }
  MPI_Finalize();
  return status;
}
