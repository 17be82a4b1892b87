// Starts the command of the Python package. The libraries that a program is linked with lend their
// symbols to every library that it loads later, and a module's do not. So as a module, the command
// keeps its HDF5, curl and codecs apart from the other releases of them that a GDAL brings.

#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  void* const module = dlopen("$ORIGIN/libchunkrun-command.so", RTLD_LAZY | RTLD_LOCAL);
  if (void* const start = module != nullptr ? dlsym(module, "main") : nullptr)
    return reinterpret_cast<int (*)(int, char**)>(start)(argc, argv);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
  std::fprintf(stderr, "chunkrun: error: %s. Install the package again.\n", dlerror());
  return 1;
}
