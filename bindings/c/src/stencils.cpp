#include "objects.hpp"

using namespace chunkrun;
using namespace chunkrun::c;

namespace {

chunkrun_stencil* handle_for(Stencil stencil) {
  return static_cast<chunkrun_stencil*>(
      add_handle(Kind::stencil, std::make_shared<Locked<Stencil>>(std::move(stencil))));
}

}  // namespace

chunkrun_status chunkrun_stencil_parse(const char* text, chunkrun_stencil** stencil) {
  return guarded([&] {
    chunkrun_stencil*& made = cleared(stencil);
    made = handle_for(Stencil(required(text, "the text")));
  });
}

chunkrun_status chunkrun_stencil_load(const char* name_or_path, chunkrun_stencil** stencil) {
  return guarded([&] {
    chunkrun_stencil*& made = cleared(stencil);
    made = handle_for(Stencil::load(required(name_or_path, "the name")));
  });
}

chunkrun_status chunkrun_stencil_free(chunkrun_stencil* stencil) {
  return guarded([&] { free_handle(Kind::stencil, stencil); });
}

chunkrun_status chunkrun_built_in_names(chunkrun_names* names) {
  return guarded([&] {
    chunkrun_names& lent = cleared(names);
    lent = lend(Stencil::built_in_names());
  });
}

chunkrun_status chunkrun_stencil_field_names(const chunkrun_stencil* stencil,
                                             chunkrun_names* names) {
  return guarded([&] {
    chunkrun_names& lent = cleared(names);
    lent = lend(field_names(stencil_of(stencil)->copy()));
  });
}

chunkrun_status chunkrun_stencil_set_param(chunkrun_stencil* stencil, const char* name,
                                           double value) {
  return guarded([&] {
    stencil_of(stencil)->change(
        [&](Stencil& changed) { changed.set(required(name, "the name"), value); });
  });
}

chunkrun_status chunkrun_stencil_set_table(chunkrun_stencil* stencil, const char* name, size_t axes,
                                           const int64_t* sides, const double* values,
                                           size_t count) {
  return guarded([&] {
    stencil_of(stencil)->change([&](Stencil& changed) {
      changed.set_table({required(name, "the name"), copy_of(sides, axes, "the sides"),
                         copy_of(values, count, "the values")});
    });
  });
}

chunkrun_status chunkrun_stencil_add_record(chunkrun_stencil* stencil, const char* definition) {
  return guarded([&] {
    stencil_of(stencil)->change(
        [&](Stencil& changed) { changed.add_record(required(definition, "the definition")); });
  });
}

chunkrun_status chunkrun_stencil_stop_when(chunkrun_stencil* stencil, const char* condition,
                                           int64_t check_every) {
  return guarded([&] {
    stencil_of(stencil)->change([&](Stencil& changed) {
      if (condition != nullptr) changed.stop_when(condition);
      if (!changed.has_stop_test())
        throw UsageError("the stencil has no stop test of its own. Give a condition.");
      changed.check_every(check_every);
    });
  });
}
