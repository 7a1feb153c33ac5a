"""Adam, optionally in the eigenbasis of each inner matrix's gradients: one-sided SOAP (Vyas et al. 2024).

The basis lies on a matrix's shorter side and is refreshed rarely, so it costs two small products an update.
"""

import math
from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from payoff.models.base import Model
from payoff.ops.products import product
from payoff.training.settings import TrainingSettings

_EPSILON = 1e-9
_GRAM_STEPS, _GRAM_DECAY, _BASIS_STEPS = 2, 0.95, 20
_USUAL_SIZE, _RATE_FACTORS = 0.05, (0.1, 100)
_OBJECTIVE_RATE = 1e-3  # An objective's own parameters start untrained, whatever rate suits the model.


class _Slot:
    """One parameter and its moments."""

    rate_factor = torch.ones(())

    def __init__(self, parameter: Tensor) -> None:
        self.parameter = parameter
        self.mean, self.square = torch.zeros_like(parameter), torch.zeros_like(parameter)

    def state(self) -> dict[str, Tensor]:
        return {"mean": self.mean, "square": self.square}


class _RelativeSlot(_Slot):
    """Its rate is in proportion to the size of its starting weights, as in Adafactor (Shazeer and Stern 2018).

    A pretrained model's matrices can differ in size by hundreds of times, so that no one rate suits them all.
    """

    def __init__(self, parameter: Tensor) -> None:
        super().__init__(parameter)
        size = parameter.norm() / math.sqrt(parameter.numel())
        self.rate_factor = (size / _USUAL_SIZE).clamp(*_RATE_FACTORS).cpu()

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"rate_factor": self.rate_factor}


class _RotatedSlot(_Slot):
    """Its moments are of grad @ basis, a wide matrix being transposed first."""

    def __init__(self, parameter: Tensor) -> None:
        self.wide = parameter.shape[0] < parameter.shape[1]
        super().__init__(self._tall(parameter).contiguous())
        self.parameter = parameter
        self.basis = torch.eye(min(parameter.shape)).to(parameter)
        self.gram = torch.zeros_like(self.basis)

    def _tall(self, matrix: Tensor) -> Tensor:
        return matrix.T if self.wide else matrix

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"basis": self.basis, "gram": self.gram}

    def enter(self, grad: Tensor, step: int) -> tuple[Tensor, Tensor]:
        """Zeros for Adam to write its change to, and the rotated gradient."""
        grad = self._tall(grad)
        rotated = product(grad, self.basis)
        if step % _GRAM_STEPS == 0:
            product(grad.T, grad, add_to=self.gram.mul_(_GRAM_DECAY))
        return torch.zeros_like(rotated), rotated

    def leave(self, change: Tensor, step: int) -> None:
        if self.wide:
            product(self.basis, change.T, add_to=self.parameter)
        else:
            product(change, self.basis.T, add_to=self.parameter)
        # Early bases come sooner, since the first is only the identity.
        if step % _BASIS_STEPS == _BASIS_STEPS - 1 or step in (2, 8):
            self._refresh()

    def _refresh(self) -> None:
        scale = self.gram.diagonal().mean().clamp(min=1e-30)
        # The identity keeps the solver clear of the zero eigenvalues that a small batch leaves.
        basis = torch.linalg.eigh(self.gram / scale + 1e-4 * torch.eye(len(self.gram)).to(self.gram))[1]
        change = self.basis.T @ basis
        self.mean.copy_(self.mean @ change)
        self.square.copy_(self.square @ change.square())
        self.basis.copy_(basis)


class Optimizer:
    def __init__(self, model: Model, objective: nn.Module, settings: TrainingSettings) -> None:
        self.settings = settings
        tables = {id(m.weight) for m in model.modules() if isinstance(m, nn.Embedding)} | {id(model.output.weight)}

        def slot(parameter: Tensor) -> _Slot:
            if parameter.ndim != 2 or settings.optimizer == "adam":
                return _Slot(parameter.detach())
            if settings.optimizer == "relative":
                return _RelativeSlot(parameter.detach())
            return (_Slot if id(parameter) in tables else _RotatedSlot)(parameter.detach())

        of_model = {f"model.{name}": p for name, p in model.named_parameters() if p.requires_grad}
        of_objective = {f"objective.{name}": p for name, p in objective.named_parameters() if p.requires_grad}
        self.parameters = of_model | of_objective
        self.slots = {name: slot(p) if name in of_model else _Slot(p.detach()) for name, p in self.parameters.items()}
        self._tables = {name for name, parameter in of_model.items() if id(parameter) in tables}
        self.steps = torch.zeros((), dtype=torch.int64)
        # One buffer holds every gradient, so that clearing, scaling and measuring are one operation each.
        sizes = [parameter.numel() for parameter in self.parameters.values()]
        self.gradient = model.output.weight.new_zeros(sum(sizes))
        self._model_gradient = self.gradient[: sum(sizes[: len(of_model)])]
        for parameter, grad in zip(self.parameters.values(), self.gradient.split(sizes), strict=True):
            parameter.grad = grad.view_as(parameter)

    def state(self) -> dict[str, Tensor]:
        tensors = {f"{name}.{key}": value for name, slot in self.slots.items() for key, value in slot.state().items()}
        return {f"optimizer.{name}": value for name, value in (tensors | {"steps": self.steps}).items()}

    @torch.no_grad()
    def step(self, rate: float, size: float) -> float:
        """Applies the gradient divided by `size`, unless it isn't finite. Returns its norm."""
        rest = self.gradient[len(self._model_gradient) :]
        norm = math.sqrt(float(self._model_gradient @ self._model_gradient)) / size
        if not math.isfinite(norm + float(rest @ rest)):
            return math.nan
        self._model_gradient.mul_(min(1, (self.settings.clip or math.inf) / max(norm, 1e-30)) / size)
        rest.div_(size)
        step = int(self.steps)
        # Plain slots that share a rate take one call, which on a GPU is one kernel.
        together: dict[float, list[tuple[Tensor, Tensor, _Slot]]] = defaultdict(list)
        for name, slot in self.slots.items():
            grad = self.parameters[name].grad
            assert grad is not None
            own_rate = rate * float(slot.rate_factor) if name.startswith("model.") else _OBJECTIVE_RATE
            own_rate *= self.settings.embedding_rate if name in self._tables else 1
            if self.settings.weight_decay and grad.ndim == 2:
                slot.parameter.mul_(1 - own_rate * self.settings.weight_decay)
            if isinstance(slot, _RotatedSlot):
                change, rotated = slot.enter(grad, step)
                self._adam([(change, rotated, slot)], own_rate, step)
                slot.leave(change, step)
            else:
                together[own_rate].append((slot.parameter, grad, slot))
        for own_rate, group in together.items():
            self._adam(group, own_rate, step)
        self.steps += 1
        return norm

    def _adam(self, group: list[tuple[Tensor, Tensor, _Slot]], rate: float, step: int) -> None:
        """Each entry is a tensor to update, its gradient, and the slot that holds its moments."""
        updated, grads, slots = map(list, zip(*group, strict=True))
        first, second = self.settings.betas
        adam(
            updated,
            grads,
            [slot.mean for slot in slots],
            [slot.square for slot in slots],
            [],
            list(self.gradient.new_full((len(group),), step, dtype=torch.float32)),
            fused=True,
            amsgrad=False,
            beta1=first,
            beta2=second,
            lr=rate,
            weight_decay=0,
            eps=_EPSILON,
            maximize=False,
        )
