#include <sys/resource.h>

#include <chunkrun/paging/run_observer.hpp>
#include <csignal>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "checkpoint/manifest.hpp"
#include "checkpoint/saved_work.hpp"
#include "checkpoint/schedule.hpp"
#include "job/job_run.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/process.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::api_checkpoint {
namespace {

using nlohmann::json;

// It depends on the step and never settles, so a step that is lost or taken twice shows.
constexpr const char* restless = R"(
  param gain = 0.2
  u = 0.9 * u + gain * speed * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u) - 0.1 * old + step % 7
  old = u)";

void check_same(const fs::path& file, const fs::path& expected, const Words& datasets) {
  for (const std::string& dataset : datasets) {
    CAPTURE(dataset);
    CHECK(difference(read_flat(file, dataset), read_flat(expected, dataset)) == "");
  }
}

std::int64_t saved_step(const fs::path& folder) {
  return static_cast<std::int64_t>(read_dataset(folder / "checkpoint.h5", "/step").at(0, 0));
}

bool has_draft(const fs::path& folder) {
  std::error_code error;
  const fs::recursive_directory_iterator files(folder, error);
  return std::any_of(begin(files), end(files), [](const fs::directory_entry& file) {
    std::error_code gone;
    return file.path().extension() == ".partial" && file.file_size(gone) > 0 && !gone;
  });
}

