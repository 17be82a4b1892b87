#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/io/input_dataset.hpp>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "properties/coverage.hpp"
#include "support/full_run.hpp"
#include "support/other_tools.hpp"
#include "support/property.hpp"

namespace chunkrun::test::properties_jobs {
namespace {

using nlohmann::json;

// Each job cuts its inputs from these files.
struct Inputs : Scratch {
  Inputs() {
    const Words generate{chunkrun_binary(), "generate", "--shape", "120x100", "--cell-size", "30"};
    output_of(*this, generate + Words{"-o", "noise.nc", "--noise", "uniform"});
    output_of(*this,
              generate + Words{"-o", "patch.nc", "--expr", "row < 3 && col < 4 ? row + col : 0"});
    output_of(*this, {chunkrun_binary(), "run", "noise.nc", "-o", "stack.nc", "--expr",
                      "u = u[3,5]", "--steps", "3", "--every", "1"});
    output_of(*this, {chunkrun_binary(), "run", "noise.nc:/u[::-1,:]", "-o", "turned.zarr",
                      "--steps", "0"});
  }
};

// What settles the answer. The schedule is drawn anew for each attempt.
struct RandomJob {
  Words words;
  Words datasets{"/u"};

  std::int64_t steps = once_in(3) ? between(1000, 3000) : between(20, 300);
  std::int64_t every = 1;
  bool is_patchy = once_in(3);
  bool has_slices = !is_patchy && once_in(3);
  bool is_turned = once_in(3);
  // An axis that a slice names is never turned.
  std::string rows = is_turned ? ":" : fmt::format(":{}", between(12, 120));
  std::string cols = fmt::format(":{}", between(12, 100));
  bool has_snapshots = once_in(3);
  bool has_taps = !has_slices && once_in(2);
  bool has_stop_test = !(has_slices && has_snapshots) && once_in(3);
  bool has_records = once_in(3);
  // A run that stops at once must still have a value.
  std::int64_t record_every = has_stop_test ? 1 : between(1, 5);
  bool is_from_size = !has_slices && !is_turned && once_in(2);
  bool has_own_encoding = once_in(3);
  std::string format = one_of<std::string>({"hdf5", "hdf5", "zarr", "zarr2"});

  explicit RandomJob(const Inputs& inputs) {
    const std::string flat = is_patchy ? "patch.nc" : "noise.nc";
    const auto rule = one_of<std::size_t>({0, 1, 2});
    const Words rules{"u = 0.2 * (u + u[-1,0] + u[1,0] + u[0,-1] + u[0,1]) - 0.01 * w",
                      "u = max(w, min(u[-1,0], u[1,0], u[0,-1], u[0,1]))",
                      "u = 0.5 * u[1,-1] + 0.25 * old[-2,0] + w * (step % 7); old = u"};
    // Compiling takes most of the time, and each pair of a rule and a boundary has its own kernels.
    const bool may_wrap = once_in(2);
    const bool wraps = is_full_run() ? may_wrap : rule == 2;
    words = {"run",
             fmt::format("u={}:/u[{}{},{}]", (inputs / (has_slices ? "stack.nc" : flat)).string(),
                         has_slices ? ":," : "", rows, cols),
             fmt::format("w={}:/u[{},{}]", (inputs / (is_turned ? "turned.zarr" : flat)).string(),
                         rows, cols),
             "--expr",
             rules[rule],
             "--boundary",
             wraps ? "wrap" : "nearest",
             "-o",
             "u=out.nc:/u"};
    if (is_from_size) start_from_size(inputs);
    add({"--format", format});
    if (has_records) {
      add({"--record", "mass=grid_sum(u) + step", "--record-every", std::to_string(record_every),
           "-o", "mass=out.nc"});
      datasets.emplace_back("/mass");
    }
    if (has_snapshots) {
      every = between(steps / 12, steps / 2);
      steps = steps / every * every;
      add({"--every", std::to_string(every)});
    }
    if (has_taps) {
      add({"--source", "u@2,3=(step % 5) / 4", "--receivers", "line=u[7,::9]", "-o",
           "line=out.nc"});
      datasets.emplace_back("/line");
    }
    if (has_stop_test) {
      add({"--until", fmt::format("changed(u) == 0 || max(u) < {}", one_of<double>({-9, 0.3})),
           "--check-every", std::to_string(has_snapshots ? every : between(1, 40))});
    }
    if (has_own_encoding) add({"--dtype", "u=int16", "--nodata", "u=0", "--compress", "gzip"});
  }

  void start_from_size(const Inputs& inputs) {
    words = {"run",
             "--size",
             fmt::format("{}x{}", rows.substr(1), cols.substr(1)),
             "--table",
             fmt::format("w={}:/u[3,:7]", (inputs / "noise.nc").string()),
             "--seed",
             std::to_string(between(0, 1000)),
             "--expr",
             "table w; init u = random(); u = 0.5 * u[1,-1] + w[step % 7] * random()",
             "-o",
             "u=out.nc:/u"};
  }

  void add(const Words& more) { words = words + more; }
  Words to_step(std::int64_t last) const {
    return words + Words{"--json", "--steps", std::to_string(last)};
  }

