#include <clblast.h>
#include <fmt/format.h>

#include <bit>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/geometry.hpp>
#include <chunkrun/kernels/reductions.hpp>
#include <cmath>
#include <functional>
#include <kernel_templates.hpp>

#include "reductions/blas_guards.hpp"
#include "reductions/host_reductions.hpp"
#include "reductions/totals.hpp"

namespace chunkrun {
namespace {

std::size_t summary_words(ElementType type, bool with_moments) {
  return first_of_sum + (with_moments ? totals::sum_words(type) + totals::square_words(type) : 0);
}

totals::Words sum_in(totals::Words words, ElementType type) {
  return words.subspan(first_of_sum, totals::sum_words(type));
}

TileKernel summarize_kernel(Context& context, ElementType type, bool with_moments,
                            bool guards_norm) {
  require_support(context.device(), {type, true});
  const bool is_cpu = context.device().kind == DeviceKind::cpu;
  const std::string source = fmt::format(
      "{}#define WORDS_SPACE local\n#define REAL_BYTES {}\n#define MOMENTS {:d}\n"
      "#define GUARDS_NORM {:d}\n#define RUN {}\n#define LONG_ATOMICS {:d}\n{}{}",
      type == ElementType::float64
          ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\ntypedef double real;\n"
          : "typedef float real;\n",
      size_of(type), with_moments, guards_norm, is_cpu ? 16384 : 1,
      context.device().has_int64_atomics, embedded_text(kernel_templates, "totals"),
      embedded_text(kernel_templates, "summarize"));
  const auto kernel = std::make_shared<cl::Kernel>(context.make_kernel(source, "", "summarize"));
  // Each work-item ends with atomics, so it takes many cells first.
  const std::int64_t group_size = is_cpu ? 1 : 32;
  const std::int64_t cells_in_group = is_cpu ? 16384 : 32 * group_size;
  return [=](cl_command_queue queue, const TileLaunch& launch) {
    cl::Arguments(kernel->get())
        .add(launch.tiles[0].buffer)
        .add(launch.tiles[0].offset)
        .add(launch.cells)
        .add(launch.result);
    cl::launch(queue, kernel->get(), {ceil_div(launch.cells, cells_in_group), 1}, {group_size, 1});
  };
}

class SummaryReduction final : public ReductionTo<Summary> {
 public:
  SummaryReduction(ElementType type, bool with_moments)
      : type_(type), with_moments_(with_moments), words_(summary_words(type, with_moments)) {}

  std::int64_t word_count() const override { return std::ssize(words_); }
  TileKernel compile(Context& context) const override {
    return summarize_kernel(context, type_, with_moments_, false);
  }

  ElementType type() const override { return type_; }
  void reduce_on_host(std::span<const HostCells> grids, std::int64_t count,
                      std::span<std::uint64_t> words) const override {
    summarize_on_host(grids.front(), type_, count, words);
  }

  void add(totals::Words words) override {
    for (const SummaryWord word : {present, nonzero}) words_[word] += words[word];
    for (const SummaryWord word : {least, greatest})
      words_[word] = std::max(words_[word], words[word]);
    if (!with_moments_) return;
    const std::size_t squares = totals::square_words(type_);
    totals::add_sum(sum_in(words, type_),
                    std::span(words_).subspan(first_of_sum, totals::sum_words(type_)));
    totals::add_digits(words.last(squares), std::span(words_).last(squares));
  }

  Summary result() const override {
    Summary summary{.count = static_cast<std::int64_t>(words_[present]),
                    .nonzero = static_cast<std::int64_t>(words_[nonzero]),
                    .min = totals::value_of_key(words_[least], type_, false),
                    .max = totals::value_of_key(words_[greatest], type_, true)};
    if (!with_moments_) return summary;
    const totals::Words sum = sum_in(words_, type_);
    const totals::Words squares = std::span(words_).last(totals::square_words(type_));
    summary.sum = totals::sum_of(sum, type_);
    summary.mean = totals::mean_of(sum, type_);
    summary.standard_deviation = totals::standard_deviation_of(sum, squares, type_);
    summary.norm = static_cast<double>(totals::norm_of(sum, squares, type_));
    return summary;
  }

