#include "arguments/options.hpp"

#include <fmt/format.h>

#include <chunkrun/core/host.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>
#include <utility>

namespace chunkrun::tool {
namespace {

template <class Parse>
auto per_output(std::string_view option, const std::vector<std::string>& texts, Parse parse) {
  PerOutput<decltype(parse(std::string_view()))> result;
  for (const std::string& text : texts) {
    const std::size_t equals = text.find('=');
    const std::string name(
        trimmed(std::string_view(text).substr(0, equals == std::string::npos ? 0 : equals)));
    const auto value = for_option(
        option, [&] { return parse(trimmed(std::string_view(text).substr(equals + 1))); });
    const bool is_new = name.empty() ? !std::exchange(result.common, value)
                                     : result.by_name.emplace(name, value).second;
    if (!is_new)
      throw UsageError(fmt::format("{} is given twice for {}.", option,
                                   name.empty() ? "all outputs" : quote(name)));
  }
  return result;
}

}  // namespace

void StorageArguments::describe(Usage& usage, std::string_view default_type,
                                std::string_view default_nodata) {
  usage
      .texts(
          "--dtype", "[NAME=]TYPE", dtypes,
          fmt::format("The type of all outputs or of one, such as uint8; repeatable\n(default: {})",
                      default_type))
      .offers = {"int8",  "uint8",  "int16",   "uint16",  "int32",  "uint32",
                 "int64", "uint64", "float16", "float32", "float64"};
  usage.texts(
      "--nodata", "[NAME=]VALUE", nodata_values,
      fmt::format(
          "What stands for missing cells in all outputs or in one; repeatable\n(default: {})",
          default_nodata));
  usage
      .text("--compress", "CODEC", compress,
            "none (default), gzip[:LEVEL] or zstd[:LEVEL]. Other tools need a\n"
            "plugin, such as hdf5plugin, to read zstd from HDF5")
      .offers = {"none", "gzip", "zstd"};
  usage
      .text("--format", "FORMAT", format_name,
            "hdf5, zarr, zarr2, geotiff or cog (default: zarr for .zarr,\n"
            "geotiff for .tif and .tiff, and otherwise hdf5)")
      .offers = {"hdf5", "zarr", "zarr2", "geotiff", "cog"};
}

PerOutput<ElementType> StorageArguments::types() const {
  return per_output("--dtype", dtypes, parse_element_type);
}

PerOutput<long double> StorageArguments::nodata() const {
  return per_output("--nodata", nodata_values, parse_nodata);
}

Compression StorageArguments::compression() const {
  return for_option("--compress", [&] { return Compression::parse(compress); });
}

std::optional<Format> StorageArguments::format() const {
  if (!format_name) return std::nullopt;
  return for_option("--format", [&] { return parse_format(*format_name); });
}

void DeviceArguments::describe_choice(Usage& usage) {
  usage
      .text("--devices", "LIST", devices,
            "auto (every GPU, else the CPU), gpu, cpu, all, or indices such as 0,1")
      .offers = {"auto", "gpu", "cpu", "all"};
}

void DeviceArguments::describe_budgets(Usage& usage, std::string_view default_budget) {
  describe_choice(usage);
  usage.text(
      "--device-memory", "SIZE", memory,
      fmt::format("Each device's budget: 512K, 64MiB, 1.5G or 80%\n(default: {})", default_budget));
  usage.text("--host-memory", "SIZE", host_memory,
             "The host's budget (default: half of what the process may use)");
}

void DeviceArguments::describe(Usage& usage, std::string_view default_budget) {
  describe_budgets(usage, default_budget);
  describe_tiles(usage);
}

void DeviceArguments::describe_tiles(Usage& usage) {
  usage.text("--scratch", "DIR", scratch, "Where tiles spill (default: $TMPDIR, else /var/tmp)");
  usage.text("--tile", "RxC", tile, "Overrides the planner's tile shape");
}

void DeviceArguments::describe_host_only(Usage& usage) {
  usage.text("--host-memory", "SIZE", host_memory,
             "The host's budget (default: half of what the process may use)");
  usage.text("--device-memory", "SIZE", memory, "Accepted as by run, though no device is used");
  usage.text("--devices", "LIST", devices, "Accepted as by run, though no device is used");
}

std::optional<std::int64_t> DeviceArguments::host_bytes() const {
  if (memory)
    for_option("--device-memory", [&] { return parse_size(*memory, host_memory_limit()); });
  if (!host_memory) return std::nullopt;
  return for_option("--host-memory", [&] { return parse_size(*host_memory, host_memory_limit()); });
}

ManagerOptions DeviceArguments::manager_options(const std::function<DeviceNeeds()>& needs) const {
  ManagerOptions options{.host_memory = host_bytes(), .on_warning = warn};
  if (tile) options.tile = for_option("--tile", [&] { return parse_shape(*tile); });
  if (scratch) options.scratch = *scratch;
  options.cache = DiskCache(DiskCache::default_folder());
  const std::vector<DeviceInfo> available = find_devices();
  // Neither the lack of any device, nor a bad input that `needs` finds, is the option's fault.
  if (!available.empty())
    for_option("--devices", [&] { return choose_devices(available, devices, nullptr, nullptr); });
  options.devices = choose_devices(available, devices, needs, warn);
  if (memory) {
    options.device_memory = for_option(
        "--device-memory", [&] { return parse_device_budget(*memory, options.devices); });
  }
  return options;
}

std::int64_t parse_count(std::string_view option, std::string_view text, std::int64_t least,
                         std::int64_t most) {
  const std::optional<std::int64_t> count = parse_integer(trimmed(text));
  if (!count || *count < least || *count > most) {
    throw UsageError(fmt::format("{}: {} is not a whole number from {} to {}.", option, quote(text),
                                 least, most));
  }
  return *count;
}

Choices<ElementType> precision_choices() {
  return {{{"float32", ElementType::float32}, {"float64", ElementType::float64}}};
}

void describe_align(Usage& usage, std::string& target) {
  usage
      .text("--align", "auto|position", target,
            "auto (default) lines inputs up with the first, if their coordinates are\nflipped, "
            "transposed or rolled. position takes cells as they are stored")
      .offers = choice_names<Align>();
}

Align parse_align(std::string_view text) {
  return choose<Align>("--align", text);
}

Setting parse_setting(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '=');
  const std::optional<double> value = parse_real(parts.back());
  if (parts.size() != 2 || !value)
    throw UsageError(fmt::format("--set: {} is not NAME=NUMBER, as in alpha=0.1.", quote(text)));
  return {std::string(parts.front()), *value};
}

