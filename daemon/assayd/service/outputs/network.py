"""What the outputs on a plant's network share."""

import os
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from assayd.errors import AssaydError
from assayd.service.config import OutputSettings
from assayd.service.messages import PublishedValue
from assayd.spectra.encoding import decode

Port = Annotated[int, Meta(ge=1, le=65535)]
Host = Annotated[str, Meta(min_length=1, max_length=253)]
NO_VALUE = PublishedValue(None, "", None, None, "bad")
ALARM_CODES: dict[object, int] = {"low": 1, "high": 2}
ALARM_NOTE = "0 none, 1 low, 2 high"
HEALTH_NOTE = "NE 107: 0 normal, 1 failure, 2 function check, 3 out of specification, 4 maintenance"


def address(host: str, port: int) -> str:
    """A host and port as a URL spells them."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class LoginSettings(OutputSettings, frozen=True):
    """A user name, with a password that is kept out of the config."""

    username: str | None = None
    password_file: Path | None = None
    password_env: str | None = None

    @property
    def has_password(self) -> bool:
        """Whether the config says where a password is."""
        return bool(self.password_file or self.password_env)

    def __post_init__(self) -> None:
        if self.password_file and self.password_env:
            raise AssaydError("give password_file or password_env, not both")
        if self.has_password and not self.username:
            raise AssaydError("a password needs a username")

    def password(self) -> str | None:
        """The password, read now."""
        if self.password_env:
            text, place = os.environ.get(self.password_env, ""), f"The variable {self.password_env}"
        elif self.password_file:
            place = str(self.password_file)
            text = decode(read_setting_file(self.password_file, "password_file"), place).strip("\r\n")
        else:
            return None
        if not text:
            raise AssaydError(f'{place} holds no password. Put that of "{self.username}" in it.')
        return text


def read_setting_file(path: Path, key: str) -> bytes:
    """The bytes of a file that the config names under `key`."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise AssaydError(f"{path} cannot be opened: {error.strerror}. Check `{key}`.") from None
