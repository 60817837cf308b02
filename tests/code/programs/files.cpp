#include <mpi.h>

#include <fstream>
#include <string>
#include <vector>

int main(int count, char** arguments) {
    MPI_Init(&count, &arguments);
    {
        std::ofstream text("text"), block("block", std::ios::binary);
        for (int line = 0; line < 5000; line++) text << line << ' ' << line * 0.5 << std::endl;
        std::vector<char> bytes(1 << 20);
        block.put('x').write(bytes.data(), bytes.size());
    }
    std::ifstream text("text");
    for (std::string line; std::getline(text, line);) {
    }
    MPI_Finalize();
}
