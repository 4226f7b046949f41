"""Whether requests that share a batch each get the answer that they get alone."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritonlint.repository.model import Model
from tritonlint.repository.pipeline import dependencies, pipeline
from tritonlint.smoke.exchange import Exchange
from tritonlint.smoke.requests import Request, Requests
from tritonlint.smoke.steps import SMOKE_NAME
from tritonlint.smoke.values import Answer, Tolerance, difference, distances, magnitudes
from tritonlint.smoke.verdicts import Failed, Refused, Untried
from tritonlint.wording import quote

_CALLERS = 2
_NOISE = 0.02  # of an output's largest value: what kernels for another batch size may change, in half precision
_FAINT = 1e-5  # less than this is noise, whatever it resembles
Answered = tuple[Request, Answer]


def keep_callers_apart(exchange: Exchange, requests: Requests, answered: list[Answered]) -> None:
    """Raises Failed. `answered` are the requests that were sent alone already."""
    batching = [model for model in (exchange.model, *dependencies(exchange.model)) if _batches(exchange, model)]
    if not batching or requests.samples:
        return
    callers = _distinct_callers(exchange, requests, answered)
    if len(callers) < _CALLERS:
        exchange.caveats.append(f"callers were not tried together: that needs two steps of one shape in {SMOKE_NAME}")
        return
    sent, alone = zip(*callers, strict=True)
    before = exchange.counts(batching)
    together = _together(exchange, sent)
    suspects = _crossed(alone, together)
    if suspects:  # it must happen again, and not also when the requests come alone
        again = [[exchange.send(request) for request in sent] for _ in range(2)]
        unsteady = {name for answers in again for name in _crossed(alone, answers, to_others=True)}
        if names := sorted(suspects.keys() - unsteady):
            for name in sorted(_crossed(alone, _together(exchange, sent)).keys() & names):
                raise _failure(exchange.model, batching, name, suspects[name])
        else:
            exchange.caveats.append("its answers vary by themselves, so callers were not compared")
    elif not any(new.shared(old) for old, new in zip(before, exchange.counts(batching), strict=True)):
        exchange.caveats.append("requests that were sent together did not share a batch")


def _batches(exchange: Exchange, model: Model) -> bool:
    with suppress(Refused):
        config = (
            exchange.config if model is exchange.model else exchange.server.client.config(exchange.server.alias(model))
        )
        return bool(config.HasField("dynamic_batching") and config.max_batch_size > 1)
    return False


def _distinct_callers(exchange: Exchange, requests: Requests, answered: list[Answered]) -> list[Answered]:
    """Requests of one shape, since only those share a batch: the model's own steps, or else made-up ones."""
    groups: dict[str, dict[bytes, Answered]] = {}
    pending, variants = list(answered), iter((1, 2, 3))
    while True:
        for request, answer in pending:
            content = b"".join(
                repr(t.values.tolist()).encode() if t.values.dtype == object else t.values.tobytes()
                for t in request.tensors
            )
            group = groups.setdefault(str(request), {})
            group[content] = request, answer
            if len(group) == _CALLERS:
                return list(group.values())
        try:
            request = requests.make(variant=next(variants))
            pending = [(request, exchange.send(request))]
        except (StopIteration, Failed, Untried):  # other values than the plainest need not be valid
            return []


def _together(exchange: Exchange, sent: Sequence[Request]) -> list[Answer]:
    try:
        return exchange.send_together(sent)
    except Failed as failure:
        failure.reason = f"when requests share a batch, {failure.reason}"
        failure.help = "execute gets several requests at once: answer each, with its own rows"
        raise


def _crossed(alone: Sequence[Answer], together: Sequence[Answer], to_others: bool = False) -> dict[str, str]:
    """What is wrong with each output that a caller gets otherwise than alone."""
    found = {}
    for name in (name for name in alone[0] if all(name in answer for answer in (*alone, *together))):
        own, now = ([answer[name] for answer in answers] for answers in (alone, together))
        if not to_others and _gap(*own) == 0 and _gap(*now) == 0:
            continue  # it tells of the batch or of the server, not of a caller
        for mine, other, got in zip(own, reversed(own), now, strict=True):
            scale = magnitudes(mine).max(initial=0) if mine.dtype.kind == "f" else 0
            gap, noise = _gap(mine, got), scale * (_FAINT if to_others else _NOISE)
            if gap > scale * _FAINT and _gap(other, got) * 10 < gap:
                found[name] = "a caller gets another caller's rows"
            elif gap > noise and (to_others or mine.shape == got.shape):  # a batch may be padded to its longest
                found.setdefault(name, f"it {difference(mine, got, Tolerance(0, noise))}")
    return found


def _gap(one: NDArray[Any], other: NDArray[Any]) -> float:
    return float(distances(one, other).max(initial=0)) if one.shape == other.shape else np.inf


def _failure(model: Model, batching: list[Model], name: str, what: str) -> Failed:
    reason = f"when requests share a batch, output {quote(name)} is not what each gets alone: {what}"
    help = "give each request its own rows, and compute nothing across the batch axis; or remove dynamic_batching"
    steps = [step.node["model_name"] for step in pipeline(model).steps if step.model in batching]
    related = [(node, "this step batches too") for node in steps[1:]]
    return Failed(reason, help, at=steps[0] if steps else model.config["dynamic_batching"], related=related)
