#include <fmt/format.h>

#include <chunkrun/api/asked_for.hpp>
#include <chunkrun/core/host.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "arguments/options.hpp"
#include "commands/commands.hpp"
#include "commands/coordinates.hpp"
#include "commands/formula.hpp"
#include "process/compile_notice.hpp"
#include "reporting/clock.hpp"
#include "reporting/progress.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

Choices<NoiseKind> noise_kinds() {
  return {{{"uniform", NoiseKind::uniform},
           {"normal", NoiseKind::normal},
           {"fractal", NoiseKind::fractal}}};
}

Fields fields_of(ChunkManager& manager, const Formula& formula, const GridSize& size,
                 ElementType type, const std::optional<NoiseOptions>& noise) {
  Fields fields;
  if (noise)
    fields.emplace(Formula::noise_field, manager.attach(sized_noise_source(size, type, *noise)));
  for (const Stencil::Field& field : formula.stencil().fields()) {
    if (!fields.contains(field.name)) fields.emplace(field.name, manager.create_sized(size, type));
  }
  return fields;
}

// A run takes its coordinates from any grid that has them. This one's cells are never read.
void add_place(ChunkManager& manager, Shape shape, const Metadata& metadata, Fields& fields) {
  const auto unread = noise_source(shape, ElementType::float32, {});
  fields.emplace("(place)", attach(manager, input_from("place", unread, metadata)));
}

using Sinks = std::vector<std::pair<std::string, std::shared_ptr<TileSink>>>;

// One cell is computed, and the grid is filled with it.
void write_constants(ChunkManager& manager, const Formula& formula, const GridSize& size,
                     ElementType type, const Sinks& sinks, const std::stop_token& stop) {
  const Fields fields =
      fields_of(manager, formula, {{1, 1}, size.planes ? std::optional(1) : std::nullopt}, type,
                std::nullopt);
  simulate(manager, formula.stencil(), fields, {.stop = stop}, {.type = type}).get();
  for (const auto& [field, sink] : sinks) {
    const auto value_as = [&grid = fields.at(field)](auto cell) -> double {
      grid.read(Box::of({1, 1}), &cell).get();
      return cell;
    };
    const Grid grid = manager.create_sized(size, type);
    grid.fill(type == ElementType::float32 ? value_as(0.0F) : value_as(0.0)).get();
    grid.write_to(sink, stop).get();
  }
}

struct GenerateCommand {
  std::vector<std::string> outputs;
  std::optional<std::string> shape_text;
  std::optional<std::string> expression;
  std::vector<std::string> settings;
  std::vector<std::string> tables;
  std::optional<std::string> noise_name;
  std::optional<std::string> seed;
  std::optional<std::string> wavelength;
  std::optional<std::string> cell_size;
  bool is_global = false;
  std::optional<std::string> units;
  StorageArguments storage;
  std::optional<std::string> precision;
  DeviceArguments device;
  bool force = false;
  bool json = false;
  bool quiet = false;
  std::string command_line;

  void describe(Usage& usage);
  std::optional<NoiseOptions> noise_options(const GridSize& size) const;
  Metadata metadata(const GridSize& size) const;
  Sinks open_outputs(GridWriter& writer, const std::vector<DatasetSpec>& specs,
                     const StoredAs& common) const;
  ManagerOptions manager_options(ElementType type) const;
  ElementType compute_type() const;
  Formula formula(const DatasetSpec& first_output, bool is_volume) const;
  void report(const std::vector<OutputReport>& saved, const GridSize& size, ElementType stored,
              double seconds) const;
  int operator()(const StopSignals& signals) const;
};

