"""ResNet-50's start-up, in stages that the runner times by preparing them in turn."""

import torch
import torchvision

from bench.loads import Job, torch_loads


def imports() -> Job:
    return Job(lambda: None)


def first_step() -> Job:
    """Trains for one step with deterministic kernels. The output is every gradient."""
    models = []

    def note_model(module: torch.nn.Module, _inputs: object) -> None:
        if isinstance(module, torchvision.models.ResNet):
            models.append(module)

    with (
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
        torch.nn.modules.module.register_module_forward_pre_hook(note_model),
    ):
        torch_loads.resnet().step()
    gradients = [each.grad.cpu().numpy().tobytes() for each in models[0].parameters()]
    return Job(lambda: None, lambda: b"".join(gradients))


LOADS = {"imports": imports, "first-step": first_step, "resnet": torch_loads.resnet}
