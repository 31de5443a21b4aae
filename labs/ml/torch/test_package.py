"""Tries an exported package, which must lie beside this file, on a real or an emulated GPU."""

import copy
import unittest

import torch

from warpcamp_layernorm import LayerNorm, layer_norm, operators


def model(norm):
    return torch.nn.Sequential(torch.nn.Linear(5, 6), norm, torch.nn.Linear(6, 1))


class Operator(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.enterContext(torch.device("cuda"))

    def test_a_compiled_model_trains_as_with_pytorchs(self):
        theirs, ours = model(torch.nn.LayerNorm((4, 6))), model(LayerNorm((4, 6)))
        ours.load_state_dict(copy.deepcopy(theirs.state_dict()))
        x = torch.randn(3, 4, 5)
        for net in [theirs, torch.compile(ours, backend="aot_eager", fullgraph=True)]:
            optimiser = torch.optim.SGD(net.parameters(), lr=0.1)
            for _ in range(2):
                optimiser.zero_grad()
                net(x).square().mean().backward()
                optimiser.step()
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict())

    def test_views_autocast_and_no_parameters(self):
        x = torch.randn(9, 8, dtype=torch.bfloat16).t()[1:]
        with torch.autocast("cuda"):
            y = LayerNorm(9, elementwise_affine=False)(x)
        torch.testing.assert_close(y, torch.nn.functional.layer_norm(x.float(), [9]))

    def test_an_empty_batch_has_zero_gradients(self):
        norm = LayerNorm(4)
        norm(torch.empty(0, 4)).sum().backward()
        torch.testing.assert_close(norm.weight.grad, torch.zeros(4))

    def test_the_operator_is_registered_soundly(self):
        tensors = [torch.randn(size, requires_grad=True) for size in [(2, 3), 3, 3]]
        torch.library.opcheck(operators.forward, (*tensors, 1e-5))


class Misuse(unittest.TestCase):
    def test_each_fault_is_named(self):
        x = torch.randn(2, 3)
        with self.assertRaisesRegex(ValueError, "CUDA device, not on cpu"):
            layer_norm(x, [3])
        with self.assertRaisesRegex(TypeError, "x is torch.float64"):
            layer_norm(x.double(), [3])
        with self.assertRaisesRegex(ValueError, "does not end in"):
            layer_norm(x, [2])
        with self.assertRaisesRegex(ValueError, "weight has shape"):
            layer_norm(x, [3], torch.ones(4))


if __name__ == "__main__":
    unittest.main()
