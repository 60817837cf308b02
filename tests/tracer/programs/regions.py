"""The plain case of regions.c."""

import rankline


@rankline.region("solve")
def solve() -> None:
    rankline.counter("residual", 0.25)
    rankline.marker("restarted")


solve()
print("done")
