/* Every OpenMP construct that is recorded, with results that show whether the program still works. */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

static int fibonacci(int n) {
    int a, b;
    if (n < 2) return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

int main(void) {
    int loop = 0, critical = 0, locked = 0, sections = 0, tasks = 0, nested = 0, order = 0;
    long looped = 0, large = 0;
    omp_lock_t lock;
    omp_nest_lock_t nest;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nest);
    omp_set_max_active_levels(2);

#pragma omp parallel num_threads(2)
    {
#pragma omp for schedule(dynamic) reduction(+ : loop)
        for (int i = 0; i < 100; i++) loop += i;
#pragma omp critical
        critical++;
#pragma omp critical(named)
        usleep(100);
#pragma omp barrier
        omp_set_lock(&lock);
        locked++;
        omp_unset_lock(&lock);
        omp_set_nest_lock(&nest);
        omp_set_nest_lock(&nest);
        omp_unset_nest_lock(&nest);
        omp_unset_nest_lock(&nest);
#pragma omp sections reduction(+ : sections)
        {
#pragma omp section
            sections += 1;
#pragma omp section
            sections += 2;
        }
#pragma omp for ordered schedule(dynamic)
        for (int i = 1; i <= 4; i++) {
#pragma omp ordered
            order = order * 10 + i;
        }
    }

#pragma omp parallel num_threads(2)
#pragma omp single nowait
    {
        _Alignas(128) long block[100];
        for (int i = 0; i < 100; i++) block[i] = i;
        tasks = fibonacci(5); /* 14 tasks */
#pragma omp taskloop num_tasks(4) reduction(+ : looped)
        for (int i = 0; i < 100; i++) looped += i;
#pragma omp task firstprivate(block) shared(large)
        for (int i = 0; i < 100; i++) large += block[i];
    }

#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(2)
#pragma omp atomic
    nested++;

    printf("%d %d %d %d %d %d %ld %ld %d\n", loop, critical, locked, sections, order, tasks, looped, large, nested);
}
