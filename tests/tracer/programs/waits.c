/* Thread 0 waits 0.2 s at each kind of barrier. Then 1 s passes in serial code, which is nobody's wait. */
#include <omp.h>
#include <unistd.h>

int main(void) {
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 1) usleep(200000);
#pragma omp barrier
        if (omp_get_thread_num() == 1) usleep(200000);
    }
    sleep(1);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) usleep(200000);
    sleep(1);
}
