// The part of cuFFT's extended interface that warpcamp emulates: plans of any type, on one GPU.
#pragma once
#include <cufft.h>

#ifdef __cplusplus
extern "C" {
#endif
cufftResult cufftXtMakePlanMany(cufftHandle plan, int rank, long long* n, long long* inembed,
                                long long istride, long long idist, cudaDataType input_type,
                                long long* onembed, long long ostride, long long odist,
                                cudaDataType output_type, long long batch, size_t* work_bytes,
                                cudaDataType execution_type);
cufftResult cufftXtGetSizeMany(cufftHandle plan, int rank, long long* n, long long* inembed,
                               long long istride, long long idist, cudaDataType input_type,
                               long long* onembed, long long ostride, long long odist,
                               cudaDataType output_type, long long batch, size_t* work_bytes,
                               cudaDataType execution_type);
cufftResult cufftXtExec(cufftHandle plan, void* in, void* out, int direction);
#ifdef __cplusplus
}
#endif
