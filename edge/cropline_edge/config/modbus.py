"""The config's [modbus] table."""

from ipaddress import ip_address
from typing import Annotated

from pydantic import AfterValidator, Field

from cropline_models.toml_file import Section


def _one_address(text: str) -> str:
    try:
        return str(ip_address(text))
    except ValueError:
        raise ValueError(f'{text!r} is not one IP address, such as "192.168.1.20".') from None


Address = Annotated[str, AfterValidator(_one_address)]


class ModbusSection(Section):
    host: Address
    port: int = Field(5020, ge=1, le=65535)
    write_from: list[Address] = Field([], max_length=32)
