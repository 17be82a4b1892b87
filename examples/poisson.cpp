// Solves Poisson's equation on the unit square by conjugate gradients. The four vectors together
// are nearly twice the device's budget.
#include <chunkrun/chunkrun.hpp>
#include <cmath>
#include <iostream>

int main() try {
  namespace cr = chunkrun;
  constexpr cr::Shape shape{255, 255};
  const cr::StencilOptions options{.boundary = cr::Boundary::parse("constant:0"),
                                   .type = cr::ElementType::float64};
  cr::ChunkManager manager({.device_memory = 1100 * cr::kibibyte, .tile = cr::Shape{32, 255}});
  const cr::Grid x = manager.create(shape, options.type);
  const cr::Grid residual = manager.create(shape, options.type);
  const cr::Grid direction = manager.create(shape, options.type);
  const cr::Grid product = manager.create(shape, options.type);

  // Minus the Laplacian of x is 1, and x is 0 round the edge.
  const cr::Stencil minus_laplacian(
      "q = (4*p - p[-1,0] - p[1,0] - p[0,-1] - p[0,1]) * (rows + 1) * (cols + 1)");
  residual.fill(1);
  direction.copy_from(residual);
  double squared = cr::dot(residual, residual).get();
  const double goal = 1e-12 * squared;
  int iterations = 0;
  for (; squared > goal && iterations < 1000; ++iterations) {
    cr::simulate(manager, minus_laplacian, {{"p", direction}, {"q", product}}, {}, options);
    const double length = squared / cr::dot(direction, product).get();
    cr::axpy(length, direction, x);
    cr::axpy(-length, product, residual);
    const double previous = std::exchange(squared, std::pow(cr::nrm2(residual).get(), 2));
    cr::scal(squared / previous, direction);
    cr::axpy(1, residual, direction);
  }

  double centre = 0;
  x.read({127, 127, 128, 128}, &centre).get();
  const cr::DeviceStatistics device = manager.statistics().get().devices.front();
  std::cout << "centre " << centre << " after " << iterations << " iterations and "
            << device.evictions << " evictions\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
