#include <fmt/format.h>

#include <chunkrun/algorithms/solve_request.hpp>

#include "algorithms/trials.hpp"
#include "support/catch.hpp"
#include "support/failing.hpp"
#include "support/full_run.hpp"

namespace chunkrun::test::algorithms_solve {

struct Case {
  Array u;
  Array land = Array::filled(u.shape, 0);
  Array f = Array::filled(u.shape, 0);
  SolveOptions options;
  Boundary sides;
  ElementType type = ElementType::float64;

  bool is_poisson() const { return options.problem == Problem::poisson; }

  GridJob job(Arrays& results) const {
    results = {{"u", {}}};
    GridJob job = job_between(u, results, type, sides);
    job.other_inputs = {input_from("land", source_of(land))};
    if (is_poisson()) job.other_inputs.push_back(input_from("f", source_of(f, type)));
    return job;
  }
};

// The problem as the built-ins state it: each cell looks at a grid that is padded by its boundary.
class Equations {
 public:
  Equations(const Case& given, const Array& result) : given_(given), result_(result) {}

  // Empty if the cells that should be known or missing are so, and the others solve their
  // equations.
  std::string fault(double most_residual) {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for_cells([&](std::int64_t row, std::int64_t col) {
        if (reached_.at(row, col) == 0 && is_reached(row, col)) {
          reached_.at(row, col) = 1;
          has_grown = true;
        }
      });
    }
    std::string found;
    for_cells([&](std::int64_t row, std::int64_t col) {
      const double value = result_.at(row, col);
      const bool is_right = reached_.at(row, col) == 0 ? std::isnan(value)
                            : is_kept(row, col)        ? value == given_.u.at(row, col)
                                                : std::abs(residual(row, col)) <= most_residual;
      if (!is_right && found.empty())
        found = fmt::format("cell {},{} is {}, off by {}", row, col, value, residual(row, col));
    });
    return found;
  }

 private:
  void for_cells(const std::function<void(std::int64_t, std::int64_t)>& visit) const {
    for (std::int64_t row = 0; row < shape_.rows; ++row) {
      for (std::int64_t col = 0; col < shape_.cols; ++col) visit(row, col);
    }
  }

  bool is_kept(std::int64_t row, std::int64_t col) const {
    const auto is_fixed = [](const Edge& edge) { return edge.mode == EdgeMode::fixed; };
    const Boundary& sides = given_.sides;
    return (row == 0 && is_fixed(sides.top)) ||
           (row == shape_.rows - 1 && is_fixed(sides.bottom)) ||
           (col == 0 && is_fixed(sides.left)) ||
           (col == shape_.cols - 1 && is_fixed(sides.right)) ||
           (!given_.is_poisson() && !std::isnan(given_.u.at(row, col)));
  }

  // The four neighbours in `array`. Past a constant or odd side, they are what `beyond` gives.
  std::vector<double> neighbours(const Array& array, std::int64_t row, std::int64_t col,
                                 const std::function<double(const Edge&)>& beyond) const {
    std::vector<double> all;
    const auto look = [&](const Edge& edge, std::int64_t step, bool is_down) {
      const std::int64_t own = is_down ? row : col;
      const std::int64_t length = is_down ? shape_.rows : shape_.cols;
      std::int64_t at = own + step;
      if (at < 0 || at == length) {
        if (edge.mode == EdgeMode::constant || edge.mode == EdgeMode::odd)
          return all.push_back(beyond(edge));
        at = edge.mode == EdgeMode::wrap                   ? (at + length) % length
             : edge.mode == EdgeMode::mirror && length > 1 ? own - step
                                                           : own;
      }
      all.push_back(is_down ? array.at(at, col) : array.at(row, at));
    };
    look(given_.sides.top, -1, true);
    look(given_.sides.bottom, 1, true);
    look(given_.sides.left, -1, false);
    look(given_.sides.right, 1, false);
    return all;
  }

