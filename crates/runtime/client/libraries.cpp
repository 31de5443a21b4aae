// The calls of the driver and NCCL that cannot be passed on as they are.

#include <dlfcn.h>
#include <string.h>

#include "channel.h"

using channel::Call;

struct UniqueId {
  channel::Word words[16];
};

channel::Word channel::lacks(const char* call) { return request(Call::warpcampLacks, call); }

EXPORT int ncclCommInitRank(void* comm, int count, UniqueId id, int rank) {
  return channel::request(Call::warpcampInitRank, comm, count, id.words[0], rank);
}

EXPORT int cuGetErrorName(int status, channel::Word* name) {
  *name = channel::request(Call::warpcampDriverErrorName, status);
  return 0;
}

EXPORT int cuGetErrorString(int status, channel::Word* text) {
  *text = channel::request(Call::warpcampDriverErrorText, status);
  return 0;
}

EXPORT int cuGetExportTable(const void** table, const void*) {
  if (table) *table = nullptr;
  // NVRTC asks any driver that it finds, and does without. That is not worth a finding.
  Dl_info caller;
  if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libnvrtc")) {
    return channel::NOT_FOUND;
  }
  return channel::request(Call::warpcampExportTable);
}
