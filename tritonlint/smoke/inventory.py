"""What a running server serves. It is asked only for its index and its configs."""

from google.protobuf import text_format

from tritonlint.errors import UsageError
from tritonlint.pbtxt.parser import parse
from tritonlint.pbtxt.tree import Node
from tritonlint.repository.contract import Contract, interface_of
from tritonlint.repository.former import Former, OldSide
from tritonlint.repository.tuning import tuning_of
from tritonlint.smoke.client import Client, Endpoint
from tritonlint.smoke.options import SmokeOptions
from tritonlint.smoke.verdicts import Failed, NoAnswer, Refused, Untried
from tritonlint.storage.files import File
from tritonlint.storage.places import Source
from tritonlint.triton.schema import config_schema


def on_server(url: str, options: SmokeOptions, home: File) -> OldSide:
    endpoint = Endpoint.parse(url)
    client = Client(endpoint, None, options)
    configs: dict[str, dict[int, Node]] = {}
    states: dict[str, str] = {}
    try:
        for name, version, ready, reason in client.index():
            if ready and version.isdecimal():
                text = text_format.MessageToString(client.config(name, version)).encode()
                configs.setdefault(name, {})[int(version)] = parse(Source(home, text), config_schema(), None).root
            elif reason != "unloaded":
                states[name] = f"not ready: {reason or 'not loaded'}"
    except (NoAnswer, Refused, Untried, Failed) as error:
        raise UsageError(f"{endpoint} does not tell what it serves: {str(error)[:300]}") from error
    latest = {name: versions[max(versions)] for name, versions in configs.items()}

    def contract(name: str) -> Contract:
        versions = {number: interface_of(config, latest.get, None) for number, config in configs[name].items()}
        return Contract(versions[max(versions)], versions, tuning_of(latest[name], None, True))

    formers = [Former(name, home / name, contract=contract(name)) for name in configs]
    formers += [Former(name, home / name, state=state) for name, state in states.items() if name not in configs]
    return OldSide(str(endpoint), formers, is_server=True)
