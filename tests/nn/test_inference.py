import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from trigone.nn.fusion import fused
from trigone.nn.inference import Predictor
from trigone.nn.training import Optimiser, train


@pytest.mark.parametrize("for_cpu", [True, False])
@pytest.mark.parametrize("architecture", ["resnext50_32x4d", "resnet10t", "mobilenetv3_small_050", "regnety_002"])
def test_fusion_really_removes_batch_norm_and_keeps_the_output(architecture, for_cpu):
    torch.manual_seed(0)
    network = timm.create_model(architecture, num_classes=5)
    example, other = torch.randn(2, 3, 3, 64, 64).unbind()
    with torch.no_grad():
        for norm in (module for module in network.modules() if isinstance(module, nn.BatchNorm2d)):
            norm.weight.uniform_(0.3, 1)
        network(example)
        faster = fused(network.eval(), example, for_cpu=for_cpu)
        torch.testing.assert_close(faster(other), network(other), atol=1e-4, rtol=1e-3)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in faster.modules())


class Branching(nn.Module):
    def forward(self, tiles):
        return tiles.float().mean((1, 2)) if tiles.sum() >= 0 else None


@given(st.lists(st.integers(0, 40), max_size=6))
def test_stacks_of_any_length_come_out_in_order_from_a_network_that_cannot_be_traced(lengths):
    tiles = torch.arange(sum(lengths), dtype=torch.uint8)[:, None, None, None].expand(-1, 64, 64, 3)
    threads = torch.get_num_threads()
    found = Predictor(Branching(), 64, torch.device("cpu"))(tiles.split(lengths) if lengths else [])
    assert [row[0] for row in found.tolist()] == list(range(sum(lengths))) and torch.get_num_threads() == threads


def test_training_in_parts_takes_the_steps_of_whole_batches_and_finds_planted_weights():
    def batch(step):
        x = torch.randn(30, 2, generator=torch.Generator().manual_seed(step))
        return x, x @ torch.tensor([[2.0], [-3.0]])

    def weights(part_size):
        torch.manual_seed(0)
        line = nn.Linear(2, 1)
        train(
            line,
            batch=batch,
            loss=lambda x, y: (line(x) - y).square().mean(),
            steps=60,
            optimiser=Optimiser("sgd", 0.02, 0),
            device=torch.device("cpu"),
            part_size=part_size,
            progress=lambda *_: None,
        )
        return line.weight.detach()[0]

    torch.testing.assert_close(weights(7), weights(30))
    assert weights(7).tolist() == pytest.approx([2, -3], abs=0.15)
