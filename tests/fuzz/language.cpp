#include <chunkrun/kernels/stencil.hpp>
#include <chunkrun/kernels/stencil_setup.hpp>

#include "codegen/update_source.hpp"
#include "fuzz_target.hpp"
#include "language/program.hpp"
#include "lowering/make_rule.hpp"

namespace chunkrun::test {

namespace {

void check_source(const Rule& rule) {
  const std::string source = update_source(rule, !rule.totals.empty());
  require(source.size() < 1'000 * (rule.tree.size() + 1'000), "the kernel follows the tree's size");
}

}  // namespace

// The input is a stencil, a stop condition and a series, with @ between them.
void fuzz(std::string_view input) {
  const std::vector<std::string_view> parts = split(input, '@');
  allowing_refusal([&] {
    Stencil stencil{std::string(input.substr(0, input.find('@')))};
    if (parts.size() > 1 && !parts[1].empty()) stencil.stop_when(std::string(parts[1]));
    if (parts.size() > 2) {
      const Series series = stencil.series(std::string(parts[2]));
      for (const std::int64_t step : {std::int64_t{0}, std::int64_t{1} << 39}) series(step);
    }
    if (input.size() % 3 == 0 && stencil.needs_cell_size("cell_dx"))
      stencil.vary_cell_size("cell_dx");
    std::vector<std::string> inputs;
    for (const Stencil::Field& field : stencil.fields()) {
      if (field.read && !field.has_init) inputs.push_back(field.name);
    }
    allowing_refusal([&] { stencil.check({}); });
    stencil.check(inputs);
    check_requirements(stencil, [](const std::string& /*field*/) {
      return FieldRange{0.125, 0.25};
    });

    StencilOptions options{.type =
                               input.size() % 2 == 0 ? ElementType::float32 : ElementType::float64};
    if (stencil.is_volume()) options.depth = 1 + std::ssize(input) % 40;
    for (const std::string& name : stencil.record_names()) options.records.push_back({name});
    inits_of(stencil, inputs, options);
    stencil.step_operator(options);
    const Rule rule =
        rule_of_step(Syntax::shared(stencil), Syntax::param_values(stencil), options, 1);
    check_source(rule);
    for (const auto* passes : {&rule.passes, &rule.tally_passes})
      for_each_pass(*passes,
                    [](const Pass& pass, std::int64_t /*times*/) { check_source(*pass.part); });
  });
}

}  // namespace chunkrun::test
