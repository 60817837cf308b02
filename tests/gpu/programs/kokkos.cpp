// Named kernels, a region and a section. It prints its result, and how often the steps made Kokkos fence.
#include <Kokkos_Core.hpp>
#include <Kokkos_Profiling_ProfileSection.hpp>
#include <cstdio>

static int fences;

// Kokkos fences every execution space.
struct Counter : Kokkos::Impl::ExecSpaceInitializerBase {
    void initialize(const Kokkos::InitArguments &) override {}
    void finalize(bool) override {}
    void fence() override { fences++; }
    void print_configuration(std::ostream &, bool) override {}
};
static int registered = Kokkos::Impl::initialize_space_factory<Counter>("counter");

int main(int count, char **words) {
    if (getenv("OWN_CALLBACK"))
        Kokkos::Tools::Experimental::set_begin_parallel_for_callback([](const char *, uint32_t, uint64_t *) { puts("the other tool"); });
    Kokkos::ScopeGuard guard(count, words);
    Kokkos::View<double *> values("values", 1000);
    Kokkos::Profiling::ProfilingSection section("all steps");
    double sum = 0;
    fences = 0;
    section.start();
    for (int step = 0; step < 3; step++) {
        Kokkos::Profiling::pushRegion("step");
        Kokkos::parallel_for("fill", 1000, [=](int at) { values(at) = at; });
        Kokkos::parallel_reduce("add up", 1000, [=](int at, double &part) { part += values(at); }, sum);
        Kokkos::Profiling::popRegion();
    }
    section.stop();
    Kokkos::Profiling::markEvent("converged");
    std::printf("%.0f %d\n", sum, fences);
}
