"""From a bucket's URL to a client, with the forms and credentials of the server (src/filesystem in Triton's core)."""

import configparser
import json
import os
import re
from datetime import timedelta
from typing import Any, NamedTuple

from tritonlint.errors import UsageError
from tritonlint.storage.files import SourceFailure

_CREDENTIAL_FILE = "TRITON_CLOUD_CREDENTIAL_PATH"
_FORMS = {
    "s3": r"(?:(?P<protocol>https?://)?(?P<host>[0-9a-zA-Z.-]+:[0-9]+)/+)?(?P<bucket>[\w.-]+)",
    "gs": r"(?P<bucket>[\w.-]+)",
    "as": r"(?P<host>[\w-]+)(?:\.blob\.core\.windows\.net)?/+(?P<bucket>[\w$-]+)",
}
_WRITTEN = {
    "s3": "s3://BUCKET/PATH or s3://[https://]HOST:PORT/BUCKET/PATH",
    "gs": "gs://BUCKET/PATH",
    "as": "as://ACCOUNT/CONTAINER/PATH",
}
_VARIABLES = {
    "s3": {
        "key_id": "AWS_ACCESS_KEY_ID",
        "secret_key": "AWS_SECRET_ACCESS_KEY",
        "session_token": "AWS_SESSION_TOKEN",
        "region": "AWS_DEFAULT_REGION",
        "profile": "AWS_PROFILE",
    },
    "gs": {"path": "GOOGLE_APPLICATION_CREDENTIALS"},
    "as": {
        "account_str": "AZURE_STORAGE_ACCOUNT",
        "account_key": "AZURE_STORAGE_KEY",
        "auth_type": "AZURE_STORAGE_AUTH_TYPE",
        "client_id": "AZURE_STORAGE_CLIENT_ID",
    },
}
_PATIENCE: dict[str, Any] = {
    # Plain HTTP is used only where the URL or a variable names such an endpoint.
    "client_options": {"allow_http": True, "connect_timeout": "5s", "timeout": "60s"},
    "retry_config": {"max_retries": 4, "retry_timeout": timedelta(seconds=30)},
}
Credential = dict[str, str]


class Address(NamedTuple):
    """`host` is S3's endpoint or Azure's account, and `path` is where the URL is mounted."""

    url: str
    scheme: str
    host: str | None
    bucket: str
    key: str
    path: str

    @property
    def top(self) -> str:
        """Where the whole bucket would be mounted."""
        return self.path.removesuffix(self.key).rstrip("/")


def parse_url(url: str) -> Address:
    """A URL that is refused is not repeated, since it may hold a password or a signature."""
    scheme, _, rest = url.partition("://")
    match = re.fullmatch(_FORMS[scheme] + r"(?P<key>/[^?]*)?", rest)
    parts = [part for part in (match["key"] or "").split("/") if part] if match else []
    if not match or not {".", ".."}.isdisjoint([match["bucket"], *parts]):
        raise UsageError(f"write the {scheme}:// URL as {_WRITTEN[scheme]}, with no credentials or query in it")
    host = match.groupdict().get("host")
    if scheme == "s3" and host:
        host = (match["protocol"] or "http://") + host
    return Address(url, scheme, host, match["bucket"], "/".join(parts), os.path.abspath(url))


def connect(address: Address, is_anonymous: bool = False) -> Any:
    try:
        from obstore import store
        from obstore.exceptions import BaseError
    except ImportError as error:
        raise UsageError(f"{address.url} needs the extra for buckets: pip install 'tritonlint[cloud]'") from error
    credential = _credential(address)
    try:
        if address.scheme == "s3":
            return store.S3Store(address.bucket, **_for_s3(address, credential), **_PATIENCE)
        if address.scheme == "gs":
            options: dict[str, Any] = _for_gcs(address, credential) | ({"skip_signature": True} if is_anonymous else {})
            return store.GCSStore(address.bucket, **options, **_PATIENCE)
        return store.AzureStore(address.bucket, **_for_azure(address, credential), **_PATIENCE)
    except (BaseError, ValueError, OSError):  # the library's message may quote the credential
        raise SourceFailure(address.path, "its credentials or its store's variables are malformed") from None


