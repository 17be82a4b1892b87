#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/kernels/better_jobs.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "arguments/options.hpp"
#include "commands/commands.hpp"
#include "reporting/report.hpp"

namespace chunkrun::tool {
namespace {

struct StencilsCommand {
  std::vector<std::string> names;
  bool json = false;

  void describe(Usage& usage);
  int operator()(const std::stop_token& stop) const;
};

void StencilsCommand::describe(Usage& usage) {
  usage
      .words("[NAME]...", names,
             "With no name, lists the built-ins. With one, prints its text, to read or adapt.")
      .offers = Stencil::built_in_names();
  usage.flag("--json", json, "Prints JSON");
  usage.examples = {"chunkrun stencils", "chunkrun stencils heat > mine.stencil"};
}

std::string as_text(const std::string& name, const Stencil& stencil) {
  std::vector<std::string> assigned;
  std::vector<std::string> read;
  for (const Stencil::Field& field : stencil.fields())
    (field.assigned ? assigned : read).push_back(field.name);
  std::string text = fmt::format("{:<19}{}\n{:<19}assigns {}", name, stencil.help(), "",
                                 fmt::join(assigned, ", "));
  text += read.empty() ? "\n" : fmt::format("; reads {}\n", fmt::join(read, ", "));
  for (const Stencil::Param& param : stencil.params())
    text += fmt::format("{:<19}{:<20}{}\n", "", fmt::format("{}={}", param.name, param.value),
                        param.help);
  for (const Stencil::Table& table : stencil.tables()) {
    text += fmt::format("{:<19}table {}, {}\n", "", table.name,
                        table.sides.empty() ? "which --table gives"
                                            : fmt::format("of {}", fmt::join(table.sides, "x")));
  }
  if (const std::vector<std::string> records = stencil.record_names(); !records.empty())
    text += fmt::format("{:<19}records {}\n", "", fmt::join(records, ", "));
  if (const std::string advice = better_job_than(name); !advice.empty())
    text += fmt::format("{:<18}{}\n", "", advice);
  return text;
}

Json as_json(const std::string& name, const Stencil& stencil) {
  Json fields = Json::array();
  for (const Stencil::Field& field : stencil.fields())
    fields.push_back({{"name", field.name},
                      {"read", field.read},
                      {"assigned", field.assigned},
                      {"has_init", field.has_init}});
  Json params = Json::array();
  for (const Stencil::Param& param : stencil.params())
    params.push_back({{"name", param.name}, {"default", param.value}, {"help", param.help}});
  Json tables = Json::array();
  for (const Stencil::Table& table : stencil.tables())
    tables.push_back(
        {{"name", table.name}, {"shape", table.sides.empty() ? Json() : Json(table.sides)}});
  return {{"name", name},          {"help", stencil.help()}, {"fields", fields},
          {"params", params},      {"tables", tables},       {"records", stencil.record_names()},
          {"text", stencil.text()}};
}

int StencilsCommand::operator()(const std::stop_token& /*stop*/) const {
  Json listed = Json::array();
  std::vector<std::string> texts;
  for (const std::string& name : names.empty() ? Stencil::built_in_names() : names) {
    const Stencil stencil = Stencil::load(name);
    listed.push_back(as_json(name, stencil));
    texts.push_back(names.empty() ? as_text(name, stencil) : stencil.text());
  }
  if (json) {
    print({{"stencils", listed}});
  } else {
    std::cout << fmt::format("{}", fmt::join(texts, "\n"));
  }
  return 0;
}

}  // namespace

Subcommand stencils_subcommand() {
  return make_subcommand<StencilsCommand>(
      "stencils", "Lists the built-in stencils with their params and records");
}

}  // namespace chunkrun::tool
