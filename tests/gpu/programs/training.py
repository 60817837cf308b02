"""Trains a small network. Given a file, it runs under PyTorch's profiler and writes each kernel's calls and nanoseconds there."""

import contextlib
import json
import sys
import time

import torch

torch.manual_seed(1)
activities = [torch.profiler.ProfilerActivity.CUDA]
with torch.profiler.profile(activities=activities) if len(sys.argv) > 1 else contextlib.nullcontext() as profile:
    layers = [torch.nn.Conv2d(3, 64, 3), torch.nn.ReLU(), torch.nn.Conv2d(64, 64, 3), torch.nn.ReLU()]
    model = torch.nn.Sequential(*layers, torch.nn.AdaptiveAvgPool2d(4), torch.nn.Flatten(), torch.nn.Linear(1024, 10))
    optimiser = torch.optim.Adam(model.cuda().parameters())
    images, labels = torch.randn(64, 3, 96, 96), torch.randint(10, (64,)).cuda()
    for step in range(210):
        if step == 10:
            start = time.monotonic()
        with torch.cuda.nvtx.range("step"):
            optimiser.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(images.cuda()), labels)
            loss.backward()
            optimiser.step()
            loss.item()
    print(f"{time.monotonic() - start:.6f}")

if profile:
    kernels = {}
    for event in profile.profiler.kineto_results.events():
        if event.device_type() == torch.autograd.DeviceType.CUDA and not event.is_user_annotation():
            calls, nanos = kernels.get(event.name(), (0, 0))
            kernels[event.name()] = (calls + 1, nanos + event.duration_ns())
    with open(sys.argv[1], "w") as file:
        json.dump(kernels, file)
