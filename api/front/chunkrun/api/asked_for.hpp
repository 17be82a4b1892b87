#pragma once

#include <map>
#include <optional>
#include <string>

namespace chunkrun {

/// What is asked of the output of that name, such as its type: its own value, or else that of all.
template <class Value>
std::optional<Value> asked_for(const std::string& name, const std::map<std::string, Value>& by_name,
                               const std::optional<Value>& for_all) {
  const auto own = by_name.find(name);
  return own != by_name.end() ? own->second : for_all;
}

}  // namespace chunkrun
