#include <fmt/format.h>

#include <charconv>
#include <chunkrun/api/choices.hpp>
#include <chunkrun/core/host.hpp>
#include <chunkrun/core/quantities.hpp>
#include <chunkrun/core/text.hpp>

namespace chunkrun {

// Each list is in the order of its enumeration.
template <>
std::vector<std::string> choice_names<Align>() {
  return {"auto", "position"};
}

template <>
std::vector<std::string> choice_names<Colormap>() {
  return {"sequential", "gray", "diverging", "cyclic", "terrain"};
}

template <>
std::vector<std::string> choice_names<KernelChoice>() {
  return {"auto", "general", "fused-cpu", "fused-gpu", "fused-gpu-portable"};
}

std::size_t index_of_choice(std::string_view name, const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw UsageError(fmt::format("{} is not one of {}.{}", quote(name), quote_all(names),
                                 suggestion(name, names)));
  }
  return static_cast<std::size_t>(found - names.begin());
}

std::variant<std::int64_t, Seconds> parse_checkpoint_interval(std::string_view text) {
  if (!parse_real(text)) return parse_duration(text);
  const std::optional<std::int64_t> steps = parse_integer(trimmed(text));
  if (steps && *steps >= 1 && *steps <= max_steps) return *steps;
  throw UsageError(fmt::format("{} is not a whole number from 1 to {}.", quote(text), max_steps));
}

long double parse_nodata(std::string_view text) {
  if (!parse_real(text))
    throw UsageError(fmt::format("{} is not a number, such as -9999 or nan.", quote(text)));
  if (std::uint64_t large = 0;
      std::from_chars(text.begin(), text.end(), large).ptr == text.end() && large > 0)
    return large;
  if (const std::optional<std::int64_t> whole = parse_integer(text)) return *whole;
  return *parse_real(text);
}

std::pair<ColourLimit, ColourLimit> parse_colour_range(std::string_view text) {
  std::vector<ColourLimit> limits;
  const std::vector<std::string_view> parts = split(text, ',');
  for (const std::string_view part : parts) {
    const bool is_percentile = part.ends_with('%');
    const std::optional<double> value = parse_real(part.substr(0, part.size() - is_percentile));
    if (value) limits.push_back({*value, is_percentile});
  }
  if (parts.size() != 2 || limits.size() != 2)
    throw UsageError(fmt::format("{} is not LO,HI, as in -5,30 or 2%,98%.", quote(text)));
  return {limits[0], limits[1]};
}

std::optional<Boundary> only_boundary(const Boundaries& given) {
  for (const auto& [field, sides] : given.by_field) {
    if (field != "u")
      throw UsageError(fmt::format("{} cannot have one of its own in this job.", quote(field)));
  }
  return given.by_field.empty() ? given.common : given.by_field.at("u");
}

std::vector<DeviceInfo> choose_devices(const std::vector<DeviceInfo>& available,
                                       std::string_view selection,
                                       const std::function<DeviceNeeds()>& needs,
                                       const std::function<void(const std::string&)>& on_warning) {
  const bool can_all_do_all = std::ranges::all_of(available, [](const DeviceInfo& device) {
    return device.has_float64 && device.has_int64_atomics;
  });
  const DeviceNeeds needed = can_all_do_all || !needs ? DeviceNeeds{} : needs();
  const std::optional<std::string> advice = hidden_gpu_advice(available);
  std::vector<DeviceInfo> chosen;
  try {
    chosen = select_devices(available, selection, needed);
  } catch (const UsageError& error) {
    throw UsageError(error.what() + (advice ? " Note that " + *advice : ""));
  }
  if (!on_warning) return chosen;
  if (const DeviceInfo first = select_devices(available, selection).front();
      first.index != chosen.front().index) {
    on_warning(
        fmt::format("{} lacks the float64 or 64-bit atomics that this needs, so it is passed over.",
                    first.name));
  }
  if (advice && selection != "cpu") on_warning(*advice);
  for (const DeviceInfo& device : chosen) {
    if (device.has_exact_float32) continue;
    on_warning(
        fmt::format("{} lacks float32 denormals or exact division, so its last bits may differ "
                    "from other devices'.",
                    device.name));
  }
  return chosen;
}

std::int64_t parse_device_budget(std::string_view text, const std::vector<DeviceInfo>& devices) {
  if (devices.empty()) throw UsageError("a budget needs a device.");
  return parse_size(text, std::ranges::min(devices, {}, &DeviceInfo::memory_bytes).memory_bytes);
}

std::int64_t default_steps(const std::optional<Stencil>& stencil) {
  return stencil && stencil->has_stop_test() ? 1'000'000 : 1;
}

// A time that has passed belongs to an allocation that was extended, or to an earlier one.
std::optional<Seconds> slurm_time_left() {
  const std::optional<std::int64_t> end =
      parse_integer(environment_variable("SLURM_JOB_END_TIME").value_or(""));
  if (!end) return std::nullopt;
  const Seconds left =
      Seconds(static_cast<double>(*end)) - std::chrono::system_clock::now().time_since_epoch();
  return left.count() > 0 ? std::optional(left) : std::nullopt;
}

}  // namespace chunkrun
