// OpenCL kernels of your own on two devices: one through leases, and one as a TileOperator, which
// gets paging, halos and epochs from the manager.
#include <chunkrun/chunkrun.hpp>
#include <iostream>

namespace {

namespace cr = chunkrun;

constexpr const char* source = R"(
  // Marks every 100th cell of every 100th row.
  kernel void sow(global float* cells, long top, long cols) {
    const long y = get_global_id(1), x = get_global_id(0);
    cells[y * cols + x] = (top + y) % 100 == 50 && x % 100 == 50;
  }

  // Each cell takes the largest of itself and its four neighbours.
  kernel void grow(global const float* before, global float* after, long pitch, long2 size, long2 corner) {
    const long y = corner.y + get_global_id(1), x = corner.x + get_global_id(0);
    global const float* cell = before + y * pitch + x;
    after[y * pitch + x] = fmax(fmax(fmax(cell[-(y > 0) * pitch], cell[(y + 1 < size.y) * pitch]),
                                     fmax(cell[-(x > 0)], cell[x + 1 < size.x])), *cell);
  }
)";

class GrowKernel final : public cr::WindowKernel {
 public:
  explicit GrowKernel(cr::Context& context) : kernel_(context.make_kernel(source, "", "grow")) {}

  cr::KernelProfile profile() const override { return {.name = "grow"}; }

  // The window may be treated as the whole grid, and only the target need be computed.
  void enqueue(cl_command_queue queue, const cr::Launch& launch) override {
    cr::cl::Arguments arguments(kernel_.get());
    arguments.add(launch.before[0]).add(launch.after[0]).add(launch.pitch);
    arguments.add(cl_long2{{launch.window.cols(), launch.window.rows()}});
    arguments.add(cl_long2{{launch.target.left, launch.target.top}});
    cr::cl::launch(queue, kernel_.get(), {launch.target.cols(), launch.target.rows()}, {1, 1});
  }

 private:
  cr::cl::Kernel kernel_;
};

class Grow final : public cr::TileOperator {
 public:
  cr::Footprint footprint() const override {
    return {.fields = {{.read = true, .written = true}}, .reach = {1, 1}};
  }

  std::unique_ptr<cr::WindowKernel> compile(cr::Context& context, cr::Shape /*grid*/,
                                            std::int64_t /*longest_visit*/) const override {
    return std::make_unique<GrowKernel>(context);
  }
};

}  // namespace

int main() try {
  // With only one device, it serves as two.
  const std::vector<cr::DeviceInfo> found = cr::select_devices(cr::find_devices(), "auto");
  cr::ChunkManager manager(
      {.devices = {found.front(), found.back()}, .device_memory = cr::mebibyte});
  const cr::Grid grid = manager.create({1000, 1000});

  for (std::int64_t top = 0; top < 1000; top += 125) {
    cr::Lease lease =
        grid.lease({top, 0, top + 125, 1000}, {.writes = true, .device = top < 500 ? 0U : 1U});
    const cr::cl::Kernel sow = lease.context().make_kernel(source, "", "sow");
    cr::cl::Arguments(sow.get()).add(lease.buffer()).add(top).add(lease.extent().cols());
    cr::cl::launch(lease.queue(), sow.get(), {1000, 125}, {1, 1});
    lease.release().get();  // The kernel must outlive its launch.
  }

  manager.run(std::make_shared<Grow>(), {grid}, {.steps = 20});
  std::cout << "100 seeds grew to " << cr::count_nonzero(grid).get() << " cells\n";
  const cr::Statistics statistics = manager.statistics().get();
  for (const cr::DeviceStatistics& device : statistics.devices) {
    std::cout << device.name << " computed " << device.cells_computed << " cells\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
