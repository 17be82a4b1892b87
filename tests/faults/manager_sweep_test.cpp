#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/failing.hpp"
#include "support/files.hpp"
#include "support/full_run.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::faults_manager_sweep {
namespace {

constexpr Shape shape{24, 48};
constexpr std::int64_t steps = 4;

// A paged, spilling run from a file to a file, beside a grid that it does not use.
class Sweep {
 public:
  Sweep(Transfer transfer, Stencil stencil, std::int64_t device_memory)
      : transfer_(transfer), stencil_(std::move(stencil)), device_memory_(device_memory) {
    fs::create_directory(folder_ / "scratch");
    write_dataset(folder_ / "in.h5", "/u", start_);
  }

  // Fails each of the first calls of that kind, and then ever fewer of them, until past the last.
  void fail_each(Call call) {
    std::int64_t nth = 1;
    while (survives({call, nth})) nth += 1 + nth / (is_full_run() ? 16 : 4);
    CAPTURE(call);
    CHECK(nth > 1);
  }

 private:
  Array at_step(std::int64_t step) const {
    return interpret(stencil_, {{"u", start_}}, step).at("u");
  }

  bool survives(const Fault& fault) {
    const Watchdog watchdog;
    CAPTURE(fault.call, fault.nth);
    ChunkManager manager(on_test_device({.device_memory = device_memory_,
                                         .host_memory = 4 * kibibyte,
                                         .scratch = folder_ / "scratch",
                                         .tile = Shape{8, 16},
                                         .transfer = transfer_}));
    const Grid bystander = written_grid(manager, start_);
    simulate(manager, stencil_, {{"u", bystander}}, {}).get();
    const Grid u = manager.attach(open_hdf5((folder_ / "in.h5").string()));

    std::optional<Injector> injector(std::in_place, Trouble{folder_.path(), fault});
    std::optional<std::int64_t> step = steps;
    try {
      simulate(manager, stencil_, {{"u", u}}, {.steps = steps, .epoch = 2}).get();
    } catch (const Error& error) {
      step = error.step();
    }
    try {
      save(folder_ / "out.h5", {{"u", u}}, {.if_exists = IfExists::replace});
      REQUIRE(step);
    } catch (const Error&) {
      REQUIRE(injector->has_fired());
    }
    const bool has_fired = injector->has_fired();
    injector.reset();

    // Only a device or the scratch file can have held the sole copy of a tile.
    const bool may_lose =
        fault.call != Call::read && fault.call != Call::write && fault.call != Call::read_back;
    if (!may_lose) REQUIRE((step && u.step().get() && bystander.step().get()));
    if (bystander.step().get()) REQUIRE(difference(read_all(bystander), at_step(1)) == "");
    if (u.step().get()) {
      REQUIRE(u.step().get() == step);
      REQUIRE(difference(read_all(u), at_step(*step)) == "");
    } else {
      u.copy_from(written_grid(manager, start_));
      step = 0;
    }
    simulate(manager, stencil_, {{"u", u}}, {.steps = steps + 1, .first_step = *step}).get();
    REQUIRE(difference(read_all(u), at_step(steps + 1)) == "");
    return has_fired;
  }

  Transfer transfer_;
  Scratch folder_;
  Stencil stencil_;
  std::int64_t device_memory_;
  Array start_ = Array::random(shape, 1);
};

}  // namespace

TEST_CASE(
    "after the failure of each call a manager works, and each grid is right or says it is lost",
    "[faults][slow]") {
  const Transfer transfer = GENERATE(from_range(available_transfers()));
  CAPTURE(name_of(transfer));
  Sweep sweep(transfer, Stencil::load("heat"), 6 * kibibyte);
  for (const Call call :
       {Call::enqueue, Call::complete, Call::read, Call::write, Call::spill, Call::read_back})
    sweep.fail_each(call);
}

TEST_CASE("a failure among a step's passes and totals leaves a whole step, or says it is lost",
          "[faults][slow]") {
  const Stencil stencil(
      "let top = grid_max(u); repeat 2 { u = u[0,1] / top }; u = max(u[box(3)]) - grid_min(u)");
  Sweep sweep(Transfer::staged, stencil, 64 * kibibyte);
  for (const Call call : {Call::enqueue, Call::complete}) sweep.fail_each(call);
}

}  // namespace chunkrun::test::faults_manager_sweep
