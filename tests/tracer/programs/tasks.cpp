// The libgomp calls whose arguments the tracer has to rearrange most.
#include <omp.h>

#include <cstdio>
#include <string>

extern "C" void GOMP_parallel_start(void (*body)(void *), void *data, unsigned threads), GOMP_parallel_end();

static void add_number(void *sum) {
#pragma omp atomic
    *static_cast<int *>(sum) += 1 + omp_get_thread_num();
}

int main() {
    std::string text(40, 'x');
    long copied = 0, looped = 0, detached = 0, reduced = 0, cancelled = 0;
    int old = 0;
#pragma omp parallel num_threads(2) reduction(task, + : reduced)
#pragma omp single
    {
        for (int deferred = 0; deferred < 2; deferred++) {
#pragma omp task firstprivate(text) shared(copied) if (deferred)
            copied += text.size();
#pragma omp taskwait
#pragma omp taskloop num_tasks(3) firstprivate(text) reduction(+ : looped) if (deferred)
            for (unsigned long i = 0; i < 10; i++) looped += i * text.size();
        }
        omp_event_handle_t plain, with_copy;
#pragma omp task detach(plain) shared(detached)
        detached += 1, omp_fulfill_event(plain);
#pragma omp taskwait
#pragma omp task detach(with_copy) firstprivate(text) shared(detached)
        detached += text.size(), omp_fulfill_event(with_copy);
#pragma omp taskwait
#pragma omp task in_reduction(+ : reduced)
        reduced += 7;
#pragma omp taskgroup
        {
#pragma omp task depend(out : cancelled)
            {
#pragma omp cancel taskgroup
            }
#pragma omp task depend(in : cancelled) shared(cancelled)
            cancelled = 1;
        }
    }
    // As GCC before 4.9 compiled a region.
    GOMP_parallel_start(add_number, &old, 2);
    add_number(&old);
    GOMP_parallel_end();
    std::printf("%ld %ld %ld %ld %ld %d\n", copied, looped, detached, reduced, cancelled, old);
}
