#include "options.hpp"

#include <fmt/core.h>

#include <chunkrun/core/host_limits.hpp>
#include <chunkrun/core/text.hpp>
#include <iostream>

namespace chunkrun::tool {
namespace {

template <class Value>
Value choose(std::string_view option, std::string_view text,
             const std::vector<std::pair<std::string, Value>>& choices) {
  std::vector<std::string> names;
  for (const auto& [name, value] : choices) {
    if (name == text) return value;
    names.push_back(name);
  }
  throw UsageError(fmt::format("{}: {} is not one of {}.{}", option, quote(text), quote_all(names),
                               suggestion(text, names)));
}

std::vector<DeviceInfo> choose_devices(const std::string& selection) {
  const std::vector<DeviceInfo> available = list_devices();
  const std::optional<std::string> advice = hidden_gpu_advice(available);
  std::vector<DeviceInfo> chosen;
  try {
    chosen = select_devices(available, selection);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}{}{}", available.empty() ? "" : "--devices: ", error.what(),
                                 advice ? " Note that " + *advice : ""));
  }
  if (advice && selection != "cpu") warn(*advice);
  for (const DeviceInfo& device : chosen) {
    if (device.has_exact_float32) continue;
    warn(
        fmt::format("{} lacks float32 denormals or exact division, so its last bits may differ "
                    "from other devices'.",
                    device.name));
  }
  return chosen;
}

}  // namespace

ManagerOptions DeviceArguments::manager_options() const {
  ManagerOptions options{.on_warning = warn};
  if (tile) options.tile = for_option("--tile", [&] { return parse_shape(*tile); });
  if (scratch) options.scratch = *scratch;
  if (host_memory)
    options.host_memory =
        for_option("--host-memory", [&] { return parse_size(*host_memory, host_memory_limit()); });
  options.devices = choose_devices(devices);
  if (memory) {
    std::int64_t smallest = options.devices.front().memory_bytes;
    for (const DeviceInfo& device : options.devices)
      smallest = std::min(smallest, device.memory_bytes);
    options.device_memory =
        for_option("--device-memory", [&] { return parse_size(*memory, smallest); });
  }
  return options;
}

std::optional<Stencil> StencilArguments::stencil() const {
  std::optional<Stencil> stencil;
  if (name) stencil = Stencil::load(*name);
  if (expression) stencil = Stencil(*expression, "--expr");
  for (const std::string& setting : settings) {
    const std::vector<std::string_view> parts = split(setting, '=');
    const std::optional<double> value = parse_real(parts.back());
    if (parts.size() != 2 || !value) {
      throw UsageError(
          fmt::format("--set: {} is not NAME=NUMBER, as in alpha=0.1.", quote(setting)));
    }
    if (!stencil) throw UsageError("--set needs --stencil or --expr.");
    for_option("--set", [&] { stencil->set(parts.front(), *value); });
  }
  if (check_every && !until) throw UsageError("--check-every needs --until.");
  if (until) {
    if (!stencil) throw UsageError("--until needs --stencil or --expr.");
    const std::int64_t interval =
        parse_count("--check-every", check_every.value_or("256"), 1, max_steps);
    for_option("--until", [&] { stencil->stop_when(*until, interval); });
  }
  return stencil;
}

Boundary StencilArguments::boundary() const {
  return for_option("--boundary", [&] { return Boundary::parse(boundary_spec); });
}

std::optional<ElementType> StencilArguments::precision() const {
  if (!precision_name) return std::nullopt;
  return choose<ElementType>(
      "--precision", *precision_name,
      {{"float32", ElementType::float32}, {"float64", ElementType::float64}});
}

KernelChoice StencilArguments::kernel() const {
  return choose<KernelChoice>("--kernel", kernel_name,
                              {{"auto", KernelChoice::automatic},
                               {"general", KernelChoice::general},
                               {"fused-cpu", KernelChoice::fused_cpu},
                               {"fused-gpu", KernelChoice::fused_gpu},
                               {"fused-gpu-portable", KernelChoice::fused_gpu_portable}});
}

RunOptions StepArguments::run_options(std::int64_t default_steps) const {
  RunOptions options{.steps = steps ? parse_count("--steps", *steps, 0, max_steps) : default_steps};
  if (epoch) options.epoch = parse_count("--epoch", *epoch, 1, max_steps);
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

void warn(const std::string& message) {
  std::cerr << "chunkrun: warning: " + message + "\n";
}

}  // namespace chunkrun::tool