void GenerateCommand::describe(Usage& usage) {
  usage.texts("-o,--output", "[NAME=]FILE[:/DATASET]", outputs, "A field to save; repeatable");
  usage.text("--shape,--size", "[Px]RxC", shape_text,
             "Planes, rows and columns, or one number for a square");
  usage.text("--expr", "TEXT", expression,
             "An expression in row, col, rows, cols and noise, or statements");
  usage.texts("--set", "NAME=VALUE", settings, "Sets a param; repeatable");
  describe_tables(usage, tables);
  usage
      .text("--noise", "KIND", noise_name,
            "uniform (0 to 1), normal, or fractal (like terrain, -1 to 1)")
      .offers = noise_kinds().names();
  usage.text("--seed", "N", seed, "Chooses the noise, random() and normal() (default 0)");
  usage.text("--wavelength", "CELLS", wavelength,
             "Between a fractal's largest hills (default: a third of the grid)");
  usage.text("--cell-size", "METRES", cell_size,
             "Adds projected coordinates y and x, with north at row 0");
  usage.flag("--global", is_global, "Adds coordinates lat and lon that cover the globe");
  usage.text("--units", "TEXT", units, "The values' units");
  storage.describe(usage, "the compute type");
  usage
      .text("--precision", "TYPE", precision,
            "The compute type (default: float32, unless --dtype needs float64)")
      .offers = precision_choices().names();
  device.describe(usage, "256MiB");
  usage.flag("--force", force, "Replaces outputs that exist");
  describe_report_flags(usage, json, quiet);
  usage.command_line = &command_line;
  usage.examples = {"chunkrun generate -o zeros.h5 --shape 32768x32768 --expr 0",
                    "chunkrun generate -o z=dem.nc --shape 900x1200 --noise fractal --seed 7 \\\n"
                    "      --expr '500 + 300*noise' --cell-size 30 --units m",
                    "chunkrun generate -o a=ab.h5 -o b=ab.h5 --shape 512 \\\n"
                    "      --expr 'a = sin(col/9); b = row < rows/2'"};
}

std::optional<NoiseOptions> GenerateCommand::noise_options(const GridSize& size) const {
  if (wavelength && noise_name != "fractal")
    throw UsageError("--wavelength needs --noise fractal.");
  if (!noise_name) return std::nullopt;
  return NoiseOptions{
      .kind = noise_kinds().choose("--noise", *noise_name),
      .seed = static_cast<std::int64_t>(parse_seed(seed)),
      .wavelength = wavelength ? parse_count("--wavelength", *wavelength, 2, max_grid_side)
                               : std::max<std::int64_t>(2, std::ranges::max(size.sides()) / 3),
      .wraps = is_global};
}

Metadata GenerateCommand::metadata(const GridSize& size) const {
  const Shape shape = size.shape;
  Metadata described;
  std::optional<double> metres;
  if (cell_size && is_global) throw UsageError("--cell-size excludes --global. Give one of them.");
  if (is_global) described = global_coordinates(shape);
  if (cell_size) {
    metres = parse_real(trimmed(*cell_size));
    if (!metres || !std::isnormal(*metres) || *metres < 0)
      throw UsageError(
          fmt::format("--cell-size: {} is not a number of metres above 0.", quote(*cell_size)));
    described = projected_coordinates(shape, *metres);
  }
  if (size.planes && !described.dimensions.empty()) add_planes(described, *size.planes, metres);
  if (units) described.attributes.push_back({"units", *units});
  return described;
}

Sinks GenerateCommand::open_outputs(GridWriter& writer, const std::vector<DatasetSpec>& specs,
                                    const StoredAs& common) const {
  const PerOutput<ElementType> types = storage.types();
  const PerOutput<long double> nodata = storage.nodata();
  const auto require_output = [&](const std::string& name) {
    if (std::ranges::count(specs, name, &DatasetSpec::field) == 0)
      throw UsageError(
          fmt::format("--dtype or --nodata names {}, which is not an output.", quote(name)));
  };
  for (const auto& entry : types.by_name) require_output(entry.first);
  for (const auto& entry : nodata.by_name) require_output(entry.first);
  Sinks sinks;
  for (const DatasetSpec& spec : specs) {
    const StoredAs stored{asked_for(spec.field, types.by_name, types.common).value_or(*common.type),
                          asked_for(spec.field, nodata.by_name, nodata.common), common.metadata,
                          common.planes};
    sinks.emplace_back(spec.field, writer.sink_for(spec, stored));
  }
  return sinks;
}

// Each tile is used once, so larger budgets would only take memory.
ManagerOptions GenerateCommand::manager_options(ElementType type) const {
  constexpr std::int64_t ample = 256 * mebibyte;
  ManagerOptions options = device.manager_options([=] { return DeviceNeeds{type}; });
  options.host_memory = std::min(options.host_memory.value_or(default_host_budget()), ample);
  if (!options.device_memory)
    options.device_memory = std::min(ample, default_device_budget(options.devices.front()));
  return options;
}

