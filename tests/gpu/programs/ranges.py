import time

import nvtx


@nvtx.annotate("solve", domain="solver")
def solve():
    with nvtx.annotate("relax"):
        time.sleep(0.01)


whole = nvtx.start_range("whole")
for step in range(4):
    solve()
nvtx.mark("converged")
nvtx.end_range(whole)
