/* Spawns two copies of itself, by one call and then by the other. Each says what it was given.
   FOLDER is on the path, and has a copy called `below`. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words) {
    MPI_Comm other;
    MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    char *commands[] = {words[0], "./below"}, *one[] = {"one", 0}, *two[] = {"two", "words", 0}, **lists[] = {one, two};
    int rank, counts[] = {1, 1};
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        /* Only the root's command counts. */
        MPI_Comm_spawn(rank ? (char *)8 : "below", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
        MPI_Comm_disconnect(&other);
        MPI_Info_create(&infos[1]);
        MPI_Info_set(infos[1], "wdir", getenv("FOLDER"));
        MPI_Comm_spawn_multiple(2, commands, lists, counts, infos, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    } else {
        dprintf(1, "%d %s\n", count, words[count - 1]);
    }
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