ElementType GenerateCommand::compute_type() const {
  if (precision) return precision_choices().choose("--precision", *precision);
  const PerOutput<ElementType> types = storage.types();
  ElementType widest = compute_type_for(types.common.value_or(ElementType::float32));
  for (const auto& entry : types.by_name) widest = std::max(widest, compute_type_for(entry.second));
  return widest;
}

Formula GenerateCommand::formula(const DatasetSpec& first_output, bool is_volume) const {
  if (!expression && !noise_name)
    throw UsageError("generate needs --expr or --noise. For zeros, give --expr 0.");
  Formula made(expression.value_or(Formula::noise_field),
               first_output.field.empty() ? "u" : first_output.field, noise_name.has_value(),
               is_volume);
  for (const std::string& setting : settings) apply_setting(setting, made.stencil());
  if (seed && !noise_name && !made.may_be_random())
    throw UsageError("--seed needs --noise, or an --expr that calls random() or normal().");
  return made;
}

void GenerateCommand::report(const std::vector<OutputReport>& saved, const GridSize& size,
                             ElementType stored, double seconds) const {
  Json written = Json::array();
  for (const OutputReport& output : saved) {
    const DatasetSpec& spec = output.spec;
    written.push_back(parsed(json_of(output)));
    if (quiet) continue;
    std::cerr << fmt::format("wrote {}:{}: {} {}{}\n", printable(spec.file.string()),
                             printable(spec.dataset), size.text(), name_of(output.type),
                             nodata_clause(output.nodata));
  }
  if (json)
    print({{"shape", size.sides()},
           {"type", name_of(stored)},
           {"seconds", seconds},
           {"outputs", written}});
}

int GenerateCommand::operator()(const StopSignals& signals) const {
  const std::stop_token stop = signals.token();
  const auto start = Clock::now();
  if (outputs.empty()) throw UsageError("there is no output. Give -o FILE.");
  if (!shape_text) throw UsageError("generate needs the grid's shape. Give --shape ROWSxCOLS.");
  const GridSize size = for_option("--shape", [&] { return GridSize::parse(*shape_text); });
  const std::optional<NoiseOptions> noise = noise_options(size);
  const Metadata described = metadata(size);
  const ElementType type = compute_type();
  std::vector<DatasetSpec> specs;
  for (const std::string& output : outputs) {
    require_file_name(output);
    specs.push_back(DatasetSpec::parse(output));
  }
  Formula made = formula(specs.front(), size.planes.has_value());
  const std::vector<std::filesystem::path> table_files =
      read_tables(made.stencil(), parse_tables(tables), {.on_warning = warn, .stop = stop});
  made.stencil().check(noise ? std::vector<std::string>{Formula::noise_field}
                             : std::vector<std::string>{});
  for (DatasetSpec& spec : specs) spec.field = made.output_field(spec.field);
  GridWriter writer({force ? IfExists::replace : IfExists::refuse,
                     storage.compression(),
                     command_line,
                     warn,
                     {},
                     storage.format(),
                     table_files});
  const Sinks sinks =
      open_outputs(writer, specs, {.type = type, .metadata = described, .planes = size.planes});

  CompileNotice notice(signals, quiet);
  ManagerOptions options = manager_options(type);
  options.on_compiling = [&](double seconds) {
    notice(seconds, [&] {
      writer.discard();
      return true;
    });
  };
  ChunkManager manager(std::move(options));
  if (made.is_constant()) {
    write_constants(manager, made, size, type, sinks, stop);
  } else {
    Fields fields = fields_of(manager, made, size, type, noise);
    if (made.may_use_coordinates() && !described.companions.empty())
      add_place(manager, size.shape, metadata({size.shape}), fields);
    Progress progress(static_cast<double>(size.cells()));
    RunOptions run{.discards_grids = true, .stop = stop};
    if (!quiet) run.on_progress = [&](double share_done) { progress.show(share_done); };
    for (const auto& [field, sink] : sinks) run.outputs.push_back({fields.at(field), sink});
    simulate(manager, made.stencil(), fields, run, {.type = type, .seed = parse_seed(seed)}).get();
  }
  const std::vector<OutputReport> saved = writer.commit();
  report(saved, size, storage.types().common.value_or(type), seconds_since(start));
  return 0;
}

}  // namespace

Subcommand generate_subcommand() {
  return make_subcommand<GenerateCommand>("generate",
                                          "Makes a grid from an expression or seeded noise");
}

}  // namespace chunkrun::tool
