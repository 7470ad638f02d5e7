"""The PyTorch loads, and one more that needs Transformers, which is slow to import."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

from bench.loads import Job, torch_loads
from bench.loads.torch_loads import DEVICE, repeat


def decode() -> Job:
    """Greedy GPT-2 decoding of eight sequences: many tiny kernels, bound by the host."""
    torch.manual_seed(0)
    with torch.device(DEVICE):
        model = GPT2LMHeadModel(GPT2Config()).eval()
        prompt = torch.randint(model.config.vocab_size, (8, 4))

    def generate() -> torch.Tensor:
        tokens, cache = prompt, None
        for _ in range(6):
            output = model(input_ids=tokens, past_key_values=cache, use_cache=True)
            tokens, cache = output.logits[:, -1:].argmax(-1), output.past_key_values
            tokens.tolist()  # A server reads each token as it comes.
        return output.logits

    return repeat(generate, 1)


LOADS = {**torch_loads.LOADS, "decode": decode}
