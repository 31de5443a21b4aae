#include <warpcamp/torch_cuda.h>