def _credential(address: Address) -> Credential:
    if not (file := os.environ.get(_CREDENTIAL_FILE)):
        return {key: os.environ[name] for key, name in _VARIABLES[address.scheme].items() if os.environ.get(name)}
    section = _json_in(file, address, _CREDENTIAL_FILE).get(address.scheme)
    prefixes = [prefix for prefix in section if address.url.startswith(prefix)] if isinstance(section, dict) else []
    if not (isinstance(section, dict) and prefixes):
        raise SourceFailure(address.path, f'no prefix under "{address.scheme}" in {_CREDENTIAL_FILE} matches it')
    entry = section[max(prefixes, key=len)]
    values = entry if isinstance(entry, dict) else {"path": entry}
    return {key: value for key, value in values.items() if value and isinstance(value, str)}


def _json_in(file: str, address: Address, origin: str) -> dict[str, Any]:
    """The file is not named, because people also put the JSON itself in such a variable."""
    try:
        with open(file, "rb") as stream:
            content = json.load(stream)
    except OSError as error:
        raise SourceFailure(address.path, f"the file of {origin} cannot be opened: {error.strerror}") from None
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise SourceFailure(address.path, f"the file of {origin} is not a JSON object")
    return content


def _for_s3(address: Address, credential: Credential) -> dict[str, Any]:
    if not credential.keys() >= {"key_id", "secret_key"}:
        region = {key: value for key, value in credential.items() if key == "region"}
        credential = _aws_profile(address, credential.get("profile")) | region
    options: dict[str, Any] = {"region": credential["region"]} if credential.get("region") else {}
    if address.host:  # both, or a variable would win over the URL
        options |= {"endpoint": address.host, "aws_endpoint_url_s3": address.host}
    if "key_id" in credential:
        keys = {"access_key_id": credential["key_id"], "secret_access_key": credential["secret_key"]}
        if not all(re.fullmatch(r"[ -~]*", credential.get(key, "")) for key in ("key_id", "session_token")):
            raise SourceFailure(address.path, "its key id or session token holds a line break or a stray character")
        # Given as options, these would be mixed with a session token from the environment.
        options["credential_provider"] = lambda: {**keys, "token": credential.get("session_token"), "expires_at": None}
    elif os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
        options["skip_signature"] = not any(name.startswith(("AWS_CONTAINER_", "AWS_WEB_ID")) for name in os.environ)
    return options


def _aws_profile(address: Address, name: str | None) -> Credential:
    """The keys and region in AWS's shared files, which the library does not read."""
    values: dict[str, str] = {}
    for variable, default, section in (
        ("AWS_CONFIG_FILE", "~/.aws/config", f"profile {name}" if name not in (None, "default") else "default"),
        ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", name or "default"),
    ):
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read(os.path.expanduser(os.environ.get(variable) or default))
        except (configparser.Error, ValueError):
            raise SourceFailure(address.path, f"{os.environ.get(variable) or default} is malformed") from None
        values.update(parser.items(section) if parser.has_section(section) else ())
    names = {"aws_access_key_id": "key_id", "aws_secret_access_key": "secret_key", "aws_session_token": "session_token"}
    has_keys = values.keys() >= {"aws_access_key_id", "aws_secret_access_key"}
    if not has_keys and (name or any(key.startswith(("sso_", "role_arn", "credential_")) for key in values)):
        cure = 'run eval "$(aws configure export-credentials --format env)" first'
        raise SourceFailure(address.path, f"the AWS profile {name or 'default'} holds no keys: {cure}")
    keys = {names[key]: value for key, value in values.items() if key in names and has_keys}
    return keys | {"region": values.get("region", "")}


def _for_gcs(address: Address, credential: Credential) -> dict[str, Any]:
    if not (path := credential.get("path")):
        return {}
    is_user = _json_in(path, address, "Google's credentials").get("type") == "authorized_user"
    return {"application_credentials": path} | ({} if is_user else {"service_account": path})


def _for_azure(address: Address, credential: Credential) -> dict[str, Any]:
    options: dict[str, Any] = {"account_name": credential.get("account_str", address.host)}
    if credential.get("auth_type") in ("managed_identity", "default"):
        return options | {key: value for key, value in credential.items() if key == "client_id"}
    if "account_key" in credential:
        return options | {"account_key": credential["account_key"]}
    has_other = any(re.fullmatch(r"AZURE_\w*(KEY|TOKEN|TOKEN_FILE|SECRET|CLI)", name) for name in os.environ)
    return options | {"skip_signature": not has_other}