 private:
  ElementType type_;
  bool with_moments_;
  std::vector<std::uint64_t> words_;
};

void check_blas(clblast::StatusCode status) {
  cl::check(static_cast<cl_int>(status), "run a CLBlast routine");
}

std::size_t index(std::int64_t count) {
  return static_cast<std::size_t>(count);
}

template <class Real>
void enqueue_reduction(BlasReduction routine, cl_command_queue queue, const TileLaunch& launch) {
  const TileView& x = launch.tiles.front();
  const TileView& y = launch.tiles.back();
  const std::size_t n = index(launch.cells);
  if (routine == BlasReduction::dot) {
    check_blas(clblast::Dot<Real>(n, launch.result, 0, x.buffer, index(x.offset), 1, y.buffer,
                                  index(y.offset), 1, &queue));
  } else {
    const auto reduce = routine == BlasReduction::nrm2 ? clblast::Nrm2<Real> : clblast::Asum<Real>;
    check_blas(reduce(n, launch.result, 0, x.buffer, index(x.offset), 1, &queue, nullptr));
  }
}

class Blas final : public ReductionTo<double> {
 public:
  Blas(BlasReduction routine, ElementType type) : routine_(routine), type_(type) {}

  // The last word is the host's result, and the others are a device's.
  std::int64_t word_count() const override {
    return 1 + (is_norm() ? static_cast<std::int64_t>(summary_words(type_, true)) : 1);
  }

  ElementType type() const override { return type_; }
  void reduce_on_host(std::span<const HostCells> grids, std::int64_t count,
                      std::span<std::uint64_t> words) const override {
    words.back() = std::bit_cast<std::uint64_t>(blas_on_host(routine_, grids, type_, count));
  }

  TileKernel compile(Context& context) const override {
    require_support(context.device(), {type_});
    // CLBlast does not scale, so cells of 1e20 would give inf and cells of 1e-25 would give 0.
    const TileKernel guard = is_norm() ? summarize_kernel(context, type_, true, true) : nullptr;
    const auto enqueue =
        type_ == ElementType::float32 ? enqueue_reduction<float> : enqueue_reduction<double>;
    const TileKernel reduce = guard_blas(context.device(), std::bind_front(enqueue, routine_));
    return [guard, reduce](cl_command_queue queue, const TileLaunch& launch) {
      reduce(queue, launch);
      if (guard) guard(queue, launch);
    };
  }

  void add(totals::Words words) override {
    double value = 0;
    convert_cells(&words[blas_result], type_, 1, &value);
    value += std::bit_cast<double>(words.back());
    words = words.first(words.size() - 1);
    if (!is_norm()) {
      total_ += value;
      return;
    }
    if (words[present] > 0 && !std::isnan(value)) {
      value = static_cast<double>(
          totals::norm_of(sum_in(words, type_), words.last(totals::square_words(type_)), type_));
    }
    total_ = std::isnan(total_ + value) ? total_ + value : std::hypot(total_, value);
  }

  double result() const override { return total_; }

 private:
  bool is_norm() const { return routine_ == BlasReduction::nrm2; }

  BlasReduction routine_;
  ElementType type_;
  double total_ = 0;
};

// `enqueue` is called with alpha in the grid's type.
template <class Enqueue>
TileUpdate blas_update(double alpha, Enqueue enqueue) {
  return CellUpdate{[=](Context& context, ElementType type) {
    require_support(context.device(), {type});
    return guard_blas(context.device(), [=](cl_command_queue queue, const TileLaunch& launch) {
      check_blas(type == ElementType::float32 ? enqueue(static_cast<float>(alpha), queue, launch)
                                              : enqueue(alpha, queue, launch));
    });
  }};
}

}  // namespace

std::shared_ptr<ReductionTo<Summary>> summary_reduction(ElementType type, bool with_moments) {
  return std::make_shared<SummaryReduction>(compute_type_for(type), with_moments);
}

std::shared_ptr<ReductionTo<double>> blas_reduction(BlasReduction routine, ElementType type) {
  return std::make_shared<Blas>(routine, compute_type_for(type));
}

TileUpdate axpy_update(double alpha) {
  return blas_update(alpha, [](auto factor, cl_command_queue queue, const TileLaunch& launch) {
    const TileView& y = launch.tiles.front();
    const TileView& x = launch.tiles.back();
    return clblast::Axpy(index(launch.cells), factor, x.buffer, index(x.offset), 1, y.buffer,
                         index(y.offset), 1, &queue);
  });
}

TileUpdate scal_update(double alpha) {
  return blas_update(alpha, [](auto factor, cl_command_queue queue, const TileLaunch& launch) {
    const TileView& x = launch.tiles.front();
    return clblast::Scal(index(launch.cells), factor, x.buffer, index(x.offset), 1, &queue);
  });
}

}  // namespace chunkrun
