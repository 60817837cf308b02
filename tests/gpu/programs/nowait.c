// The host works while its target regions run, and waits for nothing.
double omp_get_wtime(void);

static void spin(double seconds) {
    for (double start = omp_get_wtime(); omp_get_wtime() - start < seconds;) {}
}

int main(void) {
    for (int step = 0; step < 6; step++) {
#pragma omp target nowait
        spin(0.01);
        spin(0.1);
#pragma omp taskwait
    }
}
