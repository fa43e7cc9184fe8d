"""Everything that makes an update rule a well-behaved `torch.optim.Optimizer`."""

import math
import numbers
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from coinbet.optim import sharding
from coinbet.optim.blocks import State, Tensors, state_dtype
from coinbet.optim.cohort import Cohort

Group = dict[str, Any]

# With compile=None, a model of this many weights is fused from its first step. A smaller one is
# fused after this many updates of single weights, which unfused take about as long as a compile.
_LARGE_MODEL = 5_000_000
_LONG_RUN = 1_000_000_000


class BettingOptimizer(Optimizer):
    """An optimizer that plays an offset u from the initial weights: x += lr * (u_new - u_old).

    A subclass supplies its initial state and `_play`. All that it learns is kept in `self.state`,
    under parameters, where every checkpointing tool looks. That includes the scalars that all
    parameters share: each parameter holds them as of its last step, and the newest copy counts.
    """

    #: Options that must be the same in all groups.
    _shared_options: ClassVar[tuple[str, ...]] = ()

    def __init__(self, params: ParamsT, defaults: Group, compile: bool | None) -> None:
        if compile is not None and not isinstance(compile, bool):
            raise ValueError(f"compile must be True, False or None, not {compile!r}")
        self._check_options(defaults)
        self._compile = compile
        self._forget_layout()
        super().__init__(params, defaults)

    def _initial_state(self, group: Group, role: str | None = None) -> dict[str, float]:
        """The tensors that a parameter needs, by name, with the value that each starts at.

        Without a role: all that any parameter of the group may need.
        """
        raise NotImplementedError

    def _roles(self) -> dict[Tensor, str]:
        """For a rule that treats parameters differently. It keeps `role` in their state."""
        return {}

    def _initial_shared(self) -> dict[str, float]:
        """The same for the shared scalars, `wealth` among them."""
        raise NotImplementedError

    def _play(self, cohorts: list[Cohort], shared: Tensors) -> tuple[Tensors, Tensor, Tensor]:
        """Take one step. Return the new shared scalars and the totals of `commit`'s two sums."""
        raise NotImplementedError

    def _check_options(self, options: Group) -> None:
        for name in ("lr", "weight_decay"):
            check_number(name, options[name], zero_allowed=True)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient, and return the closure's loss."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        if torch.compiler.is_compiling():  # the step fuses itself; tracing would unroll its loops
            torch.compiler.disable(self._step)()
        else:
            self._step()
        return loss

    def statistics(self) -> Tensors:
        """Scalars for logging, on the parameters' device and the same in every process.

        `wealth`: see the optimizer's own description.
        `step_size`: the mean absolute change of a weight in the last step, weight decay aside.
        `skipped_steps`: how many steps met an inf, a NaN or an overflow.
        """
        _, shared = self._newest_shared()
        return {name: shared[name].clone() for name in ("wealth", "step_size", "skipped_steps")}

    def _step(self) -> None:
        cohorts = self._current_cohorts()
        if not cohorts:
            return
        steps, shared = self._newest_shared()
        size = sum(cohort.size for cohort in cohorts)
        # Counts decide and never a clock, so a resumed run switches at the same step.
        repays = size >= _LARGE_MODEL or size * steps >= _LONG_RUN
        for cohort in cohorts:
            cohort.fused = repays if self._compile is None else self._compile

        shared = {name: value.to(cohorts[0].device) for name, value in shared.items()}
        learned, distance, skipped = self._play(cohorts, shared)
        learned["step_size"] = mean(distance, size)
        learned["skipped_steps"] = shared["skipped_steps"] + (skipped > 0)
        for cohort in cohorts:
            history = hash((cohort.states[0].get("history", 0), steps))
            cohort.record(**learned, step=steps + 1, history=history)

    def _newest_shared(self) -> tuple[int, Tensors]:
        initial = {**self._initial_shared(), "step_size": 0.0, "skipped_steps": 0}
        newest: State = max(self.state.values(), key=lambda s: s.get("step", 0), default={})
        if "step" in newest:
            return newest["step"], {name: newest[name] for name in initial}
        like = next(self._params(), torch.empty(0))
        return 0, {
            name: torch.full((), value, dtype=_dtype_for(name, like), device=like.device)
            for name, value in initial.items()
        }

    def _params(self) -> Iterator[Tensor]:
        return (param for group in self.param_groups for param in group["params"])

    # The layout is a cache: it follows from the parameters and their state, and is never saved.

    def _forget_layout(self) -> None:
        self._cohorts: list[Cohort] = []
        self._fingerprint: list[Any] = []
        self._pinned: list[Any] = []

    def _current_cohorts(self) -> list[Cohort]:
        if self._take_fingerprint() != self._fingerprint:
            self._forget_layout()
            self._cohorts = self._form_cohorts()
            self._fingerprint = self._take_fingerprint()
            # An id identifies an object only while that lives.
            self._pinned = [list(state.values()) for c in self._cohorts for state in c.states]
        return self._cohorts

    def _take_fingerprint(self) -> list[Any]:
        """Changes when a gradient comes or goes, or somebody replaces weights or state."""
        marks: list[Any] = []
        for group in self.param_groups:
            marks.append(id(group))
            names = self._initial_state(group)
            for param in group["params"]:
                if (grad := param.grad) is not None:
                    state = self.state.get(param, {})
                    address = sharding.local(param).data_ptr()
                    marks += id(param), address, grad.layout, id(state)
                    marks += map(id, map(state.get, names))
        return marks

    def _form_cohorts(self) -> list[Cohort]:
        members: dict[tuple[Any, ...], list[Tensor]] = defaultdict(list)
        roles = self._roles()
        for index, group in enumerate(self.param_groups):
            for param in dict.fromkeys(group["params"]):  # a tied weight may be listed twice
                if param.grad is None:
                    continue
                if param.grad.layout != torch.strided:
                    raise RuntimeError(
                        f"{type(self).__name__} does not support sparse gradients; "
                        "build embeddings with sparse=False"
                    )
                history = self.state.get(param, {}).get("history")
                shards = sharding.is_sharded(param), sharding.process_groups(param)
                role = roles.get(param)
                members[index, role, history, param.device, param.dtype, shards].append(param)
        groups = self.param_groups
        return [
            Cohort(
                groups[index], params, self.state, self._initial_state(groups[index], role), role
            )
            for (index, role, *_), params in members.items()
        ]

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        try:
            self._check_group(self.param_groups[-1])
        except ValueError:
            self.param_groups.pop()
            raise

    def _check_group(self, group: Group) -> None:
        self._check_options(group)
        if any(param.is_complex() for param in group["params"]):
            raise ValueError(f"{type(self).__name__} does not support complex parameters")
        for name in self._shared_options:
            if group[name] != self.defaults[name]:
                raise ValueError(f"{name} applies to the whole optimizer, not to one group")

    def state_dict(self) -> dict[str, Any]:
        saved = super().state_dict()
        saved["state"] = {key: _unshared(state) for key, state in saved["state"].items()}
        return saved

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # PyTorch would round the state to the dtype of the weights, so it gets only the groups.
        # Hooks, so that those of the caller see the whole state both before and after.
        loaded: dict[Tensor, State] = {}

        def take_state(_: Optimizer, saved: dict[str, Any]) -> dict[str, Any]:
            loaded.update(self._read_state(saved))
            return {**saved, "state": {}}

        def put_state(_: Optimizer) -> None:
            self.state.update(loaded)
            self.defaults.update(
                {name: self.param_groups[0][name] for name in self._shared_options}
            )

        with (
            self.register_load_state_dict_pre_hook(take_state),
            self.register_load_state_dict_post_hook(put_state, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def _read_state(self, saved: dict[str, Any]) -> dict[Tensor, State]:
        loaded = {}
        # Not strict: PyTorch compares the groups' sizes next, and has a message for it.
        for group, saved_group in zip(self.param_groups, saved["param_groups"], strict=False):
            if missing := self.defaults.keys() - saved_group.keys() - {"differentiable"}:
                raise ValueError(f"not a state of {type(self).__name__}: lacks {sorted(missing)}")
            for param, key in zip(group["params"], saved_group["params"], strict=False):
                state = loaded[param] = dict(saved["state"].get(key, {}))
                for name in self._initial_state(saved_group, state.get("role")) if state else ():
                    if name not in state or state[name].shape != param.shape:
                        raise ValueError(
                            f"parameter {key} has no saved {name} of shape {tuple(param.shape)}"
                        )
                for name, value in state.items():
                    if isinstance(value, Tensor):
                        state[name] = value.to(param.device, copy=True)
        return {param: state for param, state in loaded.items() if state}

    def __getstate__(self) -> dict[str, Any]:
        state = defaultdict(dict, {param: _unshared(s) for param, s in self.state.items()})
        return {**super().__getstate__(), "state": state, "_compile": self._compile}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._forget_layout()


def check_number(name: str, value: Any, *, zero_allowed: bool = False) -> None:
    number = value.item() if isinstance(value, Tensor) and value.dim() == 0 else value
    is_number = isinstance(number, numbers.Real) and not isinstance(number, bool)
    if not (is_number and math.isfinite(number) and (number > 0 or (zero_allowed and number == 0))):
        bound = "at least 0" if zero_allowed else "above 0"
        raise ValueError(f"{name} must be a finite number {bound}, not {value!r}")


def mean(total: Tensor, count: Tensor | int) -> Tensor:
    """A mean for the log, finite even where the sum of finite terms was not."""
    return (total / count).nan_to_num()


def _dtype_for(name: str, param: Tensor) -> torch.dtype:
    return torch.int64 if name.endswith("_steps") else state_dtype(param.dtype)


def _unshared(state: State) -> State:
    """Give scalars and packed state memory of their own, as checkpointing tools assume."""

    def is_shared(value: Any) -> bool:
        if not isinstance(value, Tensor):
            return False
        part = sharding.local(value)
        return part.dim() == 0 or part.untyped_storage().nbytes() > part.nbytes

    return {name: value.clone() if is_shared(value) else value for name, value in state.items()}
