// A program that `warpcamp nvcc` has built may be started by itself, as by `make test`. It then
// starts again under `warpcamp run`, before any of its own code has run.

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "channel.h"

namespace {

// Whether the executable itself is linked against this library. An interpreter that loads it later
// has done work that must not be repeated.
bool is_needed_by_executable(const char* own_name) {
  const link_map* const executable = _r_debug.r_map;
  const char* strings = nullptr;
  for (auto entry = executable->l_ld; entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_STRTAB) strings = reinterpret_cast<const char*>(entry->d_un.d_ptr);
  }
  for (auto entry = executable->l_ld; entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_NEEDED && !strcmp(strings + entry->d_un.d_val, own_name)) return true;
  }
  return false;
}

__attribute__((constructor(101))) void relaunch(int count, char** arguments) {
  Dl_info own;
  if (getenv(channel::SOCKET_VARIABLE) || !dladdr(reinterpret_cast<void*>(relaunch), &own)) return;
  const char* const slash = strrchr(own.dli_fname, '/');
  if (!slash || !is_needed_by_executable(slash + 1)) return;
  const std::string warpcamp = std::string(own.dli_fname, slash) + "/../bin/warpcamp";
  char* const executable = realpath("/proc/self/exe", nullptr);
  std::vector<const char*> command = {"warpcamp", "run", "--quiet", executable, "--"};
  command.insert(command.end(), arguments + 1, arguments + count);
  command.push_back(nullptr);
  // If this fails, the program's first call says how to run it.
  execv(warpcamp.c_str(), const_cast<char**>(command.data()));
  free(executable);
}

}  // namespace
