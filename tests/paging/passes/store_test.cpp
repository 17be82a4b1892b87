#include <fmt/format.h>

#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/quantities.hpp>
#include <random>
#include <thread>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/property.hpp"
#include "support/reference.hpp"
#include "support/variations.hpp"

namespace chunkrun::test::paging_store {
namespace {

constexpr Shape shape{192, 128};
constexpr Shape tile{16, 32};
constexpr std::int64_t grid_bytes = shape.cells() * 4;

// Counts the cells that it is given.
class CountingSink final : public TileSink {
 public:
  Shape begin(Shape /*grid*/, ElementType /*type*/, Shape grid_tile) override { return grid_tile; }
  void write(const Box& block, const void* /*cells*/) override { cells += block.cells(); }

  std::int64_t cells = 0;
};

// The kernel must be kept until it has run. Waiting here would hide a release that did not wait.
[[nodiscard]] cl::Kernel add_to_lease(const Lease& lease, float amount) {
  cl::Kernel kernel = lease.context().make_kernel(
      "kernel void add(global float* c, float a) { c[get_global_id(0)] += a; }", "", "add");
  cl::Arguments(kernel.get()).add(lease.buffer()).add(amount);
  cl::launch(lease.queue(), kernel.get(), {lease.extent().cells(), 1}, {1, 1});
  return kernel;
}

Array part_of(const Array& array, const Box& box) {
  Array part{box.shape(), {}};
  for (std::int64_t row = box.top; row < box.bottom; ++row) {
    for (std::int64_t col = box.left; col < box.right; ++col)
      part.cells.push_back(array.at(row, col));
  }
  return part;
}

void add_to_part(Array& array, const Box& box, float amount) {
  for (std::int64_t row = box.top; row < box.bottom; ++row) {
    for (std::int64_t col = box.left; col < box.right; ++col)
      array.at(row, col) = static_cast<float>(array.at(row, col)) + amount;
  }
}

Array as_array(Shape size, const std::vector<float>& cells) {
  return {size, {cells.begin(), cells.end()}};
}

// Makes random calls on two grids and on plain arrays. Returns the first difference.
std::string random_calls(ChunkManager& manager, unsigned seed, std::int64_t count,
                         const std::function<std::int64_t(std::int64_t, std::int64_t)>& between) {
  const Stencil heat = Stencil::load("heat");
  std::vector<Array> arrays{Array::random(shape, seed), Array::filled(shape, 0)};
  const std::vector<Grid> grids{manager.attach(source_of(arrays[0])), manager.create(shape)};
  cl::Kernel lease_kernel;  // It has run by the end of the next read.
  for (std::int64_t call = 0; call < count; ++call) {
    const auto i = static_cast<std::size_t>(between(0, 1));
    const std::int64_t top = between(0, shape.rows - 1);
    const std::int64_t left = between(0, shape.cols - 1);
    const Box box =
        Box{top, left, top + between(1, 60), left + between(1, 70)}.clipped(Box::of(shape));
    std::vector<float> cells(static_cast<std::size_t>(box.cells()));
    grids[i].read(box, cells.data()).get();
    if (std::string found = difference(as_array(box.shape(), cells), part_of(arrays[i], box));
        !found.empty())
      return found;
    const std::int64_t kind = between(0, 15);
    if (kind < 4) {
      for (float& cell : cells) cell += 1;
      grids[i].write(box, cells.data()).get();
      add_to_part(arrays[i], box, 1);
    } else if (kind < 8) {
      const auto device = static_cast<std::size_t>(between(0, std::ssize(manager.devices()) - 1));
      lease_kernel = add_to_lease(
          grids[i].lease(box, {.halo = {2, 3}, .writes = kind < 7, .device = device}), 2);
      if (kind < 7) add_to_part(arrays[i], box, 2);
    } else if (kind < 11) {
      simulate(manager, heat, {{"u", grids[i]}}, {.steps = 3});
      arrays[i] = interpret(heat, {{"u", arrays[i]}}, 3).at("u");
    } else if (kind == 11) {
      grids[i].copy_from(grids[1 - i]);
      arrays[i] = arrays[1 - i];
    } else if (kind == 12) {
      grids[i].fill(0.5);
      arrays[i] = Array::filled(shape, 0.5);
    } else if (kind == 13) {
      grids[i].prefetch();
    } else if (kind == 14) {
      if (maximum(grids[i]).get() !=
          *std::max_element(arrays[i].cells.begin(), arrays[i].cells.end()))
        return "the maximum differs";
    } else {
      // Its blocks are of another size.
      read_all(manager.attach(source_of(arrays[i], ElementType::float64)));
    }
  }
  return difference(read_all(grids[0]), arrays[0]) + difference(read_all(grids[1]), arrays[1]);
}

}  // namespace

TEST_CASE("three devices give the bits of one, and all of them work", "[store][slow]") {
  const std::string boundary = GENERATE("nearest", "wrap", "y=wrap,left=mirror,right=fixed");
  const Transfer transfer = GENERATE(from_range(available_transfers()));
  const Shape size = GENERATE(Shape{97, 61}, Shape{3, 400});
  const std::int64_t budget = GENERATE(40 * kibibyte, mebibyte);
  const StencilOptions options{.boundary = Boundary::parse(boundary)};
  const Arrays inputs{{"u", Array::random(size, 1)}};
  CAPTURE(boundary, name_of(transfer), format_shape(size), budget);
  const Outcome outcome =
      run_on_device(on_test_device({.device_memory = budget, .transfer = transfer}, 3),
                    lopsided_stencil(), inputs, {.steps = 11, .epoch = 3}, options);
  CHECK(difference(outcome.fields, interpret(lopsided_stencil(), inputs, 11, options)) == "");
  for (const DeviceStatistics& device : outcome.statistics.devices) {
    CHECK(device.cells_computed > 0);
    CHECK(device.peak_bytes <= budget);
  }
}

TEST_CASE("once bands are resident, only their edge tiles cross", "[store]") {
  ChunkManager manager(
      on_test_device({.tile = tile, .transfer = GENERATE(from_range(available_transfers()))}, 3));
  const bool wraps = GENERATE(false, true);
  const Grid u = manager.attach(source_of(Array::random(shape, 1)));
  const auto traffic_after = [&](std::int64_t epochs) {
    simulate(manager, Stencil::load("heat"), {{"u", u}}, {.steps = 4 * epochs, .epoch = 4},
             {.boundary = Boundary::parse(wraps ? "wrap" : "nearest")});
    const Statistics statistics = manager.statistics().get();
    std::int64_t bytes = 0;
    for (const DeviceStatistics& device : statistics.devices)
      bytes += device.bytes_up + device.bytes_down;
    return bytes;
  };
  const std::int64_t settled = traffic_after(1);
  // A row of tiles on each side of each cut goes down once and up once.
  const std::int64_t edge_rows = wraps ? 6 : 4;
  CHECK(traffic_after(5) - settled == 5 * edge_rows * 2 * tile.rows * shape.cols * 4);
}

TEST_CASE("one pass into a sink spills nothing, and takes no more memory for a taller grid",
          "[store]") {
  const Transfer transfer = GENERATE(from_range(available_transfers()));
  const auto peak_for = [&](std::int64_t rows) {
    ChunkManager manager(
        on_test_device({.device_memory = grid_bytes, .tile = tile, .transfer = transfer}));
    const Grid u = manager.attach(source_of(Array::random({rows, shape.cols}, 1)));
    const auto sink = std::make_shared<CountingSink>();
    simulate(manager, Stencil::load("heat"), {{"u", u}},
             {.steps = 2, .epoch = 2, .outputs = {{u, sink}}, .discards_grids = true});
    const Statistics statistics = manager.statistics().get();
    CHECK(sink->cells == rows * shape.cols);
    CHECK(statistics.bytes_spilled == 0);
    CHECK(statistics.bytes_read == rows * shape.cols * 4);
    return statistics.host_peak_bytes;
  };
  CHECK(peak_for(4000) <= 2 * peak_for(400));
}

TEST_CASE("scratch space is checked before the first step", "[store]") {
  ChunkManager manager(on_test_device({.device_memory = grid_bytes / 2,
                                       .host_memory = grid_bytes / 2,
                                       .scratch = "/proc",
                                       .tile = tile}));
  const Grid u = manager.attach(source_of(Array::random(shape, 1)));
  CHECK_THAT(message_of([&] {
               simulate(manager, Stencil::load("heat"), {{"u", u}}, {.steps = 4, .epoch = 2}).get();
             }),
             Contains("scratch space") && Contains("'/proc'"));
  CHECK(manager.statistics().get().bytes_read == 0);
  CHECK_THAT(message_of([] { const ChunkManager other({.scratch = "/no/such/folder"}); }),
             Contains("does not exist"));
}

TEST_CASE("random reads, writes, leases and runs agree with plain arrays", "[random-store][slow]") {
  CHECK(first_fault(60, [] {
          const std::int64_t device_memory = grid_bytes * one_of<std::int64_t>({16, 1, 2, 3}) / 2;
          const std::int64_t host_memory = grid_bytes * one_of<std::int64_t>({16, 1, 2, 3}) / 2;
          const Shape tiles{between(5, 20), between(9, 32)};
          const Transfer transfer = one_of(available_transfers());
          const std::int64_t devices = between(1, 3);
          ChunkManager manager(on_test_device({.device_memory = device_memory,
                                               .host_memory = host_memory,
                                               .tile = tiles,
                                               .transfer = transfer},
                                              static_cast<std::size_t>(devices)));
          std::string fault = random_calls(manager, 5, between(1, 60), between);
          const Statistics statistics = manager.statistics().get();
          if (statistics.host_peak_bytes > host_memory) fault += " The host's budget was exceeded.";
          for (const DeviceStatistics& device : statistics.devices)
            fault += device.peak_bytes > device_memory ? " A device's budget was exceeded." : "";
          return fault.empty()
                     ? fault
                     : fmt::format("{} (tiles of {}, {} devices of {} bytes by {}, host {})", fault,
                                   format_shape(tiles), devices, device_memory, name_of(transfer),
                                   host_memory);
        }) == "");
}

TEST_CASE("a lease holds its halo, and one that cannot fit is refused", "[store]") {
  ChunkManager manager(on_test_device({.device_memory = grid_bytes / 2, .tile = tile}));
  const Array start = Array::random(shape, 1);
  const Grid u = manager.attach(source_of(start));
  Lease first = u.lease({0, 10, 60, 120}, {.halo = {3, 4}});
  REQUIRE(first.extent() == Box{0, 6, 63, 124});
  std::vector<float> cells(static_cast<std::size_t>(first.extent().cells()));
  clEnqueueReadBuffer(first.queue(), first.buffer(), CL_TRUE, 0, 4 * cells.size(), cells.data(), 0,
                      nullptr, nullptr);
  CHECK(difference(as_array(first.extent().shape(), cells), part_of(start, first.extent())) == "");

  CHECK_THAT(message_of<BudgetError>([&] { u.lease({100, 0, 160, 128}); }), Contains("leased"));
  simulate(manager, Stencil::load("heat"), {{"u", u}}, {.steps = 2}).get();
  first.release();
  CHECK(u.lease({100, 0, 160, 128}).extent().rows() == 60);
  CHECK_THROWS_AS(first.buffer(), UsageError);
  CHECK_THROWS_AS(u.lease({0, 0, 193, 1}), UsageError);
  CHECK(manager.statistics().get().devices.front().peak_bytes <= grid_bytes / 2);
}

TEST_CASE("a lease of one cell is merged into its tile", "[store]") {
  ChunkManager manager(on_test_device({.transfer = GENERATE(from_range(available_transfers()))}));
  const Grid u = manager.attach(source_of({{1, 3}, {1, 2, 3}}));
  const cl::Kernel kernel =
      add_to_lease(u.lease({0, 1, 1, 2}, {.halo = {1, 1}, .writes = true}), 10);
  CHECK(read_all(u).cells == std::vector<double>{1, 12, 3});
}

TEST_CASE("a refusal that nobody waited for comes out at the next wait, once", "[store]") {
  ChunkManager manager(on_test_device({.device_memory = grid_bytes / 8, .tile = tile}));
  const Grid u = manager.create(shape);
  const auto refused_run = [&] {
    return simulate(manager, Stencil::load("heat"), {{"u", u}}, {.steps = 99, .epoch = 99});
  };
  refused_run();
  CHECK_THROWS_AS(manager.barrier().get(), BudgetError);
  const Pending<RunSummary> watched = refused_run();
  CHECK_NOTHROW(manager.barrier().get());
  CHECK_THROWS_AS(watched.get(), BudgetError);
}

TEST_CASE("a lease that meets an earlier call's refusal keeps none of the budget", "[store]") {
  ChunkManager manager(on_test_device({.device_memory = grid_bytes / 2, .tile = tile}));
  const Array start = Array::random(shape, 1);
  const Grid u = manager.attach(source_of(start));
  const Box most{0, 0, 60, 128};
  simulate(manager, Stencil::load("heat"), {{"u", u}}, {.steps = 99, .epoch = 99});
  CHECK_THAT(message_of<BudgetError>([&] { u.lease(most, {.writes = true}); }), Contains("window"));
  CHECK(u.lease(most).extent() == most);
  CHECK(difference(read_all(u), start) == "");
}

TEST_CASE("a manager works in the caller's own context", "[store]") {
  const DeviceInfo device = test_device();
  const cl::ContextHandle own(clCreateContext(nullptr, 1, &device.id, nullptr, nullptr, nullptr));
  ChunkManager manager({.contexts = {std::make_shared<Context>(own.get(), device.id)}});
  const Grid u = manager.create({4, 4});
  const Lease lease = u.lease({0, 0, 4, 4});
  cl_context owner = nullptr;
  clGetMemObjectInfo(lease.buffer(), CL_MEM_CONTEXT, sizeof(cl_context), &owner, nullptr);
  CHECK(owner == own.get());
}

TEST_CASE("an integer grid is filled only with what it can hold", "[store]") {
  ChunkManager manager(on_test_device());
  const Grid grid = manager.create({3, 3}, ElementType::int16);
  grid.fill(-7);
  CHECK(read_all(grid).cells == std::vector<double>(9, -7));
  CHECK_THROWS_AS(grid.fill(40000), UsageError);
  CHECK_THROWS_AS(grid.fill(0.5), UsageError);
}

TEST_CASE("eight threads share a manager, beside a second manager", "[store][threads]") {
  ChunkManager shared(on_test_device(
      {.device_memory = 4 * grid_bytes, .host_memory = 4 * grid_bytes, .tile = tile}, 2));
  ChunkManager other({.device_memory = grid_bytes, .tile = tile, .transfer = Transfer::pinned});
  std::vector<std::string> differences(9);
  {
    std::vector<std::jthread> threads;
    for (unsigned i = 0; i < differences.size(); ++i) {
      threads.emplace_back([&, i] {
        std::mt19937 engine(i);
        differences[i] =
            random_calls(i < 8 ? shared : other, i, 20, [&](std::int64_t low, std::int64_t high) {
              return std::uniform_int_distribution(low, high)(engine);
            });
      });
    }
  }
  CHECK(differences == std::vector<std::string>(9));
}

TEST_CASE("the threads of an idle manager never wake", "[store]") {
  std::map<std::string, std::string> before_manager;
  const auto switches = [&] {
    std::map<std::string, std::string> by_thread;
    for (const auto& task : fs::directory_iterator("/proc/self/task")) {
      if (!before_manager.contains(task.path()))
        by_thread[task.path()] = read_file(task.path() / "schedstat");
    }
    return by_thread;
  };
  const ManagerOptions options = on_test_device({.tile = tile});
  before_manager = switches();
  ChunkManager manager(options);

  simulate(manager, Stencil::load("heat"),
           {{"u", manager.attach(source_of(Array::random(shape, 1)))}}, {.steps = 2});
  manager.barrier().get();
  // On a busy machine they may be slow to fall asleep.
  bool are_asleep = false;
  for (int look = 0; look < 300 && !are_asleep; ++look) {
    const auto earlier = switches();
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    are_asleep = switches() == earlier;
  }
  CHECK(are_asleep);
  // At least the manager's own thread, two for the compute queue, and a reader.
  CHECK(switches().size() >= 4);
}

}  // namespace chunkrun::test::paging_store
