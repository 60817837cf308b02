// A user's own tool for NVTX, Kokkos and the CUDA driver.
#include <stdio.h>

int InitializeInjectionNvtx2(void *tables) { return puts("the other tool"), 1; }
int InitializeInjection(void) { return puts("the other tool"), 1; }
void kokkosp_init_library(void) { puts("the other tool"); }
void kokkosp_begin_parallel_for(void) {}
