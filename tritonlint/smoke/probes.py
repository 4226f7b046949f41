"""What a model is put through: its own steps, larger batches, a sequence, and callers that come together."""

from collections.abc import Sequence
from contextlib import suppress

from tritonlint import limits
from tritonlint.smoke.callers import Answered, keep_callers_apart
from tritonlint.smoke.exchange import Exchange
from tritonlint.smoke.requests import Request, Requests, stacked
from tritonlint.smoke.steps import SMOKE_NAME, Example, Suite
from tritonlint.smoke.values import Answer, difference
from tritonlint.smoke.verdicts import Failed, SequenceDropped
from tritonlint.wording import nearest, quote, quoted

_SEQUENCE_LENGTH = 3


def probe(exchange: Exchange, requests: Requests, compares: bool) -> None:
    """Raises Failed or Untried. Unless it `compares`, the suite's expected outputs are passed over."""
    suite, answered = requests.suite, []
    for steps in suite.streams if suite else [[None] * (_SEQUENCE_LENGTH if requests.batchers else 1)]:
        _refuse_unknown_inputs(steps, requests)
        for step, (request, answer) in zip(steps, _send_all(exchange, requests, steps), strict=True):
            answered.append((request, answer))
            if suite and step and compares:
                _compare(exchange, suite, step, answer)
    if not requests.batchers and (exchange.streamed or "tensorrtllm" not in requests.backends):
        _larger_batches(exchange, requests, answered[0][0])
        seconds = exchange.seconds
        _unlike_rows(exchange, [request for request, _ in answered])
        keep_callers_apart(exchange, requests, answered)
        exchange.seconds = seconds
    elif requests.batchers and exchange.config.max_batch_size > 1:
        exchange.caveats.append("sequences were tried one at a time, so callers were not compared")
    _refuse_only_nan(exchange, requests)


def _send_all(exchange: Exchange, requests: Requests, steps: Sequence[Example | None]) -> list[Answered]:
    """The server drops a sequence whose reply outlasts its idle limit, as a cold model's first one may."""
    for _ in range(2):
        with suppress(SequenceDropped):
            return [(each, exchange.send(each)) for each in requests.in_sequence(list(map(requests.make, steps)))]
    raise SequenceDropped


def _refuse_unknown_inputs(steps: Sequence[Example | None], requests: Requests) -> None:
    for step, name in [(one, key) for one in steps if one for key in one.inputs if key not in requests.dims]:
        assert requests.suite is not None
        meant = nearest(name, requests.dims)
        reason = f"step {step.number} of {requests.suite.file.name} sends {quote(name)}, which the model does not take"
        raise Failed(reason, f"write {quoted([meant] if meant else requests.dims, 'or')}", at=requests.suite.file)


def _compare(exchange: Exchange, suite: Suite, step: Example, answer: Answer) -> None:
    for name, entry in step.expected.items():
        found: str | None = "is not in the reply"
        if name in answer:
            actual = answer[name][0] if exchange.config.max_batch_size and not exchange.streamed else answer[name]
            found = difference(suite.array(name, entry, actual.dtype, None), actual, suite.tolerance)
            exchange.numbers.pop(name, None)  # whether NaN is right is the suite's to say
        if found:
            listed = (node["name"] for node in exchange.model.config["output"] if node["name"].value == name)
            raise Failed(
                f"in step {step.number} of {suite.file.name}, output {quote(name)} {found}",
                'if the new answer is right, run smoke --record; if it is noise, widen "tolerance"',
                at=next(listed, suite.file),
                related=[(suite.file, "has the expected values")],
            )


def _larger_batches(exchange: Exchange, requests: Requests, single: Request) -> None:
    """Two rows, and then max_batch_size of them, or as many as the limit on a request allows."""
    most, step = exchange.config.max_batch_size, requests.suite.steps[0] if requests.suite else None
    largest = min(
        most, 2 if requests.samples else max(limits.REQUEST_BYTES // max(single.size, 1), 2), limits.REQUEST_ROWS
    )
    if largest < most:
        exchange.caveats.append(f"batches were tried up to {largest:,}, not {most:,}")
    for batch in sorted({min(2, largest), largest} - {0, 1} if most else {2} if requests.leads and not step else ()):
        exchange.send(requests.make(step, batch))


def _unlike_rows(exchange: Exchange, singles: Sequence[Request]) -> None:
    """Two of the model's own steps as one batch. Equal rows would hide that texts are not padded."""
    alike = [each for each in singles if str(each) == str(singles[0])][:2]
    if len(alike) < 2 or exchange.config.max_batch_size < 2 or any(t.is_shape_tensor for t in exchange.config.input):
        return
    try:
        exchange.send(stacked(alike))
    except Failed as failure:
        failure.reason = f"with two of its steps as the rows, {failure.reason}"
        failure.help = "each was answered alone: pad or resize the rows of a batch to one size"
        raise


def _refuse_only_nan(exchange: Exchange, requests: Requests) -> None:
    """Constant input alone proves nothing: its deviation is zero, and many models divide by that."""
    expected = {name for step in (requests.suite.steps if requests.suite else ()) for name in step.expected}
    for variant in (1, 2):
        if not (names := [name for name, seen in exchange.numbers.items() if not seen and name not in expected]):
            return
        with suppress(Failed):
            exchange.send(*requests.in_sequence([requests.make(variant=variant)]))
    for node in exchange.model.effective["output"]:
        if (name := node["name"].value) in names and not exchange.numbers[str(name)]:
            help = f"check the weights and the precision; if it needs real input, put that into {SMOKE_NAME}"
            raise Failed(f"output {quote(str(name))} is all NaN for every input that was tried", help, at=node["name"])
