"""The checks that need an NVIDIA GPU, nvcc and CUPTI. Usage: on_device.py RANKLINE FOLDER

It builds and records in FOLDER, and leaves CUPTI's raw buffers there in capture.txt.
"""

import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
RANKLINE = str(Path(sys.argv[1]).resolve())
failures = []


def run(*command, **variables):
    return subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=True).stdout


def record(trace, *command):
    shutil.rmtree(trace, ignore_errors=True)
    return run(RANKLINE, "record", "--gpu", "-o", trace, "--", *command)


def kernels(trace):
    report = json.loads(run(RANKLINE, "report", trace, "--json"))
    return {kernel["name"]: (kernel["calls"], kernel["time_ns"]) for kernel in report["gpu"]["kernels"]}


def check(what, holds):
    print("ok    " if holds else "FAILED", what, flush=True)
    if not holds:
        failures.append(what)


def check_known_kernels():
    record("streams.rankline", "./streams")
    found = kernels("streams.rankline")
    for name, calls, microseconds in [
        ("void solver::relax<double>(long, double*)", 6, 10000),
        ("background(long)", 30, 1000),
        ("in_graph(long)", 6, 2000),
        ("from_thread", 40, 200),
    ]:
        count, nanos = found.get(name, (0, 0))
        check(f"{name}: {count} calls, {nanos} ns", count == calls and abs(nanos / calls / 1e3 - microseconds) < 10)


def check_cost():
    for loop in ["queued", "synchronised"]:
        command = ["./planted", loop, "10000"]
        ratio = statistics.median(float(record("cost.rankline", *command)) / float(run(*command)) for _ in range(5))
        check(f"10,000 {loop} kernels a second take {ratio - 1:+.1%}", ratio < 1.05)


def compare_with_pytorch():
    training = [sys.executable, str(PROGRAMS / "training.py")]
    run(*training, "profile.json")
    record("training.rankline", *training)
    profile = json.loads(Path("profile.json").read_text())
    theirs = [totals for name, totals in profile.items() if not name.startswith(("Memcpy", "Memset"))]
    ours = list(kernels("training.rankline").values())
    # The two demangle differently, so names do not pair up.
    counts = [sorted(calls for calls, _ in side) for side in (ours, theirs)]
    check(f"{sum(counts[0])} kernels, and PyTorch's profiler {sum(counts[1])}", counts[0] == counts[1])
    ratio = sum(nanos for _, nanos in ours) / sum(nanos for _, nanos in theirs)
    check(f"their time is {ratio:.3f} of the profiler's", abs(ratio - 1) < 0.03)
    record("profiled.rankline", *training, "traced-profile.json")
    check(
        "the profiler works under the tracer",
        json.loads(Path("traced-profile.json").read_text()).keys() == profile.keys(),
    )


def capture():
    cupti = Path(shutil.which("nvcc")).resolve().parents[1] / "extras/CUPTI"
    flags = [f"-I{cupti}/include", f"-L{cupti}/lib64", "-Xlinker", f"-rpath={cupti}/lib64", "-lcupti"]
    run("nvcc", "-shared", "-Xcompiler", "-fPIC", PROGRAMS / "capture.c", *flags, "-o", "capture.so")
    run("./streams", CUDA_INJECTION64_PATH="./capture.so", CAPTURE="capture.txt")
    check("buffers were captured", "\nbuffer " in Path("capture.txt").read_text())


Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
os.chdir(sys.argv[2])
for program in ["streams", "planted"]:
    run("nvcc", "-g", "-O1", PROGRAMS / f"{program}.cu", "-o", program)
check_known_kernels()
check_cost()
if importlib.util.find_spec("torch"):
    compare_with_pytorch()
else:
    print("SKIPPED the comparison: PyTorch is missing")
capture()
sys.exit(bool(failures))
