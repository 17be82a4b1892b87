#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "share/host.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/process.hpp"

namespace chunkrun::test::api_sharing {
namespace {

using nlohmann::json;

// Each cell tells both its place and its step, exactly, and `u` moves right across the tiles.
constexpr const char* counting = R"(
  boundary wrap
  u = u[0,-1]
  count = count + 1)";

Array counted(const Array& start, std::int64_t steps) {
  Array moved = start;
  const std::int64_t cols = start.shape.cols;
  for (std::int64_t row = 0; row < start.shape.rows; ++row) {
    for (std::int64_t col = 0; col < cols; ++col)
      moved.at(row, (col + steps) % cols) = start.at(row, col);
  }
  return moved;
}

template <class Condition>
bool eventually(Condition condition) {
  for (int look = 0; look < 100'000; ++look) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
  return false;
}

// A job of this test's own, as a command.
struct Setting : Scratch {
  explicit Setting(Shape shape = {90, 130}) : start(Array::random(shape, 1)) {
    write_dataset(*this / "in.h5", "/u", start);
  }

  // A killed job leaves its segment.
  ~Setting() {
    job.reset();
    fs::remove(segment);
  }

  Words command(const std::string& output = "out.h5") const {
    return {"run", "in.h5",   "-o", output,    "--expr",     counting,      "--share",
            name,  "--epoch", "24", "--steps", "1000000000", "--precision", "float64"};
  }

  void launch(const Words& more = {}) {
    job.emplace(path(), Words{chunkrun_binary()} + command() + more);
    job->await_message("plan:");
  }

  json ask(const Words& words) const {
    const Exit exit = run_chunkrun(*this, words + Words{"--json"});
    CAPTURE(words, exit.err);
    REQUIRE(exit.status == 0);
    return json::parse(exit.out);
  }

  void check_cells(const SharedStep& held) const {
    CHECK(difference(read_all(*held.source("u")), counted(start, held.step())) == "");
    CHECK(difference(read_all(*held.source("count")),
                     Array::filled(start.shape, double(held.step()))) == "");
  }

  bool goes_past(std::int64_t step) const {
    return eventually([&] { return status_of(name).step > step; });
  }

  bool comes_to_readers(std::int64_t count) const {
    return eventually([&] { return status_of(name).readers == count; });
  }

  Array start;
  std::string name = "test-" + path().filename().string();
  std::string url = "shm://" + name;
  fs::path segment = "/dev/shm/chunkrun." + std::to_string(geteuid()) + "." + name;
  std::optional<Process> job;
};

void check_refusal(const Exit& exit, const std::string& cause) {
  CHECK(exit.status == 2);
  CHECK_THAT(exit.err, Contains(cause));
}

}  // namespace

TEST_CASE("readers see whole steps of a job that runs on, within its budgets", "[sharing][slow]") {
  // A field takes five slots, and so more than one round of them.
  Setting setting({500, 1100});
  const bool pages = GENERATE(false, true);
  setting.launch(pages ? Words{"--device-memory", "6M", "--host-memory", "6M", "--tile", "100x128"}
                       : Words{});
  const SharedStep first(setting.name);
  REQUIRE(setting.goes_past(first.step()));
  const SharedStep second(setting.name);
  CHECK(second.step() > first.step());
  REQUIRE(setting.goes_past(second.step() + 24));
  setting.check_cells(first);
  setting.check_cells(second);

  const JobStatus status = status_of(setting.name);
  CHECK(status.readers == 2);
  CHECK((status.statistics.bytes_spilled > 0) == pages);
  CHECK(status.statistics.host_peak_bytes <= status.statistics.host_budget_bytes);
  CHECK(status.statistics.devices.at(0).peak_bytes <= status.statistics.devices[0].budget_bytes);
  first.release();
  CHECK(setting.comes_to_readers(1));

  setting.job->send(pages ? SIGKILL : SIGTERM);
  setting.job->wait();
  // A killed job leaves its segment, but any other job that starts may reclaim that.
  if (!pages) CHECK(!fs::exists(setting.segment));
  CHECK_THAT(message_of<IoError>([&] { read_all(*second.source("u")); }),
             Contains("took step " + std::to_string(second.step()) + " back, because it ended"));
}

TEST_CASE("the commands read a running job, and say which step they saw", "[sharing][slow]") {
  Setting setting;
  setting.launch();
  REQUIRE(setting.goes_past(0));
  const std::string& url = setting.url;
  struct stat facts {};
  REQUIRE(stat(setting.segment.c_str(), &facts) == 0);
  CHECK((facts.st_mode & 0777) == 0600);

  const json status = setting.ask({"status", setting.name});
  CHECK(status["step"] > 0);
  CHECK(status["steps"] == 1'000'000'000);
  CHECK(status["fields"] == json{"count", "u"});
  CHECK(status["devices"][0]["launches"] > 0);
  CHECK_THAT(run_chunkrun(setting, {"status", url}).out, Contains("count, u, each 90x130 float64"));

  const json info = setting.ask({"info", url + "/count"});
  CHECK(info["step"] >= status["step"]);
  CHECK(info["grids"].size() == 1);
  CHECK(info["grids"][0]["shape"] == json{90, 130});

  const json stats = setting.ask({"stats", url + "/count[10:20,::2]"});
  CHECK(stats["count"] == 10 * 65);
  CHECK(stats["min"] == stats["step"]);
  CHECK(stats["max"] == stats["step"]);
  CHECK(setting.ask({"plot", url, "-o", "now.png"})["step"] > stats["step"]);
  CHECK(setting.ask({"diff", url, url + "/u"})["equal"] == true);

  const json run =
      setting.ask({"run", "a=" + url + "/u[::-3,5:90:7]", "b=" + url + "/count[:30,:13]", "--expr",
                   "sum_of = a + b", "-o", "now.h5"});
  const std::int64_t step = run["shared_steps"]["a"];
  CHECK(run["shared_steps"]["b"] == step);
  const Array whole = counted(setting.start, step);
  Array expected = Array::filled({30, 13}, double(step));
  for (std::int64_t row = 0; row < 30; ++row) {
    for (std::int64_t col = 0; col < 13; ++col)
      expected.at(row, col) += whole.at(89 - 3 * row, 5 + 7 * col);
  }
  CHECK(difference(read_dataset(setting / "now.h5", "/sum_of"), expected) == "");

  const json copy = setting.ask({"run", url, "-o", "copy.h5", "--steps", "0"});
  CHECK(difference(read_dataset(setting / "copy.h5", "/u"),
                   counted(setting.start, copy["shared_steps"]["u"])) == "");
  CHECK(read_all(*open_hdf5(url + "/count")).at(0, 0) > double(step));

  check_refusal(run_chunkrun(setting, {"stats", url + "/cout"}), "Did you mean 'count'?");
  check_refusal(run_chunkrun(setting, {"stats", url + "-not/u"}), "no job of yours");
  check_refusal(run_chunkrun(setting, {"status", "../x"}), "cannot name a shared job");
  check_refusal(run_chunkrun(setting, setting.command(url + "/u")), "cannot be an output");
  check_refusal(run_chunkrun(setting, setting.command("other.h5")), "in use by a running job");
  chmod(setting.segment.c_str(), 0660);
  check_refusal(run_chunkrun(setting, {"status", setting.name}), "open to others");
}

TEST_CASE("stopped, killed and confused readers leave the job's result alone", "[sharing][slow]") {
  Setting setting;
  setting.launch({"--checkpoint", "saves"});
  const Words reading{chunkrun_binary(), "stats", setting.url};
  // The job is paused so that the reader is sure to be caught with its request made.
  setting.job->pause();
  Process reader(setting.path(), reading);
  const share::Segment segment(setting.name);
  share::Seat& seat = segment.control().seats[0];
  REQUIRE(eventually([&] { return seat.request != 0; }));
  reader.pause();
  setting.job->send(SIGCONT);
  REQUIRE(setting.comes_to_readers(1));
  CHECK(setting.goes_past(seat.step + 100));

  share::Slot& slot = seat.slots[0];
  slot.request = seat.request.load();
  const auto is_served = [&](std::int64_t field, const Box& box) {
    slot.field = field;
    slot.top = box.top;
    slot.left = box.left;
    slot.bottom = box.bottom;
    slot.right = box.right;
    ++slot.asked;
    REQUIRE(eventually([&] { return slot.served == slot.asked; }));
    return slot.is_filled != 0;
  };
  CHECK(is_served(1, {0, 0, 90, 130}));
  for (const std::int64_t field : {0, 2, -1}) CHECK(!is_served(field, {0, 0, 1, 1}));
  for (const Box& box : {Box{0, 0, 91, 1}, Box{-1, 0, 1, 1}, Box{5, 5, 5, 9}, Box{9, 9, 2, 2},
                         Box{INT64_MIN, INT64_MIN, INT64_MAX, INT64_MAX}})
    CHECK(!is_served(1, box));

  std::vector<SharedStep> others;
  for (int count = 1; count < 4; ++count) others.emplace_back(setting.name);
  CHECK_THAT(message_of([&] { SharedStep{setting.name}; }), Contains("limit of 4 readers"));
  reader.send(SIGKILL);
  reader.wait();
  CHECK(setting.comes_to_readers(3));
  setting.check_cells(SharedStep(setting.name));

  setting.job->send(SIGTERM);
  CHECK(setting.job->wait().status == 75);
  const fs::path saved = setting / "saves/checkpoint.h5";
  CHECK(difference(read_dataset(saved, "/fields/u"),
                   counted(setting.start, std::int64_t(read_dataset(saved, "/step").at(0, 0)))) ==
        "");
}

TEST_CASE("a dead job's segment is recognised and reclaimed", "[sharing]") {
  Setting setting;
  // Any other job that starts meanwhile reclaims it too.
  Exit status;
  for (int tries = 0; tries < 100 && status.err.find("has died") == std::string::npos; ++tries) {
    setting.launch();
    setting.job->send(SIGKILL);
    setting.job->wait();
    status = run_chunkrun(setting, {"status", setting.name});
  }
  check_refusal(status, "has died");
  setting.launch();
  setting.check_cells(SharedStep(setting.name));
  setting.job->send(SIGTERM);
  setting.job->wait();

  // A limit on files' sizes stands in for a small /dev/shm.
  check_refusal(Process(setting.path(),
                        Words{"prlimit", "--fsize=100000", chunkrun_binary()} + setting.command())
                    .wait(),
                "of /dev/shm for '" + setting.url + "'");
  CHECK(!fs::exists(setting.segment));
}

TEST_CASE("a job refuses a step that it has no room for, and takes back an idle one", "[sharing]") {
  const Setting setting({256, 256});
  const bool has_room = GENERATE(true, false);
  fs::create_directory(setting / "absent");
  ChunkManager manager(on_test_device({.host_memory = has_room ? 16 * mebibyte : 256 * kibibyte,
                                       .scratch = setting / "absent",
                                       .tile = Shape{32, 32}}));
  fs::remove(setting / "absent");
  const Grid grid = manager.create(setting.start.shape);
  std::stop_source stop;
  const auto host =
      std::make_shared<share::Host>(setting.name,
                                    JobStatus{.shape = grid.shape(),
                                              .fields = {"u"},
                                              .steps = max_steps,
                                              .statistics = manager.statistics().get()},
                                    0.05);
  const auto run =
      RunWatch{host, {grid}}.run(manager, Stencil("u = u + 1").step_operator({}).rule, {grid},
                                 {.steps = max_steps, .epoch = 64, .stop = stop.get_token()});
  const std::string message = message_of<Error>([&] {
    const SharedStep held(setting.name);
    setting.goes_past(held.step());
    setting.comes_to_readers(0);
    read_all(*held.source("u"));
  });
  CHECK_THAT(message, Contains(has_room ? "nothing was read for too long" : "has no room"));
  CHECK(setting.goes_past(status_of(setting.name).step));
  stop.request_stop();
  CHECK_THROWS_AS(run.get(), Cancelled);
}

TEST_CASE("a segment's header is checked before it is believed", "[sharing]") {
  const share::Description description{{.shape = {3, 5},
                                        .fields = {"u", "v"},
                                        .steps = 9,
                                        .statistics = {.devices = {{.name = "a card"}}}},
                                       60};
  const share::Header good = share::header_for(description);
  const auto parse = [&](const share::Header& header, std::size_t size = sizeof(share::Header)) {
    return share::parse_header(std::as_bytes(std::span(&header, 1)).first(size),
                               description.segment_bytes());
  };
  CHECK(parse(good).status.fields == description.status.fields);
  CHECK(parse(good).status.statistics.devices.at(0).name == "a card");
  for (const std::size_t size : {0, 8, 100, 10'000}) CHECK_THROWS_AS(parse(good, size), UsageError);
  using share::Header;
  for (const auto word :
       {&Header::version, &Header::rows, &Header::cols, &Header::cell_bytes, &Header::slot_bytes}) {
    for (const std::int64_t value : {std::int64_t{0}, std::int64_t{-4}, INT64_MAX}) {
      Header bad = good;
      bad.*word = value;
      CHECK_THROWS_AS(parse(bad), UsageError);
    }
  }
  Header bad = good;
  bad.slot_bytes = 64;
  CHECK_THROWS_AS(parse(bad), UsageError);
  bad = good;
  bad.fields.fill('u');
  CHECK_THROWS_AS(parse(bad), UsageError);
  bad.version = 3;
  CHECK_THAT(message_of([&] { parse(bad); }), Contains("has version 3"));
}

}  // namespace chunkrun::test::api_sharing
