#include "keywords.hpp"

#include <chunkrun/core/host.hpp>
#include <chunkrun/core/quantities.hpp>

namespace chunkrun::python {

void Keywords::for_each(const char* name, const std::function<void(nb::handle)>& take) const {
  converted(name, [&](nb::handle items) {
    for (const nb::handle item : items) take(item);
    return true;
  });
}

std::optional<std::int64_t> Keywords::host_memory() const {
  return parsed("host_memory",
                [](const std::string& text) { return parse_size(text, host_memory_limit()); });
}

ReadOptions Keywords::reading(const Call& call) const {
  return {.raw = flag("raw"),
          .precision = precision(),
          .align = align(),
          .host_memory = host_memory(),
          .on_warning = call.on_warning(),
          .stop = call.token(),
          .scratch = text("scratch")};
}

long double number_of(nb::handle number) {
  if (std::int64_t whole = 0; nb::try_cast(number, whole, false)) return whole;
  if (std::uint64_t large = 0; nb::try_cast(number, large, false)) return large;
  return nb::cast<double>(number);
}

}  // namespace chunkrun::python
