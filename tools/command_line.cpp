#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <chunkrun/core/text.hpp>

#include "commands.hpp"

namespace chunkrun::tool {
namespace {

// CLI11 would read "[a,b]" as a list and an empty value as none, and users' text must stay as
// typed.
template <class Target>
CLI::Option* add_text(CLI::App& app, const std::string& names, const std::string& type,
                      Target& target, const std::string& help) {
  return app
      .add_option_function<std::string>(
          names, [&target](const std::string& text) { target = text; }, help)
      ->type_name(type);
}

CLI::Option* add_texts(CLI::App& app, const std::string& names, const std::string& type,
                       std::vector<std::string>& target, const std::string& help) {
  const auto take_all = [&target](const CLI::results_t& texts) {
    target = texts;
    return true;
  };
  return app.add_option(names, take_all, help)
      ->type_name(type)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

std::vector<std::string> unclaimed_words(const CLI::App& app) {
  std::vector<std::string> words = app.remaining();
  const auto separator = std::find(words.begin(), words.end(), "--");
  const auto option = std::find_if(words.begin(), separator,
                                   [](const std::string& word) { return word.starts_with('-'); });
  if (option != separator) {
    std::vector<std::string> known;
    for (const CLI::Option* other : app.get_options()) known.push_back(other->get_name());
    throw UsageError(fmt::format("{} is not an option. See 'chunkrun {} --help'.{}", quote(*option),
                                 app.get_name(), suggestion(*option, known)));
  }
  if (separator != words.end()) words.erase(separator);
  return words;
}

void add_stencil_options(CLI::App& app, StencilArguments& stencil) {
  CLI::Option* name = add_text(
      app, "--stencil", "NAME|FILE", stencil.name,
      fmt::format("A built-in ({}) or a file", fmt::join(Stencil::built_in_names(), ", ")));
  add_text(app, "--expr", "TEXT", stencil.expression, "The stencil's text itself")->excludes(name);
  add_texts(app, "--set", "NAME=VALUE", stencil.settings, "Sets a param; repeatable");
  add_text(app, "--boundary", "SPEC", stencil.boundary_spec,
           "nearest (default), wrap, reflect, mirror, constant[:V] or fixed;\n"
           "or by axis or side: y=nearest,x=wrap or top=constant:100,left=fixed");
  add_text(app, "--until", "COND", stencil.until,
           "Stops when it holds, as in 'max_change(u) < 1e-6'");
  add_text(app, "--check-every", "N", stencil.check_every,
           "Steps between tests of --until (default 256)");
  add_text(app, "--precision", "TYPE", stencil.precision_name,
           "The compute type: float32 or float64");
  add_text(app, "--kernel", "NAME", stencil.kernel_name,
           "auto, general, fused-cpu, fused-gpu or fused-gpu-portable");
}

void add_device_choice(CLI::App& app, DeviceArguments& device) {
  add_text(app, "--devices", "LIST", device.devices,
           "auto (every GPU, else the CPU), gpu, cpu, all, or indices such as 0,1");
}

void add_memory_options(CLI::App& app, DeviceArguments& device, std::string_view default_budget) {
  add_device_choice(app, device);
  add_text(
      app, "--device-memory", "SIZE", device.memory,
      fmt::format("Each device's budget: 512K, 64MiB, 1.5G or 80%\n(default: {})", default_budget));
  add_text(app, "--host-memory", "SIZE", device.host_memory,
           "The host's budget (default: half of what the process may use)");
}

void add_schedule_options(CLI::App& app, DeviceArguments& device, StepArguments& steps,
                          std::string_view default_budget) {
  add_memory_options(app, device, default_budget);
  add_text(app, "--scratch", "DIR", device.scratch,
           "Where tiles spill (default: $TMPDIR, else /var/tmp)");
  add_text(app, "--tile", "RxC", device.tile, "Overrides the planner's tile shape");
  add_text(app, "--epoch", "N", steps.epoch, "Overrides the planner's steps a visit");
}

void add_report_flags(CLI::App& app, bool& json, bool& quiet) {
  app.add_flag("--json", json, "Prints the report on stdout as JSON");
  app.add_flag("--quiet", quiet, "Shows no progress");
}

void describe(CLI::App& app, RunCommand& run) {
  // Inputs are taken from what no option claims, since a positional list would split "[a,b]".
  app.allow_extras()->parse_complete_callback([&app, &run] { run.inputs = unclaimed_words(app); });
  add_texts(app, "-o,--output", "[NAME=]FILE[:/DATASET]", run.outputs,
            "A field to save; repeatable");
  add_text(app, "--steps", "N", run.steps.steps,
           "Steps to take (default 1, or 1000000 with --until; 0 copies)");
  add_stencil_options(app, run.stencil);
  add_schedule_options(app, run.device, run.steps,
                       "80% of a GPU, or a quarter of the host for a CPU");
  add_text(app, "--preview", "FILE.png", run.preview, "Saves a picture of the result");
  app.add_flag("--force", run.force, "Replaces outputs that exist");
  add_report_flags(app, run.json, run.quiet);
  app.footer(
      "Inputs:\n"
      "  [NAME=]FILE[:/DATASET] ...    The grids to start from. NAME is the stencil's field.\n\n"
      "Examples:\n"
      "  chunkrun run dem.h5:/elevation -o smooth.h5 --stencil heat --steps 1000\n"
      "  chunkrun run z=dem.nc -o slope.h5 --expr 'slope = hypot(z[0,1] - z, z[1,0] - z)'");
}

void describe(CLI::App& app, StatsCommand& stats) {
  app.allow_extras()->parse_complete_callback(
      [&app, &stats] { stats.inputs = unclaimed_words(app); });
  add_memory_options(app, stats.device, "256MiB");
  app.add_flag("--json", stats.json, "Prints the figures as JSON");
  app.footer("Example:\n  chunkrun stats dem.h5:/elevation");
}

void describe(CLI::App& app, DevicesCommand& devices) {
  app.add_flag("--json", devices.json, "Prints the list as JSON");
}

void describe(CLI::App& app, BenchCommand& bench) {
  add_text(app, "--size", "RxC", bench.size,
           "The grid (default: 32768 a side on a GPU, 8192 on a CPU)");
  add_text(app, "--steps", "N", bench.steps.steps,
           "Steps in each run (default: 2048 on a GPU, 256 on a CPU)");
  add_text(app, "--repeats", "N", bench.repeats,
           "Runs of each kind, of which the median counts (default 3)");
  add_stencil_options(app, bench.stencil);
  add_schedule_options(app, bench.device, bench.steps, "a quarter of the grids' size");
  add_report_flags(app, bench.json, bench.quiet);
  app.footer(
      "The stencil is mean5 by default. Example:\n  chunkrun bench --size 65536 --device-memory "
      "2GiB --steps 2048");
}

void describe(CLI::App& app, DemoCommand& demo) {
  add_text(app, "--size", "RxC", demo.size,
           "The grid (default: 16384 a side on a GPU, 4096 on a CPU)");
  add_text(app, "--steps", "N", demo.steps,
           "Steps to take (default: 8000 on a GPU, 1000 on a CPU)");
  add_device_choice(app, demo.device);
  add_text(app, "--preview", "FILE.png", demo.preview,
           "The picture (default: chunkrun-demo.png, which each demo replaces)");
  app.add_flag("--force", demo.force, "Replaces the --preview file if it exists");
  add_report_flags(app, demo.json, demo.quiet);
}

template <class Subcommand>
void add_subcommand(CLI::App& app, const char* name, const char* help, Command& chosen) {
  const auto subcommand = std::make_shared<Subcommand>();
  CLI::App* parser = app.add_subcommand(name, help);
  describe(*parser, *subcommand);
  parser->callback([subcommand, &chosen] { chosen = *subcommand; });
}

}  // namespace

Command parse_command_line(int argc, const char* const* argv) {
  CLI::App app("Runs stencil simulations on grids larger than a GPU's memory.", "chunkrun");
  app.set_version_flag("--version", "chunkrun " CHUNKRUN_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(32);
  Command chosen;
  add_subcommand<RunCommand>(app, "run", "Runs a stencil on HDF5 grids", chosen);
  add_subcommand<StatsCommand>(app, "stats",
                               "Prints a grid's count, range, mean, deviation and norm", chosen);
  add_subcommand<DemoCommand>(app, "demo", "Simulates a grid eight times its budget, and draws it",
                              chosen);
  add_subcommand<DevicesCommand>(app, "devices", "Lists the OpenCL devices", chosen);
  add_subcommand<BenchCommand>(app, "bench", "Measures a stencil against the device's ceilings",
                               chosen);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> used = app.get_subcommands();
    throw UsageError(fmt::format("{}. See 'chunkrun {}--help'.", printable(error.what()),
                                 used.empty() ? "" : used.front()->get_name() + " "));
  }
  if (!chosen)
    throw UsageError(
        "give a subcommand: run, stats, demo, devices or bench. See 'chunkrun --help'.");
  return chosen;
}

}  // namespace chunkrun::tool