void apply_setting(std::string_view text, Stencil& stencil) {
  const Setting setting = parse_setting(text);
  for_option("--set", [&] { stencil.set(setting.name, setting.value); });
}

void describe_tables(Usage& usage, std::vector<std::string>& target) {
  usage.texts("--table", "NAME=FILE:/DATASET", target,
              "Gives a table the values of a 1D or 2D dataset or slice; repeatable");
}

std::vector<DatasetSpec> parse_tables(const std::vector<std::string>& texts) {
  std::vector<DatasetSpec> specs;
  specs.reserve(texts.size());
  for (const std::string& text : texts)
    specs.push_back(for_option("--table", [&] { return DatasetSpec::parse(text); }));
  return specs;
}

std::uint64_t parse_seed(const std::optional<std::string>& text) {
  return static_cast<std::uint64_t>(
      parse_count("--seed", text.value_or("0"), 0, std::numeric_limits<std::int64_t>::max()));
}

void require_file_name(const std::string& output) {
  if (!output.starts_with('-')) return;
  throw UsageError(fmt::format(
      "-o needs a file, but is followed by an option. Write ./{} for a file of that name.",
      printable(output)));
}

void describe_report_flags(Usage& usage, bool& json, bool& quiet) {
  usage.flag("--json", json, "Prints the report on stdout as JSON");
  usage.flag("--quiet", quiet, "Shows no progress");
}

}  // namespace chunkrun::tool
