#include "arguments/stencil_arguments.hpp"

namespace chunkrun::tool {

void StencilArguments::describe(Usage& usage) {
  const std::vector<std::string> built_ins = Stencil::built_in_names();
  usage
      .text("--stencil", "NAME|FILE", name,
            "A built-in, as `chunkrun stencils` lists them, or a file")
      .offers = built_ins;
  usage.text("--expr", "TEXT", expression, "The stencil's text itself");
  usage.texts("--set", "NAME=VALUE", settings, "Sets a param; repeatable");
  describe_tables(usage, tables);
  usage.text("--seed", "N", seed, "Chooses the numbers of random() and normal() (default 0)");
  usage
      .texts("--boundary", "[FIELD/]SPEC", boundary_specs,
             "nearest (default), wrap, reflect, mirror, odd, constant[:V] or fixed;\n"
             "or by axis or side: y=nearest,x=wrap or top=constant:100,left=fixed;\n"
             "a volume has z, front and back too; repeatable, for one field at a time")
      .offers = {"nearest", "wrap", "reflect", "mirror", "odd", "constant", "fixed"};
  usage.text("--until", "COND", until, "Stops when it holds, as in 'max_change(u) < 1e-6'");
  usage.text("--check-every", "N", check_every, "Steps between tests of --until (default 256)");
  usage.texts("--record", "NAME=EXPR", records,
              "Adds a record of totals, as in 'mass=grid_sum(u)'; repeatable");
  usage.text("--record-every", "N", record_every, "Steps between a record's values (default 1)");
  usage.text("--precision", "TYPE", precision_name, "The compute type: float32 or float64").offers =
      precision_choices().names();
  usage
      .text("--kernel", "NAME", kernel_name,
            "auto, general, fused-cpu, fused-gpu or fused-gpu-portable")
      .offers = choice_names<KernelChoice>();
  usage.flag("--fast-math", fast_math,
             "Allows contraction and flushes denormals; results may vary with the schedule");
}

std::optional<Stencil> StencilArguments::stencil(bool is_for_volume) const {
  if (name && expression) throw UsageError("--expr excludes --stencil. Give one of them.");
  std::optional<Stencil> stencil;
  if (name) stencil = Stencil::load(*name);
  if (expression) stencil = Stencil(*expression, "--expr");
  if (stencil && is_for_volume) stencil->make_volume();
  for (const std::string& setting : settings) {
    if (!stencil) throw UsageError("--set needs --stencil or --expr.");
    apply_setting(setting, *stencil);
  }
  for (const std::string& record : records) {
    if (!stencil) throw UsageError("--record needs --stencil or --expr.");
    for_option("--record", [&] { stencil->add_record(record); });
  }
  if (!stencil && (record_every || seed || !tables.empty()))
    throw UsageError("--record-every, --seed and --table need --stencil or --expr.");
  if (until) {
    if (!stencil) throw UsageError("--until needs --stencil or --expr.");
    for_option("--until", [&] { stencil->stop_when(*until); });
  }
  if (check_every) {
    if (!stencil || !stencil->has_stop_test())
      throw UsageError("--check-every needs --until, or a stencil with an `until` of its own.");
    stencil->check_every(parse_count("--check-every", *check_every, 1, max_steps));
  }
  return stencil;
}

Boundaries StencilArguments::boundary() const {
  Boundaries boundaries;
  for (const std::string& spec : boundary_specs)
    for_option("--boundary", [&] { boundaries.add(spec); });
  return boundaries;
}

std::optional<ElementType> StencilArguments::precision() const {
  if (!precision_name) return std::nullopt;
  return precision_choices().choose("--precision", *precision_name);
}

KernelChoice StencilArguments::kernel() const {
  return choose<KernelChoice>("--kernel", kernel_name);
}

std::int64_t StencilArguments::record_interval() const {
  return parse_count("--record-every", record_every.value_or("1"), 1, max_steps);
}

void StepArguments::describe(Usage& usage, std::string steps_help) {
  usage.text("--steps", "N", steps, std::move(steps_help));
  usage.text("--epoch", "N", epoch, "Overrides the planner's steps a visit");
}

RunOptions StepArguments::run_options(std::int64_t default_steps) const {
  RunOptions options{.steps = steps ? parse_count("--steps", *steps, 0, max_steps) : default_steps};
  if (epoch) options.epoch = parse_count("--epoch", *epoch, 1, max_steps);
  return options;
}

}  // namespace chunkrun::tool
