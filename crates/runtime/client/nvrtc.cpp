// This stands before the NVRTC that we lend to a program.
//
// The emulator runs PTX, which a cubin keeps only with its line information. So that is asked for.
//
// A driver refuses PTX whose `.version` is newer than its own, whatever the PTX holds, and NVRTC
// always writes its own version. So that number is lowered. The driver still refuses any
// instruction that it does not know.

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

using Word = std::uintptr_t;
// C passes integers and pointers alike, and no call has more than six.
using Function = Word (*)(Word, Word, Word, Word, Word, Word);

constexpr Word INTERNAL_ERROR = 11;

Word forward(const char* name, Word a, Word b, Word c, Word d, Word e, Word f) {
  static const char* const path = getenv("WARPCAMP_NVRTC");
  static void* const nvrtc = path ? dlopen(path, RTLD_NOW) : nullptr;
  const auto function = nvrtc ? (Function)dlsym(nvrtc, name) : nullptr;
  return function ? function(a, b, c, d, e, f) : INTERNAL_ERROR;
}

}  // namespace

extern "C" int nvrtcCompileProgram(Word program, int count, const char* const* given) {
  std::vector<const char*> options;
  bool has_lines = false;
  for (int index = 0; index < count; index++) {
    options.push_back(given[index]);
    for (const char* option : {"-lineinfo", "--generate-line-info", "-G", "--device-debug"}) {
      has_lines |= strcmp(given[index], option) == 0;
    }
  }
  if (!has_lines) options.push_back("-lineinfo");
  return forward("nvrtcCompileProgram", program, options.size(), Word(options.data()), 0, 0, 0);
}

extern "C" int nvrtcGetPTX(Word program, char* ptx) {
  const int status = forward("nvrtcGetPTX", program, Word(ptx), 0, 0, 0, 0);
  constexpr char DIRECTIVE[] = "\n.version ";
  const char* const newest = getenv("WARPCAMP_NEWEST_PTX");
  char* const directive = status == 0 && newest ? strstr(ptx, DIRECTIVE) : nullptr;
  if (!directive) return status;
  char* const version = directive + strlen(DIRECTIVE);
  const size_t length = strcspn(version, "\n");
  if (length == strlen(newest) && memcmp(version, newest, length) > 0) {
    memcpy(version, newest, length);
  }
  return status;
}

#define FORWARD(name)                                                    \
  extern "C" Word name(Word a, Word b, Word c, Word d, Word e, Word f) { \
    return forward(#name, a, b, c, d, e, f);                             \
  }

FORWARD(nvrtcAddNameExpression)
FORWARD(nvrtcCreateProgram)
FORWARD(nvrtcDestroyProgram)
FORWARD(nvrtcGetCUBIN)
FORWARD(nvrtcGetCUBINSize)
FORWARD(nvrtcGetErrorString)
FORWARD(nvrtcGetLTOIR)
FORWARD(nvrtcGetLTOIRSize)
FORWARD(nvrtcGetLoweredName)
FORWARD(nvrtcGetNVVM)
FORWARD(nvrtcGetNVVMSize)
FORWARD(nvrtcGetNumSupportedArchs)
FORWARD(nvrtcGetOptiXIR)
FORWARD(nvrtcGetOptiXIRSize)
FORWARD(nvrtcGetPCHCreateStatus)
FORWARD(nvrtcGetPCHHeapSize)
FORWARD(nvrtcGetPCHHeapSizeRequired)
FORWARD(nvrtcGetPTXSize)
FORWARD(nvrtcGetProgramLog)
FORWARD(nvrtcGetProgramLogSize)
FORWARD(nvrtcGetSupportedArchs)
FORWARD(nvrtcGetTileIR)
FORWARD(nvrtcGetTileIRSize)
FORWARD(nvrtcSetFlowCallback)
FORWARD(nvrtcSetPCHHeapSize)
FORWARD(nvrtcVersion)
