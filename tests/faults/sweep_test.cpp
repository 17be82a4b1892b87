#include <chunkrun/io/input_dataset.hpp>

#include "faults/injector.hpp"
#include "faults/watchdog.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/full_run.hpp"
#include "support/other_tools.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::faults_sweep {
namespace {

constexpr Shape grid{16, 32};
constexpr std::int64_t steps = 4;
constexpr std::int64_t every = 2;
constexpr std::string_view earlier_output = "an earlier output";

// As docs/limits.md asks of any program that calls libhdf5 before chunkrun does.
[[maybe_unused]] const herr_t no_exit_handler = H5dont_atexit();

// So many attributes are kept apart from their dataset, and take reads of their own.
void add_packing(const fs::path& path) {
  const H5 file(H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
  const H5 dataset(H5Dopen2(file, "u", H5P_DEFAULT));
  const float half = 0.5;
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g", "h", "scale_factor"}) {
    const H5 attribute(H5Acreate2(dataset, name, H5T_NATIVE_FLOAT, H5(H5Screate(H5S_SCALAR)),
                                  H5P_DEFAULT, H5P_DEFAULT));
    H5Awrite(attribute, H5T_NATIVE_FLOAT, &half);
  }
}

std::string names_in_metadata(const fs::path& file) {
  const Metadata metadata = InputDataset(file, "/u").metadata();
  std::string names;
  const auto add = [&](const auto& items) {
    for (const auto& item : items) names += item.name + " ";
  };
  add(metadata.dimensions);
  add(metadata.attributes);
  add(metadata.file_attributes);
  add(metadata.companions);
  for (const Companion& companion : metadata.companions) add(companion.attributes);
  return names;
}

// A paged, spilling job with a packed and compressed input, snapshots, receivers and a stop test.
class SmallJob {
 public:
  explicit SmallJob(Transfer transfer, bool has_checkpoints = false) {
    output_of(folder_, {chunkrun_binary(), "generate", "-o", "in.nc", "--shape", "16x32", "--expr",
                        "(row*row*31 + col*col*17) % 101", "--dtype", "int16", "--compress", "gzip",
                        "--cell-size", "30"});
    add_packing(folder_ / "in.nc");
    input_ = read_file(folder_ / "in.nc");
    fs::create_directory(folder_ / "scratch");

    job_ = {.inputs = {{"u", folder_ / "in.nc", "/u"}},
            .outputs = {{"u", out_}, {"traces", out_}},
            .if_exists = IfExists::replace,
            .stencil = Stencil::load("heat"),
            .kernel = KernelChoice::general,
            .receivers = {ReceiverSpec::parse("traces=u[3,:]")},
            .manager = on_test_device({.device_memory = 1,
                                       .host_memory = 4 * kibibyte,
                                       .scratch = folder_ / "scratch",
                                       .tile = Shape{8, 16},
                                       .transfer = transfer}),
            .run = {.steps = steps, .epoch = every, .every = every}};
    job_.stencil->stop_when("max(u) > 1000", every);
    if (has_checkpoints)
      job_.checkpoints = CheckpointOptions{.folder = saves_, .every = every, .resume = true};
    shrink_budgets();
    work_out_the_answer();
    metadata_ = names_in_metadata(out_);
    REQUIRE_THAT(metadata_, Contains("step y x ") && Contains(" h ") && Contains("history"));
  }

  // Fails the first call of that kind, then the second, until the job needs no more than that.
  // Only a full run tries all of the hundreds of calls that some kinds have.
  void sweep(Call call, bool lasts) {
    std::int64_t nth = 0;
    do {
      nth += is_full_run() ? 1 : 1 + nth / 12;
      fs::remove_all(saves_);
      write_file(out_, earlier_output);
      if (fs::exists(midway_)) fs::copy(midway_, saves_);
    } while (survives({call, nth, lasts}));
    CAPTURE(call);
    CHECK(nth > 1);
  }

  // Makes the sweeps start from the job's first checkpoint.
  void stop_midway() {
    fs::remove_all(saves_);
    for (std::int64_t nth = 1; !fs::exists(saves_ / "checkpoint.h5"); ++nth) {
      fs::remove_all(saves_);
      const Injector injector({folder_.path(), Fault{Call::rename, nth, true}});
      REQUIRE_THROWS_AS(run_job(job_), IoError);
    }
    fs::rename(saves_, midway_);
  }

 private:
  void shrink_budgets() {
    try {
      run_job(job_);
    } catch (const BudgetError& error) {
      job_.manager.device_memory = error.smallest_budget();
    }
    const JobReport report = run_job(job_);
    REQUIRE(report.run.plan.window_count > 1);
    REQUIRE(report.statistics.devices.front().evictions > 0);
    REQUIRE(report.statistics.bytes_spilled > 0);
  }

  void work_out_the_answer() {
    Array start = read_dataset(folder_ / "in.nc", "/u");
    for (double& cell : start.cells) cell /= 2;
    interpret(Stencil::load("heat"), {{"u", start}}, steps, {},
              [&](std::int64_t done, const Arrays& fields) {
                const Array& u = fields.at("u");
                if (done % every == 0) snapshots_.push_back(u);
                for (std::int64_t col = 0; col < grid.cols; ++col)
                  traces_.at(done - 1, col) = u.at(3, col);
                return false;
              });
  }

