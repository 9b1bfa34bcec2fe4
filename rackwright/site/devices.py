"""Meters and UPSes, which the controller reads through NUT."""

from pydantic import Field

from qual.profile import Settings, WholeNumber


class NutDevice(Settings):
    name: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,100}$")  # its section in ups.conf
    host: str = Field(pattern=r"^[A-Za-z0-9_.:-]{1,253}$")
    port: WholeNumber = Field(default=3493, gt=0, lt=2**16)


class Meter(NutDevice):
    variable: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,100}$")


class Ups(NutDevice):
    pass