  bool is_reached(std::int64_t row, std::int64_t col) const {
    if (given_.land.at(row, col) != 0) return false;
    if (is_kept(row, col)) return !std::isnan(given_.u.at(row, col));
    const auto has_value = [](const Edge& edge) { return std::isnan(edge.value) ? 0.0 : 1.0; };
    return std::ranges::max(neighbours(reached_, row, col, has_value)) > 0;
  }

  double residual(std::int64_t row, std::int64_t col) const {
    const double own = result_.at(row, col);
    double sum = -given_.options.dx * given_.options.dx * given_.f.at(row, col);
    for (const double other : neighbours(result_, row, col, [&](const Edge& edge) {
           return edge.mode == EdgeMode::odd ? -own : edge.value;
         }))
      sum += std::isnan(other) ? 0 : other - own;
    return sum;
  }

  const Case& given_;
  const Array& result_;
  Shape shape_ = result_.shape;
  Array reached_ = Array::filled(shape_, 0);
};

Case random_case() {
  const auto side = [] { return once_in(4) ? between(1, 5) : between(1, 40); };
  const auto seed = [] { return static_cast<unsigned>(between(0, 999)); };
  const auto axis = [](const char* name, const char* first, const char* last) {
    const std::vector<std::string> modes{"fixed",   "nearest",    "mirror",      "odd",
                                         "reflect", "constant:3", "constant:nan"};
    return once_in(3) ? fmt::format("{}=wrap", name)
                      : fmt::format("{}={},{}={}", first, one_of(modes), last, one_of(modes));
  };
  Case given{
      .u = Array::random({side(), side()}, seed()),
      .options = {.problem = one_of<Problem>({Problem::poisson, Problem::gap_fill}),
                  .tolerance = 1e-11},
      .sides = Boundary::parse(axis("y", "top", "bottom") + "," + axis("x", "left", "right")),
      .type = once_in(4) ? ElementType::float32 : ElementType::float64};
  if (once_in(2)) {
    given.land = Array::whole(given.u.shape, seed(), 1, one_of<int>({20, 5, 3}));
    for (double& cell : given.land.cells) cell = cell == 1 ? 1 : 0;
  }
  if (given.is_poisson()) {
    if (!once_in(4)) given.f = Array::random(given.u.shape, seed(), given.type);
    given.options.dx = one_of<double>({0.1, 0.03});
    if (once_in(2)) punch_holes(given.u, 4);
  } else {
    for (std::int64_t rounds = between(1, 8); rounds > 0; --rounds) punch_holes(given.u, 2);
  }
  return given;
}

// The device budget that a job names when it is given too little.
std::int64_t least_device_budget(GridJob job, const SolveOptions& options) try {
  job.manager.device_memory = 1;
  solve(job, options);
  return 0;
} catch (const BudgetError& refusal) {
  return refusal.smallest_budget();
}

TEST_CASE("a solution meets its equations, with the same bits under any schedule",
          "[algorithms][solve][slow]") {
  const auto trial = [] {
    const Case given = random_case();
    Arrays first;
    const SolveReport report = solve(given.job(first), given.options);
    if (!report.converged) return fmt::format("the residual stayed at {}", report.residual);
    std::string fault =
        Equations(given, first.at("u")).fault(given.type == ElementType::float32 ? 1e-4 : 1e-8);
    if (!fault.empty()) return fault;

    Arrays second;
    GridJob job = given.job(second);
    job.manager = on_test_device({.transfer = one_of(available_transfers())}, once_in(4) ? 3 : 1);
    if (!once_in(4)) job.manager.tile = Shape{between(4, 24), between(4, 24)};
    const auto run = [&](const GridJob& tried) { return solve(tried, given.options); };
    if (once_in(2)) job.manager.host_memory = named_budget(job, run) * between(1, 2);
    if (once_in(2))
      job.manager.device_memory = least_device_budget(job, given.options) * between(1, 2);
    const SolveReport other = run(job);
    if (other.statistics.host_peak_bytes > job.manager.host_memory.value_or(INT64_MAX) ||
        other.statistics.devices.front().peak_bytes > job.manager.device_memory.value_or(INT64_MAX))
      return std::string("a budget did not hold");
    if (other.residual != report.residual || other.counts != report.counts)
      return std::string("the reports differ");
    return difference(second, first);
  };
  CHECK(first_fault(60, trial) == "");
}

