/* Regions, markers and counters for Rankline, for C and C++.
 *
 * There is nothing to link, and without `rankline record` the calls do nothing. Before glibc 2.34, add -ldl.
 *
 *     rankline_begin("solve");
 *     rankline_counter("residual", r);
 *     rankline_marker("restarted");
 *     rankline_end("solve");
 *
 *     rankline::Region region("solve");   // C++: ends with the scope
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef RANKLINE_H
#define RANKLINE_H

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#define RANKLINE_FUNCTION_ static __inline__ __attribute__((no_instrument_function, unused))

/* The tracer's function, looked up once. A program that is not traced remembers the address of `known` instead. */
RANKLINE_FUNCTION_ void *rankline_find_(void **known, const char *symbol) {
    void *found = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (!found) {
        found = dlsym(NULL, symbol);
        if (!found) {
            dlerror();
            found = known;
        }
        __atomic_store_n(known, found, __ATOMIC_RELAXED);
    }
    return found == known ? NULL : found;
}

RANKLINE_FUNCTION_ void rankline_send_(void **known, const char *symbol, const char *text) {
    void (*function)(const char *, size_t);
    void *found = rankline_find_(known, symbol);
    memcpy(&function, &found, sizeof function);
    if (function) function(text, text ? strlen(text) : 0);
}

/* Begins a region on this thread. The name is copied. */
RANKLINE_FUNCTION_ void rankline_begin(const char *name) {
    static void *known;
    rankline_send_(&known, "rankline_v1_begin", name);
}

/* Ends this thread's innermost region with that name. */
RANKLINE_FUNCTION_ void rankline_end(const char *name) {
    static void *known;
    rankline_send_(&known, "rankline_v1_end", name);
}

/* Marks this moment on the timeline. */
RANKLINE_FUNCTION_ void rankline_marker(const char *text) {
    static void *known;
    rankline_send_(&known, "rankline_v1_marker", text);
}

/* Records a counter's present value. */
RANKLINE_FUNCTION_ void rankline_counter(const char *name, double value) {
    static void *known;
    void (*function)(const char *, size_t, double);
    void *found = rankline_find_(&known, "rankline_v1_counter");
    memcpy(&function, &found, sizeof function);
    if (function) function(name, name ? strlen(name) : 0, value);
}

#undef RANKLINE_FUNCTION_

#ifdef __cplusplus
namespace rankline {

/* A region that lasts as long as this object. So must the name. */
class Region {
public:
    __attribute__((no_instrument_function)) explicit Region(const char *name) : name_(name) { rankline_begin(name); }
    __attribute__((no_instrument_function)) ~Region() { rankline_end(name_); }
    Region(const Region &) = delete;
    Region &operator=(const Region &) = delete;

private:
    const char *name_;
};

} // namespace rankline
#endif

#endif
