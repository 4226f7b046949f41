import os

from hypothesis import given
from hypothesis import strategies as st

from tritonlint.storage.disk import on_disk


@given(st.sampled_from(["/", "/models"]), st.text("a./", max_size=6))
def test_a_joined_path_is_normal(directory, relative):
    assert (on_disk(directory) / relative).path == os.path.normpath(os.path.join(directory, relative))