// A gap of all but the top row, in which the two halves differ.
Case two_halves(Shape shape, const char* sides = "nearest") {
  Case given{.u = Array::filled(shape, NAN),
             .options = {.problem = Problem::gap_fill},
             .sides = Boundary::parse(sides)};
  for (std::int64_t col = 0; col < shape.cols; ++col)
    given.u.at(0, col) = std::sin(static_cast<double>(col) / 9) + (col > shape.cols / 2 ? 10 : 0);
  return given;
}

TEST_CASE("the iterations are few whatever the size, the seams and the walls",
          "[algorithms][solve][slow]") {
  const auto iterations_for = [](const Case& given) {
    Arrays results;
    const SolveReport report = solve(given.job(results), given.options);
    return report.converged ? report.iterations : 1000;
  };
  const std::int64_t side = is_full_run() ? 2049 : 257;
  for (const Shape shape :
       {Shape{side, side}, {side - 1, side - 2}, {20 * side, 1}, {20 * side, 3}, {5, 20 * side}}) {
    for (const char* sides : {"nearest", "x=wrap", "wrap"}) {
      CAPTURE(shape.rows, shape.cols, sides);
      CHECK(iterations_for(two_halves(shape, sides)) <= 14);
    }
  }
  for (const std::int64_t slope : {0, 1, 3}) {
    for (const std::int64_t start : {side / 2, side / 2 + 1, side / 3}) {
      CAPTURE(slope, start);
      Case given = two_halves({side, side});
      for (std::int64_t row = 0; row < side; ++row)
        given.land.at(row, std::min(side - 1, start + row * slope / 3)) = 1;
      CHECK(iterations_for(given) <= 14);
    }
  }
}

TEST_CASE("a solution does not depend on the size of its numbers", "[algorithms][solve][slow]") {
  Case given = two_halves({30, 30});
  Arrays plain;
  solve(given.job(plain), given.options);
  for (const int exponent : {-900, 900}) {
    Case scaled = given;
    for (double& cell : scaled.u.cells) cell = std::ldexp(cell, exponent);
    Arrays results;
    solve(scaled.job(results), scaled.options);
    for (double& cell : results.at("u").cells) cell = std::ldexp(cell, -exponent);
    CHECK(difference(results, plain) == "");
  }
}