  Words draw_schedule() const {
    Words schedule{"--checkpoint", "saves", "--resume", "--checkpoint-every",
                   std::to_string(between(steps / 10, steps / 4))};
    if (once_in(4))
      schedule = schedule + Words{"--devices", fmt::format("{0},{0}", test_device().index)};
    if (once_in(2)) return schedule;
    schedule = schedule + Words{"--tile", "16x32", "--device-memory", "160K"};
    return once_in(2) ? schedule : schedule + Words{"--host-memory", "256K"};
  }
};

std::optional<fs::file_time_type> time_of(const fs::path& file) {
  std::error_code absent;
  const fs::file_time_type time = fs::last_write_time(file, absent);
  return absent ? std::nullopt : std::optional(time);
}

// The signal comes at any point after the plan, or after one of the next checkpoints.
Exit interrupt(const Scratch& folder, const Words& arguments, int signal) {
  using std::chrono::microseconds;
  const fs::path manifest = folder / "saves/checkpoint.h5";
  auto last = time_of(manifest);
  Process job(folder.path(), Words{chunkrun_binary()} + arguments);
  job.await_message("plan:");
  for (std::int64_t saves = between(0, 3); saves > 0 && !job.has_ended();) {
    std::this_thread::sleep_for(microseconds(200));
    const auto now = time_of(manifest);
    if (std::exchange(last, now) != now) --saves;
  }
  std::this_thread::sleep_for(microseconds(between(0, 8000)));
  job.send(signal);
  return job.wait();
}

Array cells_of(const fs::path& file, const std::string& dataset) {
  if (!fs::is_directory(file)) return read_flat(file, dataset);
  return read_all(
      *InputDataset(file, dataset, {.may_be_series = true}).stacked_source(ElementType::float64));
}

std::string fault_in(const RandomJob& job, Coverage& coverage) {
  const Scratch plain;
  const Exit expected = run_chunkrun(plain, job.to_step(job.steps));
  if (expected.status != 0 && expected.status != 3) return "unbroken: " + expected.err;

  const Scratch folder;
  std::string story;
  const auto next_attempt = [&](std::int64_t steps) {
    const Words schedule = job.draw_schedule();
    story += fmt::format("\nto step {} with {}", steps, fmt::join(schedule, " "));
    return job.to_step(steps) + schedule;
  };
  const bool is_extended = !job.has_stop_test && !job.has_slices && once_in(2);
  if (is_extended) {
    const std::int64_t least = ceil_div(job.record_every, job.every);
    const Exit exit =
        run_chunkrun(folder, next_attempt(between(least, job.steps / job.every - 1) * job.every));
    if (exit.status != 0) return exit.err + story;
  }
  bool was_killed = false;
  bool was_stopped = false;
  for (std::int64_t left = between(1, 3); left > 0; --left) {
    const int signal = one_of<int>({SIGKILL, SIGTERM});
    const Exit exit = interrupt(folder, next_attempt(job.steps), signal);
    story += fmt::format(": signal {}, exit {}", signal, exit.status);
    if (exit.status == expected.status) break;
    if (exit.status != 128 + signal && exit.status != 75) return exit.err + story;
    (signal == SIGKILL ? was_killed : was_stopped) = true;
  }
  const Exit last = run_chunkrun(folder, next_attempt(job.steps));
  if (last.status != expected.status) return last.err + story;
  const json report = json::parse(last.out);
  if (report["steps"] != json::parse(expected.out)["steps"]) return last.out + story;
  for (const std::string& dataset : job.datasets) {
    const std::string found =
        difference(cells_of(folder / "out.nc", dataset), cells_of(plain / "out.nc", dataset));
    if (!found.empty()) return fmt::format("{}: {}{}", dataset, found, story);
  }
  if (folder.names() != Words{"out.nc", "saves"})
    return fmt::format("it left {}{}", folder.names(), story);

  coverage.note_by_timing("is killed", was_killed);
  coverage.note_by_timing("is asked to stop", was_stopped);
  coverage.note("is extended", is_extended);
  coverage.note_by_timing("resumes", report["checkpoints"]["resumed_at"].is_number());
  coverage.note("runs long", report["steps"] >= 1000);
  coverage.note("writes Zarr", job.format != "hdf5");
  coverage.note("has slices", job.has_slices);
  coverage.note("takes snapshots", job.has_snapshots);
  coverage.note("has taps", job.has_taps);
  coverage.note("has records", job.has_records);
  coverage.note("has a size, a table and a seed", job.is_from_size);
  coverage.note("has a stop test", job.has_stop_test);
  coverage.note("turns an input", expected.err.find("flipped") != std::string::npos);
  coverage.note("has its own type and nodata", job.has_own_encoding);
  return {};
}

}  // namespace

TEST_CASE("a job drawn at random, and killed at random, ends with the bits of an unbroken one",
          "[random-jobs][slow]") {
  const Inputs inputs;
  Coverage coverage;
  REQUIRE(first_fault(20, [&] {
            const RandomJob job(inputs);
            const std::string fault = fault_in(job, coverage);
            return fault.empty() ? fault : fmt::format("{}\n{}", fault, job.words);
          }) == "");
  coverage.check_each_has_a_tenth();
}

}  // namespace chunkrun::test::properties_jobs
