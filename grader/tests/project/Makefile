ARCH = -gencode arch=compute_60,code=sm_60 -gencode arch=compute_120,code=sm_120
FLAGS = -O2 -Iinclude $(ARCH)

powers: src/main.o src/kernels.o src/square.o
	nvcc $(FLAGS) $^ -o $@ -lcudadevrt -lcublas

%.o: %.cu
	nvcc $(FLAGS) -dc $< -o $@

%.o: %.cpp
	nvcc $(FLAGS) -c $< -o $@