TEST_CASE("a solve says whether it met its tolerance", "[algorithms][solve][slow]") {
  Case given = two_halves({30, 30});
  Arrays results;
  std::vector<double> shares;
  std::string warning;
  const auto run = [&] {
    GridJob job = given.job(results);
    job.on_progress = [&](double share) { shares.push_back(share); };
    job.manager.on_warning = [&](const std::string& message) { warning = message; };
    return solve(job, given.options);
  };
  SECTION("a start that is the solution takes no iteration") {
    for (double& cell : given.u.cells) cell = std::isnan(cell) ? cell : 288.1;
    const SolveReport report = run();
    CHECK((report.iterations == 0 && report.converged));
    CHECK(difference(results.at("u"), Array::filled({30, 30}, 288.1)) == "");
  }
  SECTION("it ends when rounding leaves no less") {
    given.options.tolerance = 1e-30;
    const SolveReport report = run();
    CHECK((!report.converged && report.iterations < 25 && report.residual < 1e-13));
    CHECK_THAT(warning, Contains("rounding to float64"));
  }
  SECTION("which meets the default tolerance") {
    given = {.u = Array::filled({1, 100'000}, 0), .sides = Boundary::parse("x=fixed")};
    given.f = Array::filled(given.u.shape, -0.7);
    const SolveReport report = run();
    CHECK((report.converged && report.iterations < 25 && report.residual > 1e-8));
    CHECK_THAT(warning, Contains("rounding to float64"));
    CHECK(std::abs(results.at("u").at(0, 50'000) / (0.35 * 50'000 * 49'999) - 1) < 1e-12);
  }
  SECTION("or after the most iterations") {
    given.options.most_iterations = 2;
    const SolveReport report = run();
    CHECK((!report.converged && report.iterations == 2 && report.residual > 1e-8));
    CHECK_THAT(json_of(report), Contains(R"("iterations":2,)") && Contains(R"("converged":false)"));
  }
  CHECK(std::ranges::is_sorted(shares));
  CHECK(shares.back() > 0.999);
}

TEST_CASE("a paged solve moves each level's cells a fixed number of times",
          "[algorithms][solve][slow]") {
  const Case given = two_halves({512, 256});
  Arrays results;
  const auto bytes_up = [&](std::int64_t iterations, std::optional<std::int64_t> budget) {
    GridJob job = given.job(results);
    job.manager = on_test_device({.device_memory = budget, .transfer = Transfer::pinned});
    const SolveOptions options{.problem = Problem::gap_fill, .most_iterations = iterations};
    return solve(job, options).statistics.devices.front().bytes_up / given.u.shape.cells();
  };
  CHECK(bytes_up(4, {}) == bytes_up(2, {}));
  const std::int64_t each = (bytes_up(4, 2 * mebibyte) - bytes_up(2, 2 * mebibyte)) / 2;
  CHECK(each > 16);
  CHECK(each <= 50);
}

TEST_CASE("a narrow grid is solved within the device budget that a refusal names",
          "[algorithms][solve][slow]") {
  Case given = two_halves(GENERATE(Shape{5000, 1}, Shape{2, 5000}));
  given.options.most_iterations = 1;
  Arrays results;
  GridJob job = given.job(results);
  job.manager.device_memory = least_device_budget(job, given.options) * GENERATE(1, 3);
  CHECK(solve(job, given.options).statistics.devices.front().peak_bytes <=
        job.manager.device_memory);
}

TEST_CASE("a solve can be stopped, and passes on a failure to read", "[algorithms][solve][slow]") {
  const Case given = two_halves({60, 60});
  Arrays results;
  for (const double share : {0.05, 0.3, 0.85}) {
    GridJob job = given.job(results);
    std::stop_source stop;
    job.stop = stop.get_token();
    job.on_progress = [&](double done) {
      if (done >= share) stop.request_stop();
    };
    CHECK_THROWS_AS(solve(job, given.options), Cancelled);
  }
  GridJob job = given.job(results);
  job.manager.tile = Shape{16, 16};
  job.other_inputs = {input_from("land", std::make_shared<FlakySource>(given.land))};
  CHECK_THROWS_WITH(solve(job, given.options), Contains("a bad sector"));
}

TEST_CASE("a problem that cannot be solved is refused", "[algorithms][solve]") {
  Case given{.u = Array::filled({4, 4}, 1), .sides = Boundary::parse("fixed")};
  Arrays results;
  const auto refusal = [&](const std::function<void(GridJob&)>& change = [](GridJob&) {}) {
    GridJob job = given.job(results);
    change(job);
    return message_of([&] { solve(job, given.options); });
  };
  CHECK_THAT(refusal([](GridJob& job) { job.other_inputs[0].field = "lands"; }),
             Contains("there is no input 'lands'"));
  CHECK_THAT(refusal([](GridJob& job) { job.other_inputs[0].field = "f"; }), Contains("both"));
  CHECK_THAT(refusal([](GridJob& job) {
               job.other_inputs[1] = input_from("f", source_of(Array::filled({4, 5}, 0)));
             }),
             Contains("'f' is 4x5, but must be 4x4"));
  given.f.at(1, 2) = NAN;
  CHECK_THAT(refusal(), Contains("f is missing or infinite in 1 of"));
  given.u.at(0, 2) = INFINITY;
  CHECK_THAT(refusal(), Contains("u is infinite in 1 of"));
  given.options.tolerance = NAN;
  CHECK_THAT(refusal(), Contains("tolerance must be"));
  given.options.dx = 0;
  CHECK_THAT(refusal(), Contains("dx must be"));
  CHECK_THAT(message_of([] { parse_problem("gapfill"); }), Contains("'gap-fill'"));
}

}  // namespace chunkrun::test::algorithms_solve
