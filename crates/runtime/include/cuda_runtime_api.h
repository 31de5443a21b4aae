#pragma once
#include_next <cuda_runtime_api.h>
// cuda_runtime.h gets here before it has declared all that these need, and adds them at its end.
#ifndef __CUDA_RUNTIME_H__
#include <warpcamp_removed.h>
#endif
