"""PyTorch loads, with seeded random weights."""

from collections.abc import Callable

import torch
import torchvision

from bench.loads import Job

DEVICE = "cuda"


def _random(*shapes: tuple[int, int]) -> list[torch.Tensor]:
    torch.manual_seed(0)
    return [
        torch.randn(shape, device=DEVICE, dtype=torch.bfloat16) / shape[0] ** 0.5
        for shape in shapes
    ]


def repeat(call: Callable[[], torch.Tensor], times: int) -> Job:
    def step() -> torch.Tensor:
        with torch.no_grad():
            for _ in range(times):
                result = call()
        torch.cuda.synchronize()
        return result

    return Job(step, lambda: bytes(step().float().cpu().numpy().tobytes()))


def matmul() -> Job:
    left, right = _random((4096, 4096), (4096, 4096))
    return repeat(lambda: left @ right, 100)


def resnet() -> Job:
    """ResNet-50 training in mixed precision. cuDNN's backward pass is not deterministic."""
    batch = 128
    torch.manual_seed(0)
    with torch.device(DEVICE):
        model = torchvision.models.resnet50().to(memory_format=torch.channels_last)
        images = torch.randn(batch, 3, 224, 224).to(memory_format=torch.channels_last)
        labels = torch.randint(1000, (batch,))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        loss.item()

    return Job(step)


def graph() -> Job:
    inputs, *weights = _random(*[(2048, 2048)] * 9)

    def forward() -> torch.Tensor:
        hidden = inputs
        for weight in weights:
            hidden = torch.tanh(hidden @ weight)
        return hidden

    forward()  # cuBLAS cannot set itself up during a capture.
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        result = forward()

    # The graph holds only addresses, so its tensors must be kept alive.
    def replay(_keep: object = (inputs, weights)) -> torch.Tensor:
        captured.replay()
        return result

    return repeat(replay, 60)


def compiled() -> Job:
    inputs, gate, up, down = _random((4096, 2048), (2048, 4096), (2048, 4096), (4096, 2048))

    def block(hidden: torch.Tensor) -> torch.Tensor:
        mixed = torch.nn.functional.silu(hidden @ gate) * (hidden @ up)
        return torch.tanh(hidden + mixed @ down)

    # Tuning by the clock could give each worker different kernels.
    fused = torch.compile(block, fullgraph=True, options={"triton.autotune_pointwise": False})
    return repeat(lambda: fused(inputs), 50)


LOADS = {"matmul": matmul, "resnet": resnet, "graph": graph, "compile": compiled}
