#include "arguments/usage.hpp"

namespace chunkrun::tool {
namespace {

template <class Target>
Option single(std::string names, std::string placeholder, Target& target, std::string help) {
  return {std::move(names), std::move(placeholder), std::move(help),
          [&target](const std::string& text) { target = text; }};
}

Option repeatable(std::string names, std::string placeholder, std::vector<std::string>& target,
                  std::string help) {
  return {std::move(names), std::move(placeholder), std::move(help),
          [&target](const std::string& text) { target.push_back(text); }, true};
}

}  // namespace

Option& Usage::flag(std::string names, bool& target, std::string help) {
  return options.emplace_back(Option{std::move(names), "", std::move(help),
                                     [&target](const std::string& /*text*/) { target = true; }});
}

Option& Usage::text(std::string names, std::string placeholder, std::string& target,
                    std::string help) {
  return options.emplace_back(
      single(std::move(names), std::move(placeholder), target, std::move(help)));
}

Option& Usage::text(std::string names, std::string placeholder, std::optional<std::string>& target,
                    std::string help) {
  return options.emplace_back(
      single(std::move(names), std::move(placeholder), target, std::move(help)));
}

Option& Usage::texts(std::string names, std::string placeholder, std::vector<std::string>& target,
                     std::string help) {
  return options.emplace_back(
      repeatable(std::move(names), std::move(placeholder), target, std::move(help)));
}

Option& Usage::words(std::string placeholder, std::vector<std::string>& target, std::string help) {
  return operands.emplace(repeatable("", std::move(placeholder), target, std::move(help)));
}

}  // namespace chunkrun::tool
