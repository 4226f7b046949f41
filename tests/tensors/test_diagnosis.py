import pytest

from tritonlint.tensors.diagnosis import Expectation, diagnose

ANY = 99


@pytest.mark.parametrize(
    ("dims", "limit", "expected", "verdict"),
    [
        ((128,), 8, Expectation(("N", 128)), None),
        ((-1,), 8, Expectation(("N", 128)), None),
        ((-1,), 8, Expectation(("N", 128), exact=True), ("different", (128,))),
        ((32, 128), 32, Expectation(("N", 128)), ("batch-repeated", (128,))),
        ((128,), 0, Expectation(("N", 128)), ("batch-missing", (-1, 128))),
        ((128,), 8, Expectation((1, 128)), ("batch-fixed", (1, 128))),
        ((768, -1), 8, Expectation((768,), ANY), ("transposed", (-1, 768))),
        ((768, 768), 8, Expectation((768,), ANY), None),
        ((-1, -1), 8, Expectation((768,), ANY), None),
        ((40, 48, 3), 8, Expectation(("N", 3, "h", "w")), ("transposed", (3, 40, 48))),
        ((-1, 40, 48, 3), 0, Expectation(("N", 3, "h", "w")), ("transposed", (-1, 3, 40, 48))),
        ((3, 8, 8), 8, Expectation(("N", 224, 224)), ("different", (224, 224))),
        ((16,), 8, Expectation(("N", "n"), exact=True, open_axes_stay_open=True), ("different", (-1,))),
    ],
)
def test_diagnosis(dims, limit, expected, verdict):
    assert diagnose(dims, limit, expected) == verdict
