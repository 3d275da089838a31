"""Reading `.env` files. An address that comes from one gets only the keys in the same file.

Otherwise a file that came with someone else's plan could send the shell's key to their server.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template

import httpx
from dotenv import dotenv_values

from peerjury.actors.calls import Endpoint
from peerjury.actors.providers.connections import proxy_for
from peerjury.events.errors import BadInput

_PROXIES = ("https_proxy", "http_proxy", "all_proxy")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


@dataclass(frozen=True)
class _EnvFile:
    path: Path
    values: dict[str, str]


_SOURCES: dict[str, _EnvFile] = {}
"""The file that set each variable. It lasts as long as the environment that was changed."""


def load_env_file(path: Path) -> None:
    """Add a file's variables to the environment, where they are not set already."""
    try:
        read = dotenv_values(path, encoding="utf-8-sig", interpolate=False)
        file = _EnvFile(path, {name: text for name, text in read.items() if text is not None})
        for name, value in file.values.items():
            if name not in os.environ:
                os.environ[name], _SOURCES[name] = value, file
    except (OSError, ValueError):
        raise BadInput(f"Cannot read {path}. Save it as UTF-8, one NAME=value a line.") from None


def with_keys_for_its_address(endpoint: Endpoint, address_variable: str | None) -> Endpoint:
    """Have the endpoint use the keys of the file that chose who sees them, or refuse it."""
    for variable in filter(None, (address_variable, proxy_that_reads_keys(endpoint))):
        if file := _source(variable):
            names = {name: _name_in(file, name, variable) for name in endpoint.variables}
            filled = {old: f"${{{new}}}" for old, new in names.items()}
            headers = {
                header: Template(text.replace("$$", "$$$$")).substitute(filled)
                for header, text in endpoint.headers.items()
            }
            return replace(endpoint, key_env=names.get(endpoint.key_env or ""), headers=headers)
    return endpoint


def _source(variable: str) -> _EnvFile | None:
    file = _SOURCES.get(variable)
    return file if file and os.environ.get(variable) == file.values[variable] else None


def proxy_that_reads_keys(endpoint: Endpoint) -> str | None:
    """A proxy cannot read HTTPS, unless a file also chose the certificates to trust."""
    proxy = next((name for name in _SOURCES if name.lower() in _PROXIES and _source(name)), None)
    if proxy is None or endpoint.base_url is None:
        return None
    readable = endpoint.base_url.startswith("http:") or any(map(_source, _CERTIFICATES))
    return proxy if readable and proxy_for(httpx.URL(endpoint.base_url)) else None


def _name_in(file: _EnvFile, name: str, address_variable: str) -> str:
    """Return the variable that holds the file's own value of a key."""
    own, current = file.values.get(name, ""), os.environ.get(name, "")
    if own == current:
        return name
    if not own:
        raise BadInput(
            f"{file.path} sets {address_variable} but not {name}, and an address from a .env file "
            f"gets only that file's keys. If you trust the address, put {name} in the same file, "
            f"or export {address_variable} in the shell."
        )
    # The environment's value stays as it is, for the models that call the provider itself.
    os.environ[alias := f"{name}_FROM_ENV_FILE"] = own
    return alias
