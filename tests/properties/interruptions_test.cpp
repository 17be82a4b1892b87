#include <fmt/format.h>

#include "coverage.hpp"
#include "support/catch.hpp"
#include "support/failing.hpp"
#include "support/property.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::properties_interruptions {
namespace {

struct Mine {};

// One run with sources, receivers and snapshots, which is cut short and taken up again.
class BrokenRun {
 public:
  std::string fault(Coverage& coverage) {
    std::int64_t step = 0;
    int breaks = 0;
    for (; step < steps_ && breaks < 6; ++breaks) {
      go_on(step, true);
      const std::optional<std::int64_t> reached = fields_.at("u").step().get();
      if (!reached) return fmt::format("the grid was lost after step {}", step);
      step = *reached;
      if (once_in(2)) save_to_full_disk();
    }
    go_on(step, false);
    const Statistics statistics = manager_.statistics().get();
    coverage.note_by_timing("breaks twice", breaks > 1);
    coverage.note("spills", statistics.bytes_spilled > 0);
    coverage.note("stays resident", statistics.devices.front().evictions == 0);
    return compare();
  }

 private:
  ManagerOptions draw_manager() const {
    const std::int64_t grid_bytes = shape_.cells() * 4;
    ManagerOptions options{.device_memory = one_of<std::int64_t>({2, 3, 40}) * grid_bytes,
                           .tile = Shape{between(4, 8), between(4, 8)},
                           .transfer = one_of(available_transfers())};
    if (once_in(2)) options.host_memory = grid_bytes;
    return on_test_device(options, one_of<std::size_t>({1, 1, 2}));
  }

  void go_on(std::int64_t step, bool breaks) {
    std::stop_source stop;
    RunOptions run{.steps = steps_,
                   .first_step = step,
                   .epoch = between(1, 3),
                   .every = every_,
                   .stop = stop.get_token()};
    run.snapshots = {
        {fields_.at("u"), [&](std::int64_t index) { return sink_into(snapshots_[index]); }}};
    if (breaks) {
      run.on_progress = [&stop, left = between(0, 40),
                         throws = once_in(2)](double /*share*/) mutable {
        if (left-- > 0) return;
        if (throws) throw Mine();
        stop.request_stop();
      };
    }
    StencilOptions options = options_;
    options.receivers = {{"u", {3}, {5}, [&](std::int64_t /*step*/, const void* sample) {
                            trace_.push_back(*static_cast<const float*>(sample));
                          }}};
    try {
      simulate(manager_, stencil_, fields_, run, options).get();
    } catch (const Cancelled&) {
    } catch (const Mine&) {
    }
  }

  void save_to_full_disk() {
    try {
      fields_.at("w").write_to(std::make_shared<FillingSink>(between(0, 20))).get();
    } catch (const IoError&) {
    }
  }

  std::string compare() {
    std::string found;
    std::vector<double> trace;
    const Arrays expected =
        interpret(stencil_, start_, steps_, options_, [&](std::int64_t done, const Arrays& fields) {
          trace.push_back(fields.at("u").at(3, 5));
          if (done % every_ == 0)
            found += difference(snapshots_[done / every_ - 1], fields.at("u"));
          return false;
        });
    if (trace != trace_) found += "the receiver's samples differ";
    return found + difference({{"u", read_all(fields_.at("u"))}, {"w", read_all(fields_.at("w"))}},
                              expected);
  }

  Stencil stencil_{"u = 0.5 * u[-1,1] + 0.25 * u[1,0] - w[0,-1]; w = 0.25 * u"};
  StencilOptions options_{.most_fused_steps = 2,
                          .sources = {{"u", 2, 2, [](std::int64_t step) { return step % 3; }}}};
  Shape shape_{between(40, 60), between(40, 60)};
  std::int64_t steps_ = between(10, 80);
  std::int64_t every_ = between(3, 20);
  Arrays start_{{"u", Array::random(shape_, 1)}, {"w", Array::random(shape_, 2)}};
  std::map<std::int64_t, Array> snapshots_;
  std::vector<double> trace_;
  ChunkManager manager_{draw_manager()};
  Fields fields_{{"u", written_grid(manager_, start_.at("u"))},
                 {"w", manager_.attach(source_of(start_.at("w")))}};
};

}  // namespace

TEST_CASE("a run that is cut short at random and taken up again misses no bit, sample or snapshot",
          "[random-interruptions][slow]") {
  Coverage coverage;
  REQUIRE(first_fault(30, [&] { return BrokenRun().fault(coverage); }) == "");
  coverage.check_each_has_a_tenth();
}

}  // namespace chunkrun::test::properties_interruptions