  void require_the_answer() const {
    const InputDataset saved(out_, "/u");
    REQUIRE(saved.slice_count() == std::ssize(snapshots_));
    for (std::int64_t i = 0; i < saved.slice_count(); ++i)
      REQUIRE(difference(read_all(*saved.source(ElementType::float32, i)), snapshots_[i]) == "");
    REQUIRE(difference(read_dataset(out_, "/traces"), traces_) == "");
    REQUIRE(names_in_metadata(out_) == metadata_);
  }

  void require_nothing_left_over() const {
    REQUIRE(read_file(folder_ / "in.nc") == input_);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_.path()))
      REQUIRE_THAT(entry.path().filename().string(), !StartsWith("."));
  }

  static std::string cause_of(Call call) {
    switch (call) {
      case Call::allocate:
      case Call::enqueue:
      case Call::complete: return "OpenCL could not";
      case Call::open: return "Too many open files";
      case Call::write:
      case Call::spill: return "No space left on device";
      default: return "Input/output error";
    }
  }

  // Returns whether the fault came about.
  bool survives(const Fault& fault) {
    const Watchdog watchdog;
    CAPTURE(fault.call, fault.nth, fault.lasts);
    const bool had_checkpoint = fs::exists(saves_ / "checkpoint.h5");
    std::optional<std::string> error;
    std::optional<Injector> injector(std::in_place, Trouble{folder_.path(), fault});
    try {
      run_job(job_);
    } catch (const Error& thrown) {
      error = thrown.what();
    }
    CAPTURE(error.value_or("no error"));
    const bool has_fired = injector->has_fired();
    CHECK(injector->live_objects() == 0);
    CHECK(injector->kernels_released_early() == 0);
    CHECK(injector->open_files() == 0);
    injector.emplace(Trouble{folder_.path()});

    require_nothing_left_over();
    if (!error || read_file(out_) != earlier_output) require_the_answer();
    if (!error) return has_fired;
    REQUIRE(has_fired);
    CHECK_THAT(*error, Contains(cause_of(fault.call)));
    if (job_.checkpoints) {
      const JobReport report = run_job(job_);
      if (had_checkpoint)
        REQUIRE((report.checkpoints.resumed_at || report.checkpoints.was_finished));
      require_the_answer();
    }
    return true;
  }

  Scratch folder_;
  fs::path out_ = folder_ / "out.nc";
  fs::path saves_ = folder_ / "saves";
  fs::path midway_ = folder_ / "midway";
  Job job_;
  std::string input_;
  std::vector<Array> snapshots_;
  Array traces_ = Array::filled({steps, grid.cols}, 0);
  std::string metadata_;
};

}  // namespace

TEST_CASE("a job survives the failure of each call to the device", "[faults][slow]") {
  const Transfer transfer = GENERATE(from_range(available_transfers()));
  CAPTURE(name_of(transfer));
  SmallJob job(transfer);
  for (const Call call : {Call::allocate, Call::enqueue, Call::complete}) job.sweep(call, false);
  job.sweep(Call::allocate, true);
}

TEST_CASE("launches on two queues survive the failure of each enqueue", "[faults][slow]") {
  const Stencil heat = Stencil::load("heat");
  const Arrays start{{"u", Array::random({16, 64}, 1)}};
  const Arrays expected = interpret(heat, start, 6);
  const auto run = [&] {
    return run_on_device({.seconds_worth_overlapping = 0, .transfer = Transfer::pinned}, heat,
                         start, {.steps = 6},
                         {.kernel = KernelChoice::fused_gpu, .most_fused_steps = 2});
  };
  REQUIRE(run().device.launches == 6);
  const Scratch folder;
  for (std::int64_t nth = 1;; ++nth) {
    CAPTURE(nth);
    const Watchdog watchdog;
    const Injector injector({folder.path(), Fault{Call::enqueue, nth, false}});
    try {
      const Outcome outcome = run();
      CHECK(difference(outcome.fields, expected) == "");
    } catch (const Error& error) {
      REQUIRE(injector.has_fired());
      CHECK_THAT(error.what(), Contains("OpenCL could not"));
    }
    CHECK(injector.live_objects() == 0);
    CHECK(injector.kernels_released_early() == 0);
    if (!injector.has_fired()) break;
  }
}

TEST_CASE("a job survives the failure of each call on a file", "[faults][slow]") {
  SmallJob job(Transfer::pinned);
  for (const Call call : {Call::open, Call::read, Call::write, Call::spill, Call::read_back,
                          Call::sync, Call::rename})
    job.sweep(call, false);
  for (const Call call : {Call::open, Call::read, Call::write}) job.sweep(call, true);
}

TEST_CASE("a job resumes after the failure of each call that saves it", "[faults][slow]") {
  SmallJob job(Transfer::pinned, true);
  job.sweep(Call::write, true);
  for (const Call call : {Call::open, Call::sync, Call::rename}) job.sweep(call, false);
}

TEST_CASE("a checkpoint outlives the failure of each call that reads it", "[faults][slow]") {
  SmallJob job(Transfer::pinned, true);
  job.stop_midway();
  for (const Call call : {Call::open, Call::read}) job.sweep(call, false);
}

}  // namespace chunkrun::test::faults_sweep
