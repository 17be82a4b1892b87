#include "multigrid/iteration.hpp"

#include <cfloat>
#include <cmath>

#include "multigrid/hierarchy.hpp"

namespace chunkrun::algorithms {
namespace {

// Conjugate gradients in Chronopoulos and Gear's order, which takes two passes over the finest
// level for each iteration. Each residual is the true one of the float64 values. It is multiplied
// by `scale_`, and so are z and p, which keeps them in float32's range.
class Gradients {
 public:
  struct Norms {
    double residual;
    double values;
  };

  Gradients(const QuadMaps& maps, const System& system)
      : maps_(maps),
        system_(system),
        hierarchy_(maps, system.quads, system.codes),
        r_(maps.create(system.quads.shape, vector_layout)),
        z_(maps.create(system.quads.shape, vector_layout)),
        p_(maps.create(system.quads.shape, kept_layout())),
        restricted_(maps.create(system.quads.shape, {})) {}

  Norms start() { return advance(0, 0); }

  /// The square of the error's energy norm before the last step, as the cycle estimates it.
  double energy() const { return rho_; }

  Norms step(double residual) {
    const auto [zr, zaz] = precondition();
    const double rho = zr / (scale_ * scale_);
    double beta = rho_ > 0 ? rho / rho_ : 0;
    double curvature = zaz - (rho_ > 0 ? beta * zr / alpha_ : 0);
    // Only rounding can do this, and a step along z alone is then still a descent.
    if (!(curvature > 0)) {
      beta = 0;
      curvature = zaz;
    }
    alpha_ = curvature > 0 ? zr / curvature : 0;
    rho_ = alpha_ > 0 ? rho : 0;
    const double own = std::exchange(scale_, unit_for(residual));
    return advance(beta * own / std::exchange(p_scale_, own), alpha_ / own);
  }

 private:
  static std::array<double, 2> finite_totals(const Pending<std::vector<std::uint64_t>>& words) {
    const std::array<double, 2> totals = totals_of(words.get());
    if (std::isnan(totals[0] + totals[1])) throw DeviceError("a sum of the solver overflowed.");
    return totals;
  }

  // p = z + beta p, and then values += alpha p.
  Norms advance(double beta, double alpha) {
    QuadMap map{.quads = system_.quads,
                .margin = 3,
                .reads = {{hierarchy_.finest(), finest_layout},
                          {system_.values, kept_layout(), true},
                          {z_, vector_layout, true},
                          {p_, kept_layout(), true}},
                .writes = {{system_.values, kept_layout()},
                           {p_, kept_layout()},
                           {r_, vector_layout},
                           {restricted_}},
                .work = {4, 2},
                .adds_up = true};
    if (system_.rhs) map.reads.push_back({*system_.rhs, kept_layout(system_.terms)});
    map.launch = [beta = static_cast<float>(beta), alpha, scale = scale_,
                  factor = system_.rhs_factor,
                  terms = static_cast<cl_int>(system_.terms)](const QuadTile& tile) {
      const Planes& fine = tile.reads[0];
      const Planes& e = tile.work[0];
      tile.run("advance", kept_margin, fine, tile.reads[1], tile.reads[2], tile.reads[3],
               tile.reads.back(), e, tile.work[1], tile.writes[0], tile.writes[1], tile.writes[2],
               tile.box.shape(), beta, alpha, scale, factor, terms);
      tile.add_up(tile.work[1]);
      tile.run("smooth_finest", 1, fine, e, e, cl_int{1});
      tile.run("restrict_finest", 0, fine, e, tile.writes[3]);
    };
    const auto [of_residual, of_values] = finite_totals(maps_.queue(std::move(map)));
    return {std::sqrt(of_residual) / scale_, std::sqrt(of_values)};
  }

  // Ends the cycle that advance() began. Gives the products of z with r and with Az.
  std::array<double, 2> precondition() {
    const Grid correction = hierarchy_.cycle(restricted_);
    const auto launch = [](const QuadTile& tile) {
      const Planes& fine = tile.reads[0];
      const Planes& r = tile.reads[1];
      const Planes& e = tile.work[0];
      tile.run("correct_finest", 2, fine, r, tile.reads[2], e);
      tile.run("smooth_finest", 2, fine, r, e, cl_int{1});
      tile.run("smooth_finest", 1, fine, r, e, cl_int{0});
      tile.run("deliver_finest", 0, fine, r, e, tile.writes[0], tile.work[1]);
      tile.add_up(tile.work[1]);
    };
    return finite_totals(maps_.queue({.quads = system_.quads,
                                      .margin = 3,
                                      .reads = {{hierarchy_.finest(), finest_layout},
                                                {r_, vector_layout, true},
                                                {correction, {}, true}},
                                      .writes = {{z_, vector_layout}},
                                      .work = {4, 2},
                                      .adds_up = true,
                                      .launch = launch}));
  }

  const QuadMaps& maps_;
  const System& system_;
  Hierarchy hierarchy_;
  Grid r_;
  Grid z_;
  Grid p_;
  Grid restricted_;
  double scale_ = 1;
  double p_scale_ = 1;
  // Of the last step, without any scale. `rho_` is 0 if the next should not build on it.
  double rho_ = 0;
  double alpha_ = 0;
};

}  // namespace

Convergence iterate(const QuadMaps& maps, const System& system, const SolveOptions& options,
                    const std::function<void(double)>& on_iteration) {
  // Rounding the values leaves a residual of about a quarter of this, times their norm.
  constexpr double rounding = 8 * DBL_EPSILON;
  Gradients gradients(maps, system);
  const double first = gradients.start().residual;
  if (first <= rounding) return {};
  Convergence state{.residual = 1};
  for (double last = first; state.residual > options.tolerance && !state.is_at_rounding &&
                            state.iterations < options.most_iterations;) {
    const double energy = gradients.energy();
    const Gradients::Norms norms = gradients.step(last);
    ++state.iterations;
    state.residual = norms.residual / first;
    // A smooth error can hide under that residual, and goes on falling for some iterations.
    state.is_at_rounding = std::max(norms.residual, last) <= rounding * norms.values &&
                           gradients.energy() >= energy / 2;
    last = norms.residual;
    on_iteration(state.residual);
  }
  return state;
}

}  // namespace chunkrun::algorithms
