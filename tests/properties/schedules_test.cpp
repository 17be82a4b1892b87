#include <cmath>

#include "properties/coverage.hpp"
#include "properties/random_stencil.hpp"
#include "support/catch.hpp"
#include "support/full_run.hpp"
#include "support/property.hpp"
#include "support/trial.hpp"
#include "support/variations.hpp"

namespace chunkrun::test::properties_schedules {
namespace {

// Past the steps at which tiles are first looked at for sleep, and past the longest early epoch.
constexpr std::int64_t long_run = 1000;

// Tiles seldom spill or sleep by chance, so some cases are made for it.
enum class Aim { any, spill, sleep };

constexpr std::int64_t long_side = 4096;

std::int64_t random_side(std::int64_t longest) {
  return between(1, once_in(6) ? 6 : longest);
}

// Noise in a patch, and one value all round it, which is where tiles can sleep.
Array random_patch(const Array& noise) {
  const Shape shape = noise.shape;
  Array array = noise;
  std::ranges::fill(array.cells, one_of<double>({0, 0, 0.5}));
  const std::int64_t top = between(0, shape.rows - 1);
  const std::int64_t left = between(0, shape.cols - 1);
  const Box patch = Box{top, left, top + between(0, 4), left + 4}.clipped(Box::of(shape));
  for (std::int64_t row = patch.top; row < patch.bottom; ++row) {
    for (std::int64_t at = 0; at < patch.cols() * noise.size().depth(); ++at)
      array.at(row, patch.left, at) = noise.at(row, patch.left, at);
  }
  return array;
}

Spacing random_spacing(std::int64_t size) {
  const std::int64_t first = between(0, size - 1);
  const std::int64_t stride = between(1, 9);
  const std::int64_t count = once_in(2) ? 1 : between(1, 1 + (size - 1 - first) / stride);
  return once_in(3) ? Spacing{first + (count - 1) * stride, count, -stride}
                    : Spacing{first, count, stride};
}

void add_taps(Trial& trial) {
  const GridSize size = trial.inputs.at("u").size();
  const Shape shape = size.shape;
  for (const double phase : {0.0, 1.0}) {
    trial.options.sources.push_back(
        {"u", between(0, shape.rows - 1), between(0, shape.cols - 1),
         [phase](std::int64_t step) { return std::sin(static_cast<double>(step) + phase); }});
    if (size.planes) trial.options.sources.back().plane = between(0, *size.planes - 1);
  }
  trial.options.receivers.push_back({"u", random_spacing(shape.rows), random_spacing(shape.cols)});
  if (size.planes) trial.options.receivers.back().planes = random_spacing(*size.planes);
}

// Draws all that takes no new kernel. With a `depth`, the grid is a volume and `largest` is in
// lines.
void draw_schedule(Trial& trial, const std::vector<std::string>& inputs, Shape largest,
                   std::int64_t steps, Aim aim = Aim::any, std::optional<std::int64_t> depth = {}) {
  const Shape shape = aim == Aim::any ? Shape{random_side(largest.rows), random_side(largest.cols)}
                                      : Shape{between(largest.rows / 2, largest.rows),
                                              between(largest.cols / 2, largest.cols)};
  const bool is_long = steps >= long_run;
  const bool is_patchy = aim == Aim::sleep || once_in(4);
  for (const std::string& name : inputs) {
    const auto seed = static_cast<unsigned>(trial.inputs.size());
    const Array noise =
        depth
            ? Array::random({shape.cells(), *depth}, seed, trial.options.type).in_planes(shape.rows)
            : Array::random(shape, seed, trial.options.type);
    trial.inputs[name] = is_patchy ? random_patch(noise) : noise;
  }
  trial.is_sparse = is_patchy && !once_in(aim == Aim::sleep ? 5 : 2);
  const std::int64_t fineness =
      is_long && aim == Aim::any ? between(1, 4) : between(aim == Aim::any ? 1 : 6, 12);
  const auto tile_side = [&](std::int64_t side) {
    return between(1 + side / 14, 1 + std::max(side / 14, side / fineness));
  };
  const Shape tile{tile_side(shape.rows), tile_side(shape.cols)};
  trial.manager = {.tile = tile, .transfer = one_of(available_transfers())};
  trial.manager.seconds_worth_overlapping = once_in(3) ? 1e9 : 0;
  if (aim == Aim::spill || (aim == Aim::any ? !once_in(5) : once_in(3)))
    trial.budget_over_least =
        1 +
        std::pow(static_cast<double>(between(is_long ? 4 : 0, aim == Aim::spill ? 2 : 10)), 2) / 5;
  if (aim == Aim::spill || once_in(6))
    trial.manager.host_memory = between(16, aim == Aim::spill ? 20 : 60) *
                                round_up(tile.cells() * depth.value_or(1) * 8, 64);
  // Other devices' margins would hide in the count what sleep has saved.
  trial.devices = aim == Aim::sleep && !once_in(3) ? 1 : one_of<std::size_t>({1, 1, 2, 3});
  const std::int64_t first_step = once_in(3) ? between(1, one_of<std::int64_t>({20, 3000})) : 0;
  trial.run = {.steps = first_step + steps, .first_step = first_step};
  if (aim != Aim::spill && once_in(aim == Aim::any ? 2 : 4))
    trial.run.epoch = is_long ? between(30, 700) : between(1, 14);
  if (once_in(3)) trial.run.every = between(1 + steps / 40, steps);
  trial.run.discards_grids = once_in(2);
}

// Whole numbers, which every narrow type holds.
void make_narrow(Trial& trial) {
  using enum ElementType;
  trial.input_type = one_of<ElementType>({uint8, int8, int16, uint16, float16});
  for (auto& input : trial.inputs) {
    for (double& cell : input.second.cells) cell = std::floor(8 * std::abs(cell));
  }
}

void add_records(Trial& trial) {
  for (const std::string& name : trial.stencil.record_names())
    trial.options.records.push_back({name});
  trial.options.record_every = one_of<std::int64_t>({1, 2, 4, 7});
}

void draw_calls(Trial& trial) {
  if (trial.run.every || !trial.options.records.empty() || trial.settled_at ||
      !trial.options.sources.empty() || once_in(3))
    return;
  trial.calls = between(1, std::min<std::int64_t>(9, trial.run.steps - trial.run.first_step));
}

// Its tiles span the short side, as they do by default.
void make_thin(Trial& trial) {
  const bool is_row = once_in(2);
  const auto turned = [&](std::int64_t along, std::int64_t across) {
    return is_row ? Shape{across, along} : Shape{along, across};
  };
  const std::int64_t across = once_in(3) ? 1 : between(2, is_row ? 7 : 15);
  const Shape shape = turned(between(long_side, long_side + 300), across);
  unsigned seed = 0;
  for (auto& input : trial.inputs) input.second = Array::random(shape, ++seed, trial.options.type);
  trial.manager.tile = turned(between(200, 3000), across);
  trial.manager.host_memory.reset();
  trial.options.kernel = KernelChoice::automatic;
}

void note_paths(const Trial& trial, Coverage& coverage) {
  const RunSummary& summary = trial.outcome.summary;
  const Statistics& statistics = trial.outcome.statistics;
  const std::int64_t steps = summary.steps - trial.run.first_step;
  coverage.note("resumes", trial.run.first_step > 0);
  coverage.note("runs long", steps >= long_run);
  coverage.note("takes snapshots",
                trial.outcome.fields.contains(fmt::format(
                    "snapshot {}", trial.run.first_step / trial.run.every.value_or(1))));
  coverage.note("has several windows", summary.plan.window_count > 1);
  coverage.note("has several devices", trial.devices > 1);
  coverage.note("has taps", !trial.options.sources.empty());
  coverage.note("has a stop test", summary.converged.has_value());
  coverage.note("has narrow inputs", trial.input_type.has_value());
  coverage.note("is made of several calls", trial.calls > 1);
  // Ranks divide the tiles, so that few have enough to spill or to skip.
  if (trial.ranks > 1) return;
  coverage.note("spills", statistics.bytes_spilled > 0);
  // On a GPU, grids this small are not worth the launches that sleep takes.
  if (test_device().kind != DeviceKind::cpu) return;
  std::int64_t computed = 0;
  for (const DeviceStatistics& device : statistics.devices) computed += device.cells_computed;
  coverage.note("sleeps", computed < summary.plan.grid.cells() * summary.plan.depth * steps);
}

struct Setup {
  const char* text;
  std::vector<std::string> inputs;
  std::vector<std::string> boundaries;
  KernelChoice kernel;
  bool has_taps = false;
  bool has_stop_test = false;
};

KernelChoice own_fused_kernel() {
  return test_device().kind == DeviceKind::cpu ? KernelChoice::fused_cpu : KernelChoice::fused_gpu;
}

// Sides of 1, primes, and lengths on either side of whole vectors.
std::int64_t random_depth() {
  return one_of<std::int64_t>({1, 2, 3, 7, 13, 16, 17, 31, 32, 37});
}

void check_volume_schedules(int cases) {
  const KernelChoice own = own_fused_kernel();
  const char* const drains =
      "u = max(w, min(u[-1,0,0], u[1,0,0], u[0,-1,0], u[0,1,0], u[0,0,-1], u[0,0,1]))";
  const char* const waves =
      "u = 0.5 * u[-2,1,-1] + 0.25 * u[1,0,2] - w[0,-1,1] + (plane + 2 * row + 3 * col) % 5; w = "
      "0.25 * u";
  const char* const staged =
      "u = max(u[1,0,-1], u); then; w = min(u[0,-1,1], w[-1,0,0]); u = max(u[-1,1,0], w)";
  const char* const adaptive =
      "let dt = 0.5 / (1 + grid_max(abs(u[0,1,-1]))); repeat 2 { u = dt * (u[1,0,1] - u[0,-1,0]) + "
      "random() }\n"
      "record r = grid_sum(u[-1,0,1]) / planes";
  const std::vector<Setup> setups{
      {drains, {"u", "w"}, {"z=nearest,y=wrap,x=constant:-1"}, own, false, true},
      {waves, {"u"}, {"front=odd,back=fixed,top=constant:2,bottom=odd,x=wrap"}, own, true},
      {staged,
       {"u", "w"},
       {"wrap", "w/z=constant:0.5,y=mirror,x=fixed"},
       KernelChoice::general,
       true},
      {adaptive, {"u"}, {"z=wrap,y=reflect,x=odd"}, KernelChoice::general},
      {"u = 0.5 * u[-1,1,-1] + 0.25 * u[1,-1,1] - 0.125 * u[1,0,0] + (plane + 2 * row + 3 * col + "
       "step) % 5",
       {"u"},
       {"front=mirror,back=constant:1,top=odd,bottom=fixed,left=constant:2,right=mirror"},
       KernelChoice::fused_gpu,
       true},
      {"u = 0.5 * u[2,0,-1] + 0.25 * u[-2,1,0] + 0.125 * u[0,-2,3] - w + (plane + step) % 3; w = u",
       {"u", "w"},
       {"front=odd,back=constant:1,y=wrap,left=mirror,right=constant:2"},
       KernelChoice::fused_gpu,
       true,
       true}};

  Coverage coverage;
  const std::string fault = first_fault(cases, [&] {
    const Aim aim = one_of<Aim>({Aim::any, Aim::any, Aim::any, Aim::spill, Aim::sleep});
    const Setup setup = aim == Aim::sleep ? setups.front() : one_of(setups);
    Trial trial{
        Stencil(setup.text), {}, setup.boundaries, {.kernel = setup.kernel, .most_fused_steps = 3}};
    const bool is_slow = setup.text == adaptive;
    draw_schedule(trial, setup.inputs, is_slow ? Shape{19, 11} : Shape{31, 17},
                  aim == Aim::sleep ? between(34, 50) : between(1, is_slow ? 3 : 9), aim,
                  aim == Aim::sleep ? between(1, 5) : random_depth());
    if (aim == Aim::any && once_in(3)) trial.ranks = static_cast<int>(between(2, 4));
    if (setup.has_taps) add_taps(trial);
    add_records(trial);
    if (setup.has_stop_test) {
      trial.settled_at = one_of<std::int64_t>({0, 3, 100});
      trial.check_every = one_of<std::int64_t>({1, 5, 9});
    }
    if (aim != Aim::spill && once_in(4)) make_narrow(trial);
    draw_calls(trial);
    std::string found = trial.fault();
    const Plan& plan = trial.outcome.summary.plan;
    coverage.note("has several windows", plan.window_count > 1);
    coverage.note("has several ranks", trial.ranks > 1);
    coverage.note("spills", trial.outcome.statistics.bytes_spilled > 0);
    coverage.note("is skewed", std::ranges::any_of(plan.bands, [](const Band& band) {
                    return band.skewed_steps > 0;
                  }));
    return found;
  });
  REQUIRE(fault == "");
  coverage.check_each_has_a_tenth();
}

void check_schedules(int cases, int most_ranks) {
  const KernelChoice own = own_fused_kernel();
  const char* const drains = "u = max(w, min(u[-1,0], u[1,0], u[0,-1], u[0,1]))";
  const char* const waves = "u = 0.5 * u[-2,1] + 0.25 * u[1,0] - w[0,-1]; w = 0.25 * u";
  const char* const staged =
      "u = max(u[1,0], u); then; w = min(u[0,-1], w[-1,0]); u = max(u[-1,1], w)";
  const char* const adaptive =
      "let dt = 0.5 / (1 + grid_max(abs(u))); repeat 3 { u = dt * (u[1,0] - u[0,-1]) + random() }\n"
      "w = u - grid_mean(u[-1,0] - w); record r = grid_min(w)";
  const char* const filtered = "u = w + 0.5 * max((u - w)[box(7, 2)]) - 0.25 * gaussian(u, 0, 4.2)";
  // They are few, since each takes seconds to compile and a schedule takes milliseconds.
  const std::vector<Setup> setups{
      {drains, {"u", "w"}, {"nearest"}, own},
      {drains, {"u", "w"}, {"y=wrap,x=constant:-1"}, own, false, true},
      {waves, {"u"}, {"top=mirror,bottom=fixed,x=wrap"}, own, true},
      {waves, {"u", "w"}, {"wrap"}, KernelChoice::general, true, true},
      {"u = 0.5 * u[1,-1] + 0.25 * u[-1,0] + (row + 3 * col + step) % 5",
       {"u"},
       {"reflect"},
       KernelChoice::fused_gpu},
      {staged, {"u", "w"}, {"y=reflect,x=fixed"}, own},
      {staged, {"u", "w"}, {"wrap", "w/constant:0.5"}, KernelChoice::general},
      {adaptive, {"u", "w"}, {"y=odd,x=wrap"}, own, false, true},
      {filtered, {"u", "w"}, {"top=fixed,bottom=odd,x=mirror"}, own, true},
      {"u = 0.5 * u[1,0] - 0.25 * w[0,-1]; record r = grid_sum(u); record s = grid_max(u[2,1])",
       {"u", "w"},
       {"odd"},
       own,
       false,
       true},
      {"field u: uint8; u = (u[1,0] + u[0,-1] + 3 * w) % 11", {"u", "w"}, {"y=fixed,x=wrap"}, own}};
  Coverage coverage;
  const std::string fault = first_fault(cases, [&] {
    const Aim aim = most_ranks > 1
                        ? Aim::any
                        : one_of<Aim>({Aim::any, Aim::any, Aim::spill, Aim::sleep, Aim::sleep});
    const Setup setup = aim == Aim::sleep
                            ? setups.at(one_of<std::size_t>({0, 0, 0, 0, 1, 1, 1, 1, 2, 5}))
                            : one_of(setups);
    Trial trial{
        Stencil(setup.text), {}, setup.boundaries, {.kernel = setup.kernel, .most_fused_steps = 4}};
    // The interpreter is slow over totals and large windows.
    const bool is_slow = setup.text == filtered || !trial.stencil.record_names().empty();
    const bool is_long = aim != Aim::spill && !is_slow && once_in(4);
    draw_schedule(trial, setup.inputs, is_long ? Shape{40, 30} : Shape{130, 70},
                  is_long
                      ? between(long_run, 3 * long_run)
                      : between(aim == Aim::sleep ? 30 : 1, aim == Aim::spill || is_slow ? 12 : 70),
                  aim);
    if (most_ranks > 1) trial.ranks = static_cast<int>(between(2, most_ranks));
    if (setup.has_taps) add_taps(trial);
    add_records(trial);
    if (setup.has_stop_test) {
      trial.settled_at = one_of<std::int64_t>({0, 3, 100});
      trial.check_every = one_of<std::int64_t>({1, 5, 9, 33});
    }
    if (aim != Aim::spill && once_in(3)) make_narrow(trial);
    draw_calls(trial);
    std::string found = trial.fault();
    if (found.empty()) note_paths(trial, coverage);
    return found;
  });
  REQUIRE(fault == "");
  coverage.check_each_has_a_tenth();
}

std::string fault_of_random_stencil(bool composes) {
  const std::vector<std::string> boundaries = random_boundaries();
  Trial trial{Stencil(random_stencil(composes)), {}, boundaries, one_of(every_kernel())};
  trial.options.type = one_of<ElementType>({ElementType::float32, ElementType::float64});
  trial.options.seed = static_cast<std::uint64_t>(between(0, 9));
  const bool is_thin = once_in(composes ? 8 : 3);
  draw_schedule(trial, {"u", "w"}, composes ? Shape{50, 90} : Shape{70, 300},
                between(1, composes  ? 3
                           : is_thin ? 6
                                     : 20));
  if (is_thin) make_thin(trial);
  if (once_in(4)) make_narrow(trial);
  if (once_in(4)) add_taps(trial);
  if (composes && once_in(2)) add_records(trial);
  if (composes && !is_thin && once_in(4)) trial.ranks = 2;
  if (once_in(6)) {
    trial.settled_at = between(0, trial.inputs.at("u").shape.cells());
    trial.check_every = between(1, 7);
  }
  draw_calls(trial);
  return trial.fault();
}

}  // namespace

// The grammar's are seldom simple enough for a volume's fused GPU kernel.
std::string random_near_stencil() {
  const bool has_corners = once_in(2);
  std::string text = one_of<std::string>(
      {"u = 0.25 * w", "w = u * 0.5; u = 0.25 * w", "let unused = w; u = (plane + col) % 3"});
  for (int term = 1; term <= 6; ++term) {
    std::array<std::int64_t, 3> offsets{};
    for (int axes = has_corners ? 4 : 1; axes > 0; --axes)
      offsets[static_cast<std::size_t>(between(0, 2))] = between(-1, 1);
    text +=
        fmt::format(" + {}[{}] / {}", once_in(12) ? "w" : "u", fmt::join(offsets, ","), 4 + term);
  }
  return text;
}

// One that reaches too far to be fused, and keeps the step before in `w`, as waves do.
std::string random_wave_stencil() {
  std::string text = one_of<std::string>({"u = 0.5 * w", "u = 0.01 * step - 0.5 * w"});
  for (int term = 1; term <= 6; ++term) {
    std::array<std::int64_t, 3> offsets{};
    offsets[static_cast<std::size_t>(term % 3)] = term == 3 ? 2 : between(-4, 4);
    text +=
        fmt::format(" + {}[{}] / {}", once_in(30) ? "w" : "u", fmt::join(offsets, ","), 4 + term);
  }
  return text + "; w = u";
}

std::string fault_of_random_volume() {
  const bool is_plain = once_in(2);
  const bool composes = !is_plain && once_in(2);
  const std::vector<std::string> boundaries = random_boundaries(true);
  const std::vector<StencilOptions> kernels = every_kernel();
  Trial trial{Stencil(!is_plain    ? random_stencil(composes, true)
                      : once_in(2) ? random_near_stencil()
                                   : random_wave_stencil()),
              {},
              boundaries,
              kernels[static_cast<std::size_t>(between(is_plain ? 1 : 0, 2))]};
  trial.options.type = one_of<ElementType>({ElementType::float32, ElementType::float64});
  // A fused kernel takes long lines in parts.
  const bool has_long_lines = !composes && once_in(3);
  draw_schedule(trial, {"u", "w"}, has_long_lines ? Shape{7, 7} : Shape{17, 23},
                between(1, composes ? 2 : 7), Aim::any,
                has_long_lines ? between(100, 700) : random_depth());
  if (once_in(4)) make_narrow(trial);
  if (once_in(4)) add_taps(trial);
  if (composes && once_in(2)) add_records(trial);
  if (once_in(6)) {
    trial.settled_at = between(0, trial.inputs.at("u").size().cells());
    trial.check_every = between(1, 7);
  }
  draw_calls(trial);
  return trial.fault();
}

TEST_CASE("a volume stencil drawn from the grammar has the interpreter's bits",
          "[random-kernels][volumes][slow]") {
  CHECK(first_fault(is_full_run() ? 40 : 1, fault_of_random_volume) == "");
}

TEST_CASE("a volume's schedule drawn at random has the interpreter's bits, within its budgets",
          "[random-schedules][volumes][slow]") {
  check_volume_schedules(is_full_run() ? 300 : 12);
}

// One compiled kernel serves several volumes, since their depths round up alike.
std::string fault_of_cpu_volumes(const std::string& text,
                                 const std::vector<std::string>& boundaries,
                                 const StencilOptions& options, bool has_taps, std::int64_t deepest,
                                 Coverage& coverage) {
  for (int volume = 0; volume < 4; ++volume) {
    Trial trial{Stencil(text), {}, boundaries, options};
    draw_schedule(trial, {"u", "w"}, deepest > 64 ? Shape{13, 25} : Shape{23, 60}, between(1, 5),
                  Aim::any, between(deepest - 31, deepest));
    if (has_taps) add_taps(trial);
    if (std::string fault = trial.fault(); !fault.empty()) return fault;
    coverage.note("is fused", trial.outcome.summary.kernel == "fused-cpu");
  }
  return "";
}

// It reaches far and unevenly, and has fields that are read only at the cell itself.
constexpr const char* wide_wave =
    "u = 0.3 * u[-4,1,-3] - 0.25 * u[3,-4,2] + 0.2 * u[0,3,17] + 0.1 * u[1,0,-4] + w * old + "
    "(plane + 2 * row + 3 * col + step) % 5; old = u";

TEST_CASE("the CPU's fused kernel gives a volume the interpreter's bits at any reach and boundary",
          "[random-kernels][cpu-volumes][slow]") {
  if (test_device().kind != DeviceKind::cpu) return;
  const char* const staged =
      "v = u[1,-1,1] - 0.5 * w; then; u = 0.5 * v[-1,1,0] + 0.25 * v[0,0,-2] - w * u[0,-1,0]";
  Coverage coverage;
  const std::string fault = first_fault(is_full_run() ? 40 : 2, [&] {
    const std::string text = is_full_run() && !once_in(3)
                                 ? random_stencil(false, true)
                                 : one_of<std::string>({wide_wave, staged});
    const std::vector<std::string> boundaries = random_boundaries(true);
    const StencilOptions options{
        .type = one_of<ElementType>({ElementType::float32, ElementType::float64}),
        .kernel = KernelChoice::fused_cpu,
        .most_fused_steps = between(1, 4)};
    const bool has_taps = once_in(2);
    return fault_of_cpu_volumes(text, boundaries, options, has_taps,
                                one_of<std::int64_t>({32, 64, 64, 320, 704}), coverage);
  });
  REQUIRE(fault == "");
  coverage.check_each_has_a_tenth();
}

TEST_CASE("a volume whose results bypass a CPU's cache has the interpreter's bits",
          "[cpu-volumes][slow]") {
  if (test_device().kind != DeviceKind::cpu) return;
  // Lines of whole vectors are streamed as they are made, and others afterwards.
  for (const std::int64_t depth : {1024, 1021}) {
    Trial trial{Stencil(wide_wave),
                {},
                {"front=odd,back=constant:1,top=constant:2,bottom=odd,left=mirror,right=odd"}};
    for (const unsigned seed : {0U, 1U})
      trial.inputs[seed == 0 ? "u" : "w"] = Array::random({20 * 47, depth}, seed).in_planes(20);
    trial.options.sources.push_back({"u", 46, 600, [](std::int64_t) { return 1.0; }});
    trial.options.sources.back().plane = 7;
    trial.run.steps = 3;
    CHECK(trial.fault() == "");
    CHECK(trial.outcome.summary.kernel == "fused-cpu");
    CHECK(trial.outcome.summary.plan.window_count == 1);
  }
}

TEST_CASE("a stencil drawn from the grammar has the interpreter's bits", "[random-kernels][slow]") {
  CHECK(first_fault(is_full_run() ? 40 : 6, [] { return fault_of_random_stencil(false); }) == "");
}

TEST_CASE("a stencil with shifts, repeats, totals and windows has the interpreter's bits",
          "[random-kernels][random-passes][slow]") {
  CHECK(first_fault(is_full_run() ? 40 : 5, [] { return fault_of_random_stencil(true); }) == "");
}

TEST_CASE("a schedule drawn at random has the interpreter's bits, within its budgets",
          "[random-schedules][slow]") {
  check_schedules(is_full_run() ? 300 : 80, 1);
}

TEST_CASE("a schedule on several ranks has the interpreter's bits, within its budgets",
          "[ranks][slow]") {
  check_schedules(is_full_run() ? 200 : 40, 5);
}

}  // namespace chunkrun::test::properties_schedules
