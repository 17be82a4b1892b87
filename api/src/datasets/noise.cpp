#include <chunkrun/api/noise.hpp>
#include <chunkrun/core/computed_source.hpp>
#include <chunkrun/core/tiling.hpp>
#include <chunkrun/io/volumes.hpp>
#include <cmath>
#include <numbers>
#include <span>
#include <vector>

namespace chunkrun {
namespace {

// Scrambles the bits of `value`, one to one.
constexpr std::uint64_t scrambled(std::uint64_t value) {
  value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9;
  return value ^ (value >> 32);
}

// A number from 0 up to 1 that depends only on the arguments, so tiles can be made in any order.
constexpr double noise(std::int64_t seed, std::int64_t index) {
  const std::uint64_t bits = scrambled(static_cast<std::uint64_t>(index) +
                                       scrambled(static_cast<std::uint64_t>(seed) + 1));
  return static_cast<double>(static_cast<std::int64_t>(bits >> 11)) * 0x1p-53;
}

// An independent seed for each use of the user's one.
std::int64_t derived(std::int64_t seed, std::int64_t use) {
  return static_cast<std::int64_t>(
      scrambled(scrambled(static_cast<std::uint64_t>(seed) + 1) + static_cast<std::uint64_t>(use)));
}

double eased(double t) {
  return t * t * t * (t * (t * 6 - 15) + 10);
}

// One scale of a fractal: random slopes at the points of a lattice, blended between them.
struct Octave {
  std::int64_t seed = 0;
  double amplitude = 0;
  /// Lattice steps to a cell.
  double frequency = 0;
  /// The lattice's columns before it repeats.
  std::int64_t period = std::numeric_limits<std::int64_t>::max();

  // Along a row, the lattice points of a column together give a straight line.
  struct Line {
    double height;
    double slope;
  };

  // The two lattice points of a column in the layer with that seed. The row is `beyond` past it.
  Line line_in_layer(std::int64_t layer_seed, double y, std::int64_t column, double size,
                     double beyond) const {
    const auto above = static_cast<std::int64_t>(y);
    const double down = y - static_cast<double>(above);
    const std::int64_t place = column % period;
    Line line{0, 0};
    for (const std::int64_t side : {0, 1}) {
      const std::int64_t point = derived(layer_seed, above + side);
      const double weight = size * (side == 0 ? 1 - eased(down) : eased(down));
      line.slope += weight * (2 * noise(point, 2 * place) - 1);
      line.height +=
          weight * (2 * noise(point, 2 * place + 1) - 1) * (down - static_cast<double>(side));
      if (beyond != 0) line.height += weight * (2 * noise(point, -1 - place) - 1) * beyond;
    }
    return line;
  }

  // A volume's lattice has layers, and a row blends the two that it lies between.
  void add(std::optional<std::int64_t> plane, std::int64_t row, std::int64_t first_col,
           std::span<double> values) const {
    // Lattices are shifted, or their flat points would line up.
    const double y = static_cast<double>(row) * frequency + noise(seed, -1);
    const double shift = noise(seed, -2);
    const double z = static_cast<double>(plane.value_or(0)) * frequency + noise(seed, -3);
    const auto layer = static_cast<std::int64_t>(z);
    const double beyond = z - static_cast<double>(layer);
    const auto line_at = [&](std::int64_t column) {
      if (!plane) return line_in_layer(seed, y, column, amplitude, 0);
      const Line front =
          line_in_layer(derived(seed, layer), y, column, amplitude * (1 - eased(beyond)), beyond);
      const Line back =
          line_in_layer(derived(seed, layer + 1), y, column, amplitude * eased(beyond), beyond - 1);
      return Line{front.height + back.height, front.slope + back.slope};
    };
    std::int64_t column = -2;
    Line left{};
    Line right{};
    for (std::int64_t col = first_col; double& value : values) {
      const double x = static_cast<double>(col++) * frequency + shift;
      if (const auto now = static_cast<std::int64_t>(x); now != column) {
        left = now == column + 1 ? right : line_at(now);
        right = line_at(now + 1);
        column = now;
      }
      const double across = x - static_cast<double>(column);
      const double from = left.height + left.slope * across;
      value += from + eased(across) * (right.height + right.slope * (across - 1) - from);
    }
  }
};

std::vector<Octave> octaves_for(Shape shape, const NoiseOptions& options) {
  constexpr double finest_wavelength = 4;
  constexpr double gain = 0.45;
  constexpr double refinement = 1.97;
  const auto cols = static_cast<double>(shape.cols);
  std::vector<Octave> octaves;
  auto wavelength = static_cast<double>(options.wavelength);
  // The sum then uses most of the range from -1 to 1.
  double amplitude = 1.8;
  do {
    Octave octave{derived(options.seed, std::ssize(octaves)), amplitude, 1 / wavelength};
    if (options.wraps) {
      octave.period = std::max<std::int64_t>(1, std::llround(cols / wavelength));
      octave.frequency = static_cast<double>(octave.period) / cols;
    }
    octaves.push_back(octave);
    wavelength /= refinement;
    amplitude *= gain;
  } while (wavelength >= finest_wavelength);
  return octaves;
}

class NoiseRows {
 public:
  NoiseRows(const GridSize& size, ElementType type, const NoiseOptions& options)
      : size_(size),
        below_one_(type == ElementType::float32 ? std::nextafter(1.0F, 0.0F)
                                                : std::nextafter(1.0, 0.0)),
        options_(options),
        octaves_(octaves_for(size.shape, options)) {}

  // A volume's planes lie one below another.
  void operator()(std::int64_t row, std::int64_t first_col, std::span<double> values) const {
    std::int64_t index = row * size_.shape.cols + first_col;
    if (options_.kind == NoiseKind::uniform) {
      for (double& value : values) value = std::min(noise(options_.seed, index++), below_one_);
    } else if (options_.kind == NoiseKind::normal) {
      const std::int64_t angle_seed = derived(options_.seed, 0);
      for (double& value : values) {
        value = std::sqrt(-2 * std::log(1 - noise(options_.seed, index))) *
                std::cos(2 * std::numbers::pi * noise(angle_seed, index));
        ++index;
      }
    } else {
      std::fill(values.begin(), values.end(), 0);
      const auto plane = size_.planes ? std::optional(row / size_.shape.rows) : std::nullopt;
      for (const Octave& octave : octaves_)
        octave.add(plane, row % size_.shape.rows, first_col, values);
      // This bounds the sum without flattening its peaks.
      for (double& value : values) value /= std::sqrt(1 + value * value);
    }
  }

 private:
  GridSize size_;
  double below_one_;
  NoiseOptions options_;
  std::vector<Octave> octaves_;
};

}  // namespace

std::shared_ptr<TileSource> noise_source(Shape shape, ElementType type,
                                         const NoiseOptions& options) {
  return computed_source(shape, type, NoiseRows({shape}, type, options));
}

std::shared_ptr<TileSource> sized_noise_source(const GridSize& size, ElementType type,
                                               const NoiseOptions& options) {
  if (!size.planes) return noise_source(size.shape, type, options);
  check_grid(size.lines(), size.depth());
  const Shape stack{*size.planes * size.shape.rows, size.shape.cols};
  return volume_of(computed_source(stack, type, NoiseRows(size, type, options)), *size.planes);
}

}  // namespace chunkrun