template <class Condition>
void await(Condition condition) {
  for (int look = 0; look < 300'000 && !condition(); ++look)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// Asks the job to stop at its nth barrier, and keeps its epochs short.
class Interrupter final : public RunObserver {
 public:
  explicit Interrupter(int barriers) : barriers_left_(barriers) {}

  std::int64_t at_barrier(RunView& /*view*/) override {
    if (barriers_left_-- == 0) stop.request_stop();
    return 5;
  }

  std::stop_source stop;

 private:
  int barriers_left_;
};

JobReport run_for(int barriers, Job job) {
  const auto interrupter = std::make_shared<Interrupter>(barriers);

  job.run.stop = interrupter->stop.get_token();
  SpareManager spare;
  return run_observed_job(job, interrupter, spare);
}

struct Setting : Scratch {
  Setting() {
    write_dataset(in, "/u", start.at("u"));
    write_dataset(in, "/speed", start.at("speed"));
    job = {.inputs = {{"u", in, "/u"}, {"speed", in, "/speed"}},
           .outputs = {{"u", out}},
           .stencil = Stencil(restless),
           .manager = on_test_device(),
           .run = {.steps = 40},
           .checkpoints = CheckpointOptions{.folder = saves, .every = 10, .resume = true}};
  }

  void add_taps() {
    job.sources = {SourceSpec::parse("u@3,4=step % 5")};
    job.receivers = {ReceiverSpec::parse("line=u[7,::9]")};
    job.outputs.push_back({"line", out});
  }

  // Replaces `u` with three slices, of which each is a tenth of the last.
  void add_slices() {
    const Shape shape = start.at("u").shape;
    std::vector<double> cells;
    for (const double scale : {1.0, 0.1, 0.01}) {
      for (const double cell : start.at("u").cells) cells.push_back(scale * cell);
    }
    declare_dataset(in, "/stack", H5T_IEEE_F32LE, {3, hsize_t(shape.rows), hsize_t(shape.cols)});
    H5Dwrite(
        H5(H5Dopen2(H5(H5Fopen(in.c_str(), H5F_ACC_RDWR, H5P_DEFAULT)), "/stack", H5P_DEFAULT)),
        H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, cells.data());
    job.inputs[0].dataset = "/stack";
    job.outputs[0].dataset = "/u";
  }

  JobReport check_is_as_unbroken(const Words& datasets) const {
    Job plain = job;
    plain.checkpoints.reset();
    plain.if_exists = IfExists::replace;
    for (DatasetSpec& output : plain.outputs) output.file = *this / "plain.h5";
    JobReport report = run_job(plain);
    check_same(out, *this / "plain.h5", datasets);
    return report;
  }

  std::string refusal() const {
    return message_of([&] { run_job(job); });
  }

  Words command() const { return {"run", "u=in.h5:/u", "speed=in.h5:/speed", "--expr", restless}; }

  Words endless_command() const {
    return command() +
           Words{"-o", "out.h5", "--steps", "1000000000", "--checkpoint", "saves", "--resume"};
  }

  Arrays start{{"u", Array::random({70, 90}, 1)}, {"speed", Array::filled({70, 90}, 0.75)}};
  fs::path in = *this / "in.h5";
  fs::path out = *this / "out.h5";
  fs::path saves = *this / "saves";
  Job job;
};

// Changes one bit of the first place where the file holds those bytes.
void damage(const fs::path& file, const std::string& bytes) {
  std::string contents = read_file(file);
  const std::size_t place = contents.find(bytes);
  REQUIRE(place != std::string::npos);
  contents[place + bytes.size() - 1] ^= 1;
  write_file(file, contents);
}

std::string bytes_of(double cell) {
  const auto narrow = static_cast<float>(cell);
  return {reinterpret_cast<const char*>(&narrow), sizeof narrow};
}

}  // namespace

TEST_CASE("a job that is killed 20 times ends with the bits of an unbroken one",
          "[checkpoints][slow]") {
  const Setting setting;
  const auto with_outputs = [&](const std::string& file, std::int64_t steps) {
    return setting.command() + Words{"-o",          file,
                                     "-o",          "line=" + file,
                                     "--every",     "50",
                                     "--steps",     std::to_string(steps),
                                     "--source",    "u@3,4=step % 5",
                                     "--receivers", "line=u[7,::9]",
                                     "--boundary",  "x=wrap"};
  };
  const Words resuming{"--checkpoint", "saves", "--resume", "--checkpoint-every"};
  const std::vector<Words> budgets{
      {"13"},
      {"7", "--device-memory", "96K", "--tile", "16x32"},
      {"10ms", "--devices", "0,0", "--tile", "20x90"},
      {"31", "--device-memory", "128K", "--host-memory", "256K", "--tile", "32x32"}};
  std::mt19937 random(6);
  for (std::size_t kill = 0; kill < 20; ++kill) {
    Process job(setting.path(), Words{chunkrun_binary()} + with_outputs("out.h5", 1'000'000) +
                                    resuming + budgets[kill % budgets.size()]);
    job.await_message("plan:");
    await([&] { return kill < 4 || fs::exists(setting.saves / "part-9.h5"); });
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 80'000));
    const bool is_inside_a_save = kill % 3 == 0;
    await([&] {
      job.send(SIGCONT);
      if (!is_inside_a_save || !has_draft(setting.saves)) return !is_inside_a_save;
      job.pause();
      return has_draft(setting.saves);
    });
    job.send(SIGKILL);
    const Exit exit = job.wait();
    CAPTURE(kill, exit.err);
    REQUIRE(exit.status == 128 + SIGKILL);
    REQUIRE(!fs::exists(setting.out));
    REQUIRE(!fs::exists(setting.saves / "finished"));
    if (is_inside_a_save) REQUIRE(has_draft(setting.saves));
  }

  const std::int64_t reached = saved_step(setting.saves);
  CHECK(reached > 50);
  const std::int64_t steps = round_up(reached + 1, 50);
  const Exit last =
      run_chunkrun(setting, with_outputs("out.h5", steps) + resuming + Words{"1h", "--json"});
  REQUIRE(last.status == 0);
  CHECK(json::parse(last.out)["checkpoints"]["resumed_at"] == reached);
  REQUIRE(run_chunkrun(setting, with_outputs("plain.h5", steps)).status == 0);
  check_same(setting.out, setting / "plain.h5", {"/u", "/line"});
  CHECK(!has_draft(setting.path()));
}

TEST_CASE("a checkpoint holds every field, and a resumed job takes only the steps left",
          "[checkpoints][slow]") {
  Setting setting;
  const JobReport first = run_for(3, setting.job);
  CHECK(first.run.was_interrupted);
  CHECK(first.run.steps == 15);
  CHECK(!fs::exists(setting.out));
  CHECK(saved_step(setting.saves) == 15);
  for (const auto& [name, field] : interpret(*setting.job.stencil, setting.start, 15))
    CHECK(difference(read_dataset(setting.saves / "checkpoint.h5", "/fields/" + name), field) ==
          "");

  setting.job.manager.tile = {16, 16};
  const JobReport second = run_job(setting.job);
  CHECK(second.checkpoints.resumed_at == 15);
  CHECK(second.updates == 25 * 70 * 90);
  const auto check_output = [&](std::int64_t steps) {
    CHECK(difference(read_dataset(setting.out, "/u"),
                     interpret(*setting.job.stencil, setting.start, steps).at("u")) == "");
  };
  check_output(40);

  const JobReport third = run_job(setting.job);
  CHECK(third.checkpoints.was_finished);
  CHECK(third.run.steps == 40);
  CHECK(third.statistics.bytes_written == 0);

  fs::remove(setting.out);
  CHECK(run_job(setting.job).statistics.devices[0].launches == 0);
  check_output(40);

  setting.job.run.steps = 47;
  CHECK(run_job(setting.job).updates == 7 * 70 * 90);
  check_output(47);
}

TEST_CASE("a job that is stopped during its checks ends there, and changes nothing",
          "[checkpoints][slow]") {
  const Setting setting;
  const std::stop_source stop;
  stop.request_stop();
  Job stopped = setting.job;
  stopped.run.stop = stop.get_token();
  const auto check_ends_at = [&](std::int64_t step) {
    const JobReport report = run_job(stopped);
    CHECK(report.run.was_interrupted);
    CHECK(report.run.steps == step);
    CHECK(report.checkpoints.written == 0);
    CHECK(!report.checkpoints.resumed_at);
    CHECK(setting.names() == Words{"in.h5", "saves"});
  };
  check_ends_at(0);
  CHECK(!fs::exists(setting.saves / "checkpoint.h5"));

  run_for(3, setting.job);
  const std::string saved = read_file(setting.saves / "checkpoint.h5");
  check_ends_at(15);
  CHECK(read_file(setting.saves / "checkpoint.h5") == saved);
  // A stop must not pass for damage.
  CHECK_THROWS_AS(
      SavedWork(CheckpointFolder(setting.saves))
          .verify({70, 90}, ElementType::float32, {"old", "speed", "u"}, stop.get_token()),
      Cancelled);

  CHECK(run_job(setting.job).checkpoints.resumed_at == 15);
  setting.check_is_as_unbroken({"/u"});
}

TEST_CASE("slices, snapshots and receivers survive any stops, and more steps",
          "[checkpoints][slow]") {
  Setting setting;
  setting.add_taps();
  setting.add_slices();
  if (GENERATE(false, true)) setting.job.run.every = 4;
  setting.job.run.steps = 12;
  // Slice 1 is left midway, and then slice 0 has further to go.
  REQUIRE(run_for(5, setting.job).run.was_interrupted);
  for (const std::int64_t steps : {20, 28}) {
    setting.job.run.steps = steps;
    int stops = 0;
    while (run_for(1 + stops % 3, setting.job).run.was_interrupted) REQUIRE(++stops < 20);
    CHECK(stops > 1);
    setting.check_is_as_unbroken({"/u", "/line"});
  }
}

TEST_CASE("thousands of snapshots fit one part, and are written once", "[checkpoints][slow]") {
  Setting setting;
  for (DatasetSpec& input : setting.job.inputs) input.slice = Slice::parse("[:2,:3]");
  setting.job.run = {.steps = 1200, .every = 1};
  setting.job.checkpoints->every = Seconds(3600);
  run_job(setting.job);
  ++setting.job.run.steps;
  run_job(setting.job);
  CHECK(read_flat(setting.saves / "part-0.h5", "/snapshots/u").shape == Shape{2400, 3});
  CHECK(read_flat(setting.saves / "part-1.h5", "/snapshots/u").shape == Shape{2, 3});
  setting.check_is_as_unbroken({"/u"});
}

TEST_CASE("a stop test ends a resumed job where it ends an unbroken one", "[checkpoints][slow]") {
  Setting setting;
  setting.job.stencil = Stencil("u = u * speed");
  setting.job.stencil->stop_when("max(u) < 0.01", 10);
  setting.add_taps();
  setting.job.sources.clear();
  if (GENERATE(false, true)) setting.add_slices();
  // 0.75^17 is under 0.01, but a longer run first tests that at step 20.
  setting.job.run.steps = 18;
  CHECK(run_job(setting.job).run.converged == true);
  for (const std::int64_t steps : {100, 200}) {
    setting.job.run.steps = steps;
    const JobReport report = run_job(setting.job);
    CHECK(report.run.steps == 20);
    CHECK(report.run.converged == true);
    CHECK(report.updates == (steps == 100 ? 2 * 70 * 90 : 0));
    setting.check_is_as_unbroken({"/u", "/line"});
  }
  setting.job.stencil->stop_when("max(u) < 0.02", 10);
  CHECK_THAT(setting.refusal(), Contains("a different stop test"));
}

TEST_CASE("another job's checkpoint is refused by name, and kept", "[checkpoints]") {
  Setting setting;
  setting.add_taps();
  setting.job.run.every = 5;
  run_for(3, setting.job);
  const std::string saved = read_file(setting.saves / "checkpoint.h5");
  const Job own = setting.job;
  Job& job = setting.job;
  const auto check_refusal = [&](const std::string& cause) {
    CHECK_THAT(setting.refusal(), Contains(cause) && Contains("saves"));
    job = own;
  };
  job.stencil = Stencil(std::string(restless) + " + 1");
  check_refusal("a different stencil");
  job.stencil->set("gain", 0.1);
  check_refusal("a different param gain (0.2 there, 0.1 here)");
  job.boundary.add("u/wrap");
  check_refusal("a different boundary of u (nearest there, wrap here)");
  job.precision = ElementType::float64;
  check_refusal("a different precision");
  job.sources[0].series = "step % 6";
  check_refusal("a different source 1");
  job.receivers[0] = ReceiverSpec::parse("line=u[8,::9]");
  check_refusal("a different receivers line");
  job.run.every = 10;
  check_refusal("a different interval between snapshots");
  job.run.steps = 14;
  check_refusal("at step 15, which is past the last step, 14");
  job.checkpoints->resume = false;
  check_refusal("already holds a checkpoint");
  job.outputs[0].file = setting.saves / "part-7.h5";
  check_refusal("own files");

  // With these line ends, all of the text might be taken for a comment.
  for (const char* line_end : {"\r", "\r\n"}) {
    job.stencil = Stencil(std::string("# A comment.") + line_end + "param unused = 1;" + restless);
    check_refusal("a different stencil");
  }
  Array other = setting.start.at("speed");
  other.at(69, 89) = 0.5;
  write_dataset(setting / "other.h5", "/speed", other);
  job.inputs[1].file = setting / "other.h5";
  check_refusal("a different input speed");

  // Even --force removes nothing for a job that is then refused.
  job.checkpoints->resume = false;
  job.if_exists = IfExists::replace;
  job.stencil->set("gain", 0.1);
  job.sources[0].row = 70;
  CHECK_THROWS_AS(run_job(job), UsageError);
  job = own;
  write_file(setting.out, "someone else's");
  CHECK_THAT(setting.refusal(), Contains("out.h5' already exists"));
  fs::remove(setting.out);
  CHECK(read_file(setting.saves / "checkpoint.h5") == saved);

  // The same cells in another file and layout are the same input, and comments are no change.
  write_dataset(setting / "moved.h5", "/a", setting.start.at("u"), {.chunk = Shape{7, 11}});
  job.inputs[0] = {"u", setting / "moved.h5"};
  job.stencil = Stencil(std::string("\xEF\xBB\xBF# A comment.\r ; ") + restless);
  CHECK(run_job(job).checkpoints.resumed_at == 15);

  job.checkpoints->resume = false;
  job.if_exists = IfExists::replace;
  job.stencil->set("gain", 0.1);
  CHECK(run_job(job).updates == 40 * 70 * 90);
}

TEST_CASE("a damaged or newer checkpoint is refused before the first step", "[checkpoints]") {
  Setting setting;
  setting.add_taps();
  setting.job.run.every = 5;
  run_for(2, setting.job);
  const fs::path current = setting.saves / "checkpoint.h5";
  const fs::path part = setting.saves / "part-0.h5";
  const std::string whole_current = read_file(current);
  const std::string whole_part = read_file(part);
  const auto check_refusal = [&](const std::string& file, const std::string& cause) {
    CHECK_THAT(setting.refusal(), Contains(file + "' is damaged") && Contains(cause));
    write_file(current, whole_current);
    write_file(part, whole_part);
  };
  damage(current, bytes_of(read_dataset(current, "/fields/old").at(33, 44)));
  check_refusal("checkpoint.h5", "'/fields/old' fails its checksum");
  damage(part, bytes_of(read_flat(part, "/snapshots/u").at(100, 44)));
  check_refusal("part-0.h5", "'/snapshots/u' fails its checksum");
  damage(part, bytes_of(read_flat(part, "/receivers/line").at(2, 3)));
  check_refusal("part-0.h5", "'/receivers/line' fails its checksum");
  fs::resize_file(current, whole_current.size() / 2);
  check_refusal("checkpoint.h5", "start again");
  fs::remove(part);
  check_refusal("part-0.h5", "");
  write_file(part, whole_current);
  check_refusal("part-0.h5", "not the part that the checkpoint lists");
  fs::copy_file(setting.in, current, fs::copy_options::overwrite_existing);
  check_refusal("checkpoint.h5", "");

  const std::string newer = R"({"format":4})";
  {
    const H5 file(H5Fopen(current.c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
    const H5 type(H5Tcopy(H5T_C_S1));
    H5Tset_size(type, newer.size());
    H5Adelete(file, "chunkrun_checkpoint");
    H5Awrite(H5(H5Acreate2(file, "chunkrun_checkpoint", type, H5(H5Screate(H5S_SCALAR)),
                           H5P_DEFAULT, H5P_DEFAULT)),
             type, newer.data());
  }
  CHECK_THAT(setting.refusal(), Contains("has format 4") && Contains("a newer chunkrun"));
}

TEST_CASE("a manifest reads back, and no change to it passes", "[checkpoints]") {
  const Manifest manifest{
      .slice = 2,
      .step = 300,
      .items = {{SavedItem::Kind::receivers, "line", 2, 300, 7, {100, 5}, UINT64_MAX, true}},
      .fingerprint = {{"param k", "\"[0.5"}},
      .parts = {{0, 1}, {3, UINT32_MAX}}};
  const std::string text = text_of(manifest);
  CHECK(parse_manifest(text) == manifest);
  for (std::size_t place = 0; place < text.size(); ++place) {
    std::string changed = text;
    changed[place] ^= 1;
    CHECK_THROWS_AS(parse_manifest(changed), UsageError);
    CHECK_THROWS_AS(parse_manifest(text.substr(0, place)), UsageError);
  }
  const std::string deep = std::string(500'000, '[') + std::string(500'000, ']');
  CHECK_THROWS_AS(parse_manifest(R"({"format":1,"crc":0,"parts":)" + deep + "}"), UsageError);
}

TEST_CASE("the schedule ends in time, and never has two checkpoints under way", "[checkpoints]") {
  const double step_seconds = GENERATE(1e-6, 0.01, 3.0);
  const double write_seconds = GENERATE(0.1, 45.0);
  const double limit = 1000;
  CheckpointSchedule schedule({.every = Seconds(30), .time_limit = Seconds(limit)}, false);
  CheckpointSchedule::Barrier now{.seconds = 2, .write_seconds = write_seconds};
  double written_at = 0;
  int saves = 0;
  for (;;) {
    now.is_writing = now.seconds < written_at;
    const auto [does_save, most_steps] = schedule.decide(now);
    if (does_save) written_at = std::max(written_at, now.seconds) + write_seconds;
    saves += does_save ? 1 : 0;
    if (most_steps == 0) break;
    REQUIRE(!(does_save && now.is_writing));
    // The planner would take any epoch, and the machine slows down late in the job.
    now.steps += most_steps;
    now.seconds += 0.01 + double(most_steps) * step_seconds * (now.seconds > 800 ? 1.9 : 1);
  }
  CHECK(written_at > now.seconds);
  CHECK(written_at < limit);
  CHECK(now.seconds > limit - 3 * write_seconds - 40);
  CHECK(saves > 0.4 * limit / std::max(30.0, write_seconds));
  CHECK(saves <= 1 + limit / 30);
}

TEST_CASE("a signal or the time limit ends a job with a checkpoint", "[checkpoints][slow]") {
  const Setting setting;
  std::int64_t step = 0;
  const auto check_has_gone_on = [&](const Exit& exit, const std::string& cause) {
    CAPTURE(exit.err);
    CHECK(exit.status == 75);
    CHECK_THAT(exit.err, Contains(cause));
    CHECK(saved_step(setting.saves) == json::parse(exit.out)["steps"]);
    CHECK(setting.names() == Words{"in.h5", "saves"});
    return std::exchange(step, saved_step(setting.saves)) < step;
  };
  const Words command = setting.endless_command() + Words{"--json", "--epoch", "64"};
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    Process job(setting.path(), Words{chunkrun_binary()} + command);
    job.await_message("plan:");
    if (signal == SIGINT) {
      const Exit second = run_chunkrun(setting, command);
      CHECK(second.status == 2);
      CHECK_THAT(second.err, Contains("'saves' is in use by a running job (process "));
    }
    job.send(signal);
    check_has_gone_on(job.wait(), "stopped by a signal");
  }
  CHECK(check_has_gone_on(run_chunkrun(setting, command + Words{"--time-limit", "1ms"}),
                          "for the time limit"));
  // An end that has passed is ignored, so a job that starts too slowly is given a later one.
  for (std::time_t seconds = 3;; seconds *= 2) {
    const std::time_t end = std::time(nullptr) + seconds;
    Process job(
        setting.path(),
        Words{"env", "SLURM_JOB_END_TIME=" + std::to_string(end), chunkrun_binary()} + command);
    job.await_message("plan:");
    if (std::time(nullptr) >= end - 1) continue;
    CHECK(check_has_gone_on(job.wait(), "for the time limit"));
    break;
  }

  Process job(setting.path(),
              Words{chunkrun_binary()} + setting.endless_command() + Words{"--epoch", "100000000"});
  // Progress shows that it is within the epoch, which the first signal would have it finish.
  job.await_message("progress:");
  job.send(SIGINT);
  job.send(SIGTERM);
  CHECK(job.wait().status > 128);
  CHECK(saved_step(setting.saves) >= step);
}

TEST_CASE("a full disk fails the job, and leaves the last checkpoint whole", "[checkpoints]") {
  Setting setting;
  run_for(3, setting.job);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  Job job = setting.job;
  // The limit comes after the kernel's compiler has run, and is less than the three fields.
  job.run.on_progress = [&](double /*share*/) {
    const rlimit small{50'000, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  };
  job.run.epoch = 5;
  const std::string message = message_of<IoError>([&] { run_job(job); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  CHECK_THAT(message, Contains("checkpoint.h5"));
  CHECK(!has_draft(setting.path()));
  CHECK(run_job(setting.job).checkpoints.resumed_at == 15);
  setting.check_is_as_unbroken({"/u"});
}

TEST_CASE("options for checkpoints that make no sense are refused", "[checkpoints]") {
  const Setting setting;
  for (const auto& [words, cause] : std::vector<std::pair<Words, std::string>>{
           {{"--resume"}, "--resume needs a folder"},
           {{"--time-limit", "1h"}, "--time-limit needs a folder"},
           {{"--checkpoint", "saves", "--checkpoint-every", "0"}, "--checkpoint-every"},
           {{"--checkpoint", "saves", "--checkpoint-every", "soon"}, "is not a duration"},
           {{"--checkpoint", "saves", "--time-limit", "1:2:3:4"}, "is not a duration"},
           {{"--checkpoint", "saves", "--steps", "0"}, "a copy has no checkpoints"},
           {{"--checkpoint", "in.h5"}, "cannot keep checkpoints in 'in.h5'"}}) {
    const Exit exit = run_chunkrun(setting, setting.command() + Words{"-o", "out.h5"} + words);
    CHECK(exit.status == 2);
    CHECK_THAT(exit.err, Contains(cause));
  }
  CHECK(setting.names() == Words{"in.h5"});
}

}  // namespace chunkrun::test::api_checkpoint
