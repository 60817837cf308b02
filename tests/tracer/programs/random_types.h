/* Seeded datatypes. Every rank draws the same numbers, so all know what the others do. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ELEMENTS = 64, ROOM = 1 << 16 };

static unsigned long state;

static int draw(int below) {
    state = state * 6364136223846793005ul + 1442695040888963407ul;
    return (state >> 33) % below;
}

/* Neighbours have the same size. */
static MPI_Datatype basic(int number) {
    MPI_Datatype all[] = {MPI_INT, MPI_FLOAT, MPI_DOUBLE, MPI_INT64_T, MPI_CHAR, MPI_UNSIGNED_CHAR};
    return all[number];
}

typedef struct {
    int len, elements[MOST_ELEMENTS];
} Signature;

/* A few elements, several times over, so that a type of one element, a vector and a struct can all describe it. */
static Signature random_signature(void) {
    Signature signature = {0};
    int period = 1 + draw(4), len = period * (1 + draw(8));
    for (; signature.len < len; signature.len++)
        signature.elements[signature.len] = signature.len < period ? draw(6) : signature.elements[signature.len - period];
    return signature;
}

static MPI_Aint extent_of(MPI_Datatype type) {
    MPI_Aint start, extent;
    MPI_Type_get_extent(type, &start, &extent);
    return extent;
}

/* `count` copies of `old` with gaps between them, by any constructor. It frees `old`. */
static MPI_Datatype spread(MPI_Datatype old, int count) {
    int lengths[MOST_ELEMENTS], places[MOST_ELEMENTS], gap = draw(2), block = count % 2 ? 1 : 1 + draw(2);
    MPI_Aint bytes[MOST_ELEMENTS], extent = extent_of(old);
    MPI_Datatype new;
    for (int i = 0, blocks = count / block; i < blocks; i++)
        lengths[i] = block, places[i] = (blocks - 1 - i) * (block + gap), bytes[i] = places[i] * extent;
    int sizes[2] = {count / block + gap, block + 1}, subsizes[2] = {count / block, block}, starts[2] = {gap, draw(2)};
    switch (draw(9)) {
    case 0: MPI_Type_contiguous(count, old, &new); break;
    case 1: MPI_Type_vector(count / block, block, block + gap, old, &new); break;
    case 2: MPI_Type_create_hvector(count / block, block, block * extent + 8 * gap, old, &new); break;
    case 3: MPI_Type_indexed(count / block, lengths, places, old, &new); break;
    case 4: MPI_Type_create_hindexed(count / block, lengths, bytes, old, &new); break;
    case 5: MPI_Type_create_indexed_block(count / block, block, places, old, &new); break;
    case 6: MPI_Type_create_hindexed_block(count / block, block, bytes, old, &new); break;
    default: MPI_Type_create_subarray(2, sizes, subsizes, starts, draw(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, old, &new);
    }
    MPI_Type_free(&old);
    return new;
}

/* Any type with these elements. It starts at 0, and its copies do not overlap. */
static MPI_Datatype nest(const int *elements, int len) {
    MPI_Datatype new, resized;
    MPI_Aint start, extent;
    int period = 1;
    while (period < len && (len % period || memcmp(elements, elements + period, (len - period) * sizeof(int)))) period++;
    if (len == 1) {
        MPI_Type_dup(basic(elements[0]), &new);
    } else if (period < len && draw(4)) {
        new = spread(nest(elements, period), len / period);
    } else {
        int cut = 1 + draw(len - 1), ones[2] = {1, 1};
        MPI_Datatype parts[2];
        parts[0] = nest(elements, cut);
        parts[1] = nest(elements + cut, len - cut);
        MPI_Aint places[2] = {0, extent_of(parts[0]) + 8 * draw(2)};
        MPI_Type_create_struct(2, ones, places, parts, &new);
        MPI_Type_free(parts), MPI_Type_free(parts + 1);
    }
    MPI_Type_get_true_extent(new, &start, &extent);
    MPI_Type_create_resized(new, 0, (start + extent + 7) / 8 * 8, &resized);
    MPI_Type_free(&new);
    return resized;
}

static MPI_Datatype type_of(Signature signature) {
    MPI_Datatype type = nest(signature.elements, signature.len);
    MPI_Type_commit(&type);
    return type;
}

/* Marks the bytes that the library itself takes the type to cover. */
static void cover(MPI_Datatype type, char marks[ROOM]) {
    char ones[8 * MOST_ELEMENTS];
    int position = 0;
    memset(ones, 1, sizeof ones), memset(marks, 0, ROOM);
    MPI_Unpack(ones, sizeof ones, &position, marks, 1, type, MPI_COMM_SELF);
}
