// `warpcamp nvcc --default-stream per-thread` includes this, for `warpcamp run` to find.
#pragma once
#ifndef __CUDA_ARCH__
__asm__(".pushsection .warpcamp_per_thread\n.byte 1\n.popsection");
#endif
